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
from pyspark.sql import functions as F

from dedupe_spark.arrays import Array, as_matrix, distinct, is_among, is_in, to_numpy
from dedupe_spark.arrow_types import RECORD, restored, with_columns
from dedupe_spark.audit.matches import Audited
from dedupe_spark.audit.reach import pair_keys
from dedupe_spark.candidates import buckets
from dedupe_spark.candidates.lsh import similar_pairs, sketch_rows, sketch_schema
from dedupe_spark.candidates.search import Search, plan_search
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.config.models import Candidates, Config
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.keys import as_features
from dedupe_spark.features.table import token_fields, tokens_of
from dedupe_spark.scoring.pairs import NEIGHBOURS
from dedupe_spark.spark.arrow import cogroup, map_batches, partitioned
from dedupe_spark.spark.driver import collect

_NUMBERS = ("bands", "rows", "window", "keep", "share_of_best")
_BANDS_WORTH_DOUBLING, _MOST_HASHES, _MOST_PARTNERS = 64, 1000, 1000
_MINHASH = RUNGS.index(Rung.MINHASH)
Settings = dict[str, Any]  # keys of the config's `candidates`

_PARTNERS = pa.schema({"trial": pa.int32(), "record": RECORD, "partner": RECORD, "is_mutual": pa.bool_()})


@dataclass(frozen=True)
class Trial:
    pairs: int  # how many it would score: an estimate, unless every record was drawn
    found: pa.Table  # the candidates of the watched records, as `left`, `right` and `rung`


def settings_of(config: Config, records: int) -> Settings:
    search = plan_search(config, records)
    return {"similar": config.candidates.similar or (), **{name: getattr(search, name) for name in _NUMBERS}}


def other_settings(config: Config, records: int) -> list[Settings]:
    """Cheaper searches, the usual one, and wider ones."""
    now = settings_of(config, records)
    usual = settings_of(config.model_copy(update={"candidates": Candidates()}), records)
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
    stored: Audited,
    configs: Sequence[Config],
    frequencies: Frequencies,
    watched: pa.Table,
    known: pa.Table,
    drawn: Array,
) -> Iterator[Trial]:
    """Search under each config, all of which have one `similar`. The run's own comes first, if it has any.

    `watched` has the features of the `drawn` records and of their matches, and `known` the drawn ones' candidates.
    """
    trials = [(config, plan_search(config, frequencies.records)) for config in configs]
    firsts = stored.firsts.drop(*NEIGHBOURS.names[2:])
    schema = sketch_schema(trials[0][1]).append(_PARTNERS.field("trial"))
    nearby = partitioned(
        map_batches(firsts, partial(_nearby, trials, watched, frequencies), schema), "trial", len(trials)
    )
    found = collect(
        cogroup(partial(_search, trials, to_numpy(watched["record_hash"])), _PARTNERS, len(trials), rows=nearby)
    )
    by_others = known.select(["left", "right", "rung"]).filter(to_numpy(known["rung"]) != _MINHASH)
    other_keys = pair_keys(to_numpy(by_others["left"]), to_numpy(by_others["right"]))
    is_by_minhash, scale = F.col("rung") == _MINHASH, frequencies.records / len(drawn)
    minhash_pairs, other_pairs = stored.candidates.agg(F.count_if(is_by_minhash), F.count_if(~is_by_minhash)).collect()[
        0
    ]
    for number in range(len(trials)):
        record, partner, is_mutual = map(to_numpy, found.filter(to_numpy(found["trial"]) == number).columns[1:])
        is_counted = is_in(record, drawn) & ~is_in(pair_keys(record, partner), other_keys)
        # A pair that both ends propose counts half for each.
        of_the_drawn = (1 - is_mutual[is_counted] / 2).sum()
        if number == 0 and of_the_drawn and minhash_pairs:  # the run's own, which errs as the others do
            scale = minhash_pairs / of_the_drawn
        pairs = other_pairs + round(of_the_drawn * scale)
        proposed = pa.table([record, partner, np.full(len(record), _MINHASH, np.int8)], schema=by_others.schema)
        yield Trial(pairs, pa.concat_tables((by_others, proposed)))


def _search(trials: Sequence[tuple[Config, Search]], watched: Array, rows: pa.Table) -> pa.Table:
    search = trials[rows["trial"][0].as_py()][1]
    rows = restored(rows.sort_by("record_hash"), sketch_schema(search))
    record_hashes = to_numpy(rows["record_hash"])
    is_watched = is_in(record_hashes, watched)
    one, other, _ = similar_pairs(rows, search, around=np.flatnonzero(is_watched))
    one, other = np.divmod(pairs := distinct(one << 32 | other), 1 << 32)
    own = is_watched[one]
    is_mutual = is_among(other[own] << 32 | one[own], pairs)
    return pa.table(
        [rows["trial"].take(one[own]), record_hashes[one[own]], record_hashes[other[own]], is_mutual], schema=_PARTNERS
    )


def _nearby(
    trials: Sequence[tuple[Config, Search]], watched: pa.Table, frequencies: Frequencies, own: pa.Table
) -> Iterator[pa.Table]:
    """For each trial, the sketches that stand near a watched record's in some band."""
    records = pa.concat_tables((watched.select(own.column_names), as_features(own)))
    tokens = tokens_of(records, list(trials[0][0].candidates.similar or ()), trials[0][0])
    shapes = [(search.coefficients.shape[1], search.rows) for _, search in trials]
    for shape in dict.fromkeys(shapes):  # one look serves all the trials whose bands have the same hashes
        alike = {number: search for number, (_, search) in enumerate(trials) if shapes[number] == shape}
        config, search = trials[min(alike)]
        rows = sketch_rows(records, tokens, config, frequencies, search)
        probes, sketches = np.split(as_matrix(rows["sketch"]), [len(watched)])
        deepest = np.max([each.bands_of(to_numpy(rows["bits"])) for each in alike.values()], axis=0)
        window, is_near = max(each.window for each in alike.values()), np.zeros(len(sketches), bool)
        depths = deepest[: len(watched)], deepest[len(watched) :]
        for near in buckets.near_in_bands(probes, sketches, depths, search.rows, window):
            is_near[near] = True
        rows = rows.slice(len(watched)).filter(is_near & (sketches[:, 0] != 0))
        for number in alike:
            yield with_columns(rows, trial=np.full(len(rows), number, np.int32))
