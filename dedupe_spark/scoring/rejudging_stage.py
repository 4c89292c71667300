"""Give a run's scored pairs their verdicts under another threshold.

Each keeps its score. A pair is compared again only for signals that the run did not publish and that are now needed.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.arrays import Array, as_matrix, combine, from_matrix, positions_in, positions_of_ends, to_numpy
from dedupe_spark.candidates.sources import Rung
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.scoring.kinds import JUDGED, NEIGHBOURS, PARTNERS, SCORED
from dedupe_spark.scoring.matcher import Matcher, published_matrix, published_names
from dedupe_spark.scoring.pair_batches import pair_batches
from dedupe_spark.scoring.pair_counts import TALLY, count_verdicts
from dedupe_spark.scoring.pair_rows import beside_neighbourhoods
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.scoring.stage import Judged, are_published, as_scored
from dedupe_spark.scoring.verdicts import UNSETTLED, judge, under_threshold
from dedupe_spark.spark.columns import record_hash_of
from dedupe_spark.spark.kinds import RECORD, TEXT, VARIES, WANTED, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards

_NAMES = ("left_id", "left_source", "right_id", "right_source")
_PUBLISHED = declare("published pairs", left=RECORD, right=RECORD, **dict.fromkeys(_NAMES, TEXT), signals=VARIES)


class Rejudging(NamedTuple):
    before: Config
    matcher: Any  # shared, with the new config
    keep_distinct: bool


class _Sorted(NamedTuple):
    """A shard's pairs."""

    settled: pa.Table  # SCORED, with their new outcomes
    judged: pa.Table  # those of them that are published
    to_compare: pa.Table  # SCORED


def judged_from(pairs: DataFrame, salt: int, config: Config, like: Shards) -> Shards:
    """The ids and signals of JUDGED, from a run's published pairs."""
    pairs = pairs.where(~F.col("rung").isin(Rung.DECISION.value, Rung.PREVIOUS_RUN.value))
    hashes = (record_hash_of(salt, f"{side}_source", f"{side}_id").alias(side) for side in ("left", "right"))
    published = Shards.from_frame(like.work, pairs.select(*hashes, *_NAMES, "signals"), _PUBLISHED, "left", like.count)
    return published.step(partial(_with_matrix, config))


def rejudge(index: Shards, rejudging: Rejudging) -> Judged:
    """`index` has the run's FEATURES, NEIGHBOURS, SCORED and JUDGED."""
    known, records = index.only(SCORED, JUDGED), index.only(FEATURES, NEIGHBOURS)
    partners = (records + known.step(partial(_ask, rejudging)).deliver()).step(_send_partners).deliver()
    judged = (records + partners + known).step(partial(_rejudge, rejudging)).keep()
    return Judged(judged, count_verdicts(judged.collect(TALLY)[TALLY], rejudging.matcher.value.config))


def _with_matrix(config: Config, inbox: Inbox) -> Iterator[Parcel]:
    pairs = inbox[_PUBLISHED]
    unknown = {
        "rung": np.zeros(len(pairs), np.int8),
        "outcome": np.zeros(len(pairs), np.int16),
        "score": np.zeros(len(pairs), np.float32),
    }
    scored = pa.table({"left": pairs["left"], "right": pairs["right"]} | unknown)
    yield Parcel(
        JUDGED, _as_judged(scored, [pairs[name] for name in _NAMES], published_matrix(pairs["signals"], config))
    )


def _sort(rejudging: Rejudging, inbox: Inbox) -> _Sorted:
    config, scored, published = rejudging.matcher.value.config, inbox[SCORED], inbox[JUDGED]
    outcomes = under_threshold(to_numpy(scored["outcome"]), to_numpy(scored["score"]), rejudging.before, config)
    at, is_wanted = (
        positions_in(_keys(published), _keys(scored)),
        are_published(outcomes, config, rejudging.keep_distinct),
    )
    is_settled = (outcomes != UNSETTLED) & ((at >= 0) | ~is_wanted)
    scored = _with_outcomes(scored, outcomes)
    judged, rows = scored.filter(is_settled & is_wanted), published.take(at[is_settled & is_wanted])
    if len(judged):
        judged = _as_judged(judged, [rows[name] for name in _NAMES], as_matrix(rows["signals"]))
    return _Sorted(scored.filter(is_settled), judged, scored.filter(~is_settled))


def _ask(rejudging: Rejudging, inbox: Inbox) -> Iterator[Parcel]:
    right = to_numpy(_sort(rejudging, inbox).to_compare["right"])
    wanted = pa.table({"record_hash": right, "by_shard": np.full(len(right), inbox.shard, np.int32)})
    return inbox.send(WANTED, wanted, right)


def _send_partners(inbox: Inbox) -> Iterator[Parcel]:
    if WANTED in inbox:
        yield from inbox.answer(PARTNERS, beside_neighbourhoods(inbox[FEATURES], inbox[NEIGHBOURS]), to_self=False)


def _rejudge(rejudging: Rejudging, inbox: Inbox) -> Iterator[Parcel]:
    if SCORED not in inbox:
        return
    config, (settled, judged, to_compare) = rejudging.matcher.value.config, _sort(rejudging, inbox)
    yield from as_scored(settled, config, rejudging.keep_distinct)
    if len(judged):
        yield Parcel(JUDGED, judged)
    for scored, judged in _compare(to_compare, rejudging.matcher.value, inbox) if len(to_compare) else ():
        yield from as_scored(scored, config, rejudging.keep_distinct)
        yield Parcel(JUDGED, judged.filter(are_published(to_numpy(judged["outcome"]), config, rejudging.keep_distinct)))


def _compare(pairs: pa.Table, matcher: Matcher, inbox: Inbox) -> Iterator[tuple[pa.Table, pa.Table]]:
    """These pairs as SCORED and as JUDGED, in batches."""
    own = beside_neighbourhoods(inbox[FEATURES], inbox[NEIGHBOURS])
    known, config = pa.concat_tables((own, inbox[PARTNERS])) if PARTNERS in inbox else own, matcher.config
    ends = positions_of_ends(known["record_hash"], pairs)
    for at, records, left, right in pair_batches(known, *ends, config.room):
        signals = matcher.in_context(matcher.comparer(records).compare(left, right), records, left, right)
        signals[Signal.SCORE] = to_numpy(pairs["score"])[at]
        scored = _with_outcomes(pairs[at], judge(signals, config))
        names = [records[name].take(rows) for rows in (left, right) for name in ("id", "source")]
        yield scored, _as_judged(scored, names, np.stack([signals[name] for name in published_names(config)], axis=1))


def _keys(pairs: pa.Table) -> Array:
    return combine(to_numpy(pairs["left"]), to_numpy(pairs["right"]))


def _with_outcomes(scored: pa.Table, outcomes: Array) -> pa.Table:
    return scored.set_column(scored.column_names.index("outcome"), "outcome", pa.array(outcomes))


def _as_judged(scored: pa.Table, names: list[pa.ChunkedArray], signals: Array) -> pa.Table:
    columns = [*scored.select(SCORED.schema.names).columns, *names, from_matrix(signals)]
    return pa.table(columns, [*SCORED.schema.names, *_NAMES, "signals"])
