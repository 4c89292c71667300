"""What other MinHash settings would reach, found by searching with them around the sampled records.

A pair is proposed if either end has the other among its best partners. Those follow from the records that sort next to
it in each band, so the search needs only these, and not the whole table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, is_among, is_in, to_numpy
from dedupe_spark.audit.matches import COPIES
from dedupe_spark.audit.reach import pair_keys
from dedupe_spark.candidates import buckets
from dedupe_spark.candidates.kinds import SKETCHES
from dedupe_spark.candidates.lsh import similar_pairs, sketch_rows
from dedupe_spark.candidates.search import Search, plan_search
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.config.models import Candidates, Config
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.features.table import token_fields, tokens_of
from dedupe_spark.scoring.kinds import SCORED
from dedupe_spark.spark.kinds import FLAG, RECORD, Kind, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally
from dedupe_spark.spark.shards import Shards

_NUMBERS = ("bands", "rows", "window", "keep", "share_of_best")
_BANDS_WORTH_DOUBLING, _MOST_HASHES, _MOST_PARTNERS = 64, 1000, 1000
_MINHASH = RUNGS.index(Rung.MINHASH)
Settings = dict[str, Any]  # keys of the config's `candidates`

# Both of each trial.
_NEARBY = Kind("nearby sketches", SKETCHES.schema)
_PARTNERS = declare("partners of the watched", record=RECORD, partner=RECORD, is_mutual=FLAG)
_TALLY = declare_tally("trial tally", "minhash_pairs", "other_pairs")


@dataclass(frozen=True)
class Trial:
    pairs: int  # how many it would score: an estimate, unless every record was drawn
    found: pa.Table  # the candidates of the watched records, as `left`, `right` and `rung`


def settings_of(config: Config, records: int) -> Settings:
    search = plan_search(config, records)
    return {"similar": config.candidates.similar or (), **{name: getattr(search, name) for name in _NUMBERS}}


def other_settings(config: Config, records: int) -> list[Settings]:
    """Cheaper searches, the usual one, and wider ones."""
    now, usual = (
        settings_of(config, records),
        settings_of(config.model_copy(update={"candidates": Candidates()}), records),
    )
    usual["similar"] = now["similar"] or tuple(token_fields(config))
    if not now["similar"]:
        return [usual] if usual["similar"] else []
    twice = {name: min(2 * now[name], _MOST_PARTNERS) for name in ("window", "keep")}
    others = [now | {"bands": -(-now["bands"] // 2)}]
    if now["bands"] <= _BANDS_WORTH_DOUBLING and 2 * now["bands"] * now["rows"] <= _MOST_HASHES:
        others.append(now | {"bands": 2 * now["bands"]})
    else:
        others.insert(0, now | {"bands": -(-now["bands"] // 4)})
    others += [usual, now | twice | {"share_of_best": round(0.6 * now["share_of_best"], 2)}]
    return [each for number, each in enumerate(others) if each not in (now, *others[:number])]


def with_settings(config: Config, settings: Settings) -> Config:
    return config.model_copy(update={"candidates": config.candidates.model_copy(update=settings | {"jaccard": None})})


def try_settings(
    stored: Shards,
    configs: Sequence[Config],
    frequencies: Frequencies,
    watched: pa.Table,
    known: pa.Table,
    drawn: Array,
) -> Iterator[Trial]:
    """Search under each config, all of which have one `similar`. The run's own comes first, if it has any.

    `watched` has the features of the `drawn` records and of their matches, and `known` the drawn ones' SCORED pairs.
    """
    trials = [(config, plan_search(config, frequencies.records)) for config in configs]
    nearby = stored.only(FEATURES, COPIES, SCORED).step(partial(_nearby, trials, stored.share((watched, frequencies))))
    searched = nearby.deliver().step(partial(_search, trials, to_numpy(watched["record_hash"])))
    found = searched.collect(_TALLY, *map(_PARTNERS.of, range(len(trials))))
    by_others = known.select(["left", "right", "rung"]).filter(to_numpy(known["rung"]) != _MINHASH)
    other_keys = pair_keys(to_numpy(by_others["left"]), to_numpy(by_others["right"]))
    totals, scale = found.totals(_TALLY), frequencies.records / len(drawn)
    for number in range(len(trials)):
        record, partner, is_mutual = map(to_numpy, found[_PARTNERS.of(number)].columns)
        is_counted = is_in(record, drawn) & ~is_in(pair_keys(record, partner), other_keys)
        # A pair that both ends propose counts half for each.
        of_the_drawn = (1 - is_mutual[is_counted] / 2).sum()
        if number == 0 and of_the_drawn and totals["minhash_pairs"]:  # the run's own, which errs as the others do
            scale = totals["minhash_pairs"] / of_the_drawn
        pairs = totals["other_pairs"] + round(of_the_drawn * scale)
        proposed = pa.table([record, partner, np.full(len(record), _MINHASH, np.int8)], schema=by_others.schema)
        yield Trial(pairs, pa.concat_tables((by_others, proposed)))


def _search(trials: Sequence[tuple[Config, Search]], watched: Array, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(_TALLY, inbox[_TALLY])
    for number, (_, search) in enumerate(trials):
        if len(rows := inbox[_NEARBY.of(number)]):
            rows = rows.take(np.argsort(to_numpy(rows["record_hash"])))
            one, other, _ = similar_pairs(rows, search, range(search.bands), 0, 1)
            record_hashes = to_numpy(rows["record_hash"])
            own = is_in(record_hashes, watched)[one]
            is_mutual = is_among(other[own] << 32 | one[own], np.sort(one << 32 | other))
            columns = record_hashes[one[own]], record_hashes[other[own]], is_mutual
            yield Parcel(_PARTNERS.of(number), pa.table(columns, schema=_PARTNERS.schema))


def _nearby(trials: Sequence[tuple[Config, Search]], shared: Any, inbox: Inbox) -> Iterator[Parcel]:
    """The sketches that stand near a watched record's in some band. Only the first of several copies is searched."""
    by_minhash = inbox.column(SCORED, "rung") == _MINHASH
    yield tally(_TALLY, minhash_pairs=by_minhash.sum(), other_pairs=(~by_minhash).sum())
    if FEATURES not in inbox:
        return
    (watched, frequencies), own = shared.value, inbox[FEATURES]
    own = own.filter(~is_in(to_numpy(own["record_hash"]), inbox.column(COPIES, "record_hash")))
    records = pa.concat_tables((watched.select(own.column_names), own))
    tokens = tokens_of(records, list(trials[0][0].candidates.similar or ()), trials[0][0])
    by_width: dict[int, pa.Table] = {}
    for number, (config, search) in enumerate(trials):
        if (width := search.coefficients.shape[1]) not in by_width:
            by_width[width] = sketch_rows(records, tokens, config, frequencies, search)
        rows = by_width[width]
        probes, sketches = np.split(as_matrix(rows["sketch"]), [len(watched)])
        is_near = buckets.are_near(probes, sketches, search.bands, search.rows, search.window)
        rows = rows.slice(len(watched)).filter(is_near & (sketches[:, 0] != 0))
        yield Parcel(_NEARBY.of(number), rows, number % inbox.shards)
