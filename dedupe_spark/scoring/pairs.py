"""Scoring on Arrow tables: compare pairs, find each record's strongest partners, and judge the pairs among those.

Each function takes some pairs, and the records at their ends.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import (
    Array,
    as_matrix,
    from_matrix,
    offsets_of,
    positions_in,
    positions_of_ends,
    to_numpy,
)
from dedupe_spark.arrow_types import HASH, RECORD, restored, with_columns
from dedupe_spark.candidates.lsh import is_of_sketch
from dedupe_spark.candidates.sources import CANDIDATES, RUNGS, Rung
from dedupe_spark.config.models import Config
from dedupe_spark.features.keys import as_features
from dedupe_spark.features.table import key_name
from dedupe_spark.scoring.fact_check import checked_fit
from dedupe_spark.scoring.key_checks import key_columns
from dedupe_spark.scoring.matcher import Matcher, published_names, with_context
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.pair_batches import PairBatch, pair_batches
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.signals.habits import COUNTS
from dedupe_spark.scoring.signals.keys import key_signals, shared_values
from dedupe_spark.scoring.signals.neighbourhoods import MOST_NEIGHBOURS, WEAKEST, strongest_partners
from dedupe_spark.scoring.verdicts import Verdict, has_verdict, judge

_PAIRS_AT_ONCE = 50_000
_HOPELESS_STRENGTH, _HOPELESS_SCORE = -3.0, 0.02

WORD_TALLIES = pa.schema({"word": HASH} | dict.fromkeys(("word_class", *COUNTS), pa.int64()))
STRENGTHS = pa.schema({"record": RECORD, "partner": RECORD, "strength": pa.float32(), "source": HASH})
_PLACES = {"partners": RECORD, "strengths": pa.float32(), "partner_sources": RECORD}  # the strongest first
NEIGHBOURS = pa.schema(
    {"record_hash": RECORD, "unique_source": HASH} | {name: pa.list_(kind) for name, kind in _PLACES.items()}
)
SCORED = pa.schema([*CANDIDATES, ("outcome", pa.int16()), ("score", pa.float32())])  # a position in `all_outcomes`
# A pair is not live if no other record could make it a match, and it is no rival to any. `signals` has the values of
# `published_names`, or none for a pair that is not published.
JUDGED = pa.schema([*SCORED, ("is_live", pa.bool_()), ("signals", pa.list_(pa.float32()))])


class Comparison(NamedTuple):
    """How pairs are compared. They carry the signals that it gives as the bytes of one vector."""

    matcher: Matcher  # whose fit may be still to come
    names: Sequence[str]
    keep_distinct: bool  # whether distinct pairs are published

    @classmethod
    def of(cls, matcher: Matcher, features: pa.Table, *, keep_distinct: bool) -> "Comparison":
        none = np.zeros(0, np.int64)
        signals = matcher.comparer(as_features(features.slice(0, 0))).compare(none, none)
        return cls(matcher, [*signals, Signal.STRENGTH], keep_distinct)

    def packed(self, signals: Signals) -> pa.Array:
        return from_matrix(np.stack([signals[name] for name in self.names], axis=1, dtype=np.float32).view(np.uint8))

    def unpacked(self, pairs: pa.Table) -> Signals:
        vectors = restored(pairs.select(["signals"]), pa.schema({"signals": pa.list_(pa.uint8(), 4 * len(self.names))}))
        return dict(zip(self.names, as_matrix(vectors["signals"]).view(np.float32).T.copy(), strict=True))


def is_compared(column: str) -> bool:
    """Whether comparing reads this column of the features."""
    return not (is_of_sketch(column) or column == "variant" or column.startswith(("void_", "junk_")))


def as_records(rows: pa.Table) -> pa.Table:
    """As `as_features`, for features with any neighbourhoods. Those get all their places, as matrices."""
    rows = as_features(rows)
    if "partners" not in rows.column_names or pa.types.is_fixed_size_list(rows["partners"].type):
        return rows
    is_used, matrices = np.arange(MOST_NEIGHBOURS) < to_numpy(pc.list_value_length(rows["partners"]))[:, None], {}
    for name, filler in zip(_PLACES, (np.int64(0), np.float32(WEAKEST), np.uint64(0)), strict=True):
        matrices[name] = np.full(is_used.shape, filler)
        matrices[name][is_used] = to_numpy(pc.list_flatten(rows[name])).view(matrices[name].dtype)
    return with_columns(rows, **{name: from_matrix(each) for name, each in matrices.items()})


def batches_of(pairs: pa.Table, records: pa.Table, config: Config) -> Iterator[tuple[pa.Table, PairBatch]]:
    records = as_records(records)
    left, right = positions_of_ends(records["record_hash"], pairs)
    order = np.argsort(left << 32 | right)
    for batch in pair_batches(records, left[order], right[order], config.room):
        yield pairs.take(order[batch.at]), batch


def tally_words(matcher: Matcher, pairs: pa.Table, records: pa.Table) -> Iterator[pa.Table]:
    for _, batch in batches_of(pairs, records, matcher.config):
        yield matcher.comparer(batch.records).tally_words(batch.left, batch.right)


def compare(comparison: Comparison, pairs: pa.Table, records: pa.Table) -> Iterator[pa.Table]:
    """The CANDIDATES with their `signals`, their `key_columns`, and what STRENGTHS are made of."""
    matcher, config = comparison.matcher, comparison.matcher.config
    for some, (_, ends, left, right) in batches_of(pairs.select(CANDIDATES.names), records, config):
        signals = matcher.comparer(ends).compare(left, right, shows_distinct=comparison.keep_distinct)
        signals[Signal.STRENGTH] = matcher.model.strength(signals, config)
        # A copy is no rival of the record that stands for it.
        strength = pa.array(signals[Signal.STRENGTH], pa.float32(), mask=signals[Signal.SAME_CONTENT] > 0)
        sources = {"left_source": ends["unique_source"].take(left), "right_source": ends["unique_source"].take(right)}
        of_keys = key_columns(ends, left, shared_values(ends, left, right, config), signals, config)
        yield with_columns(some, strength=strength, **sources, **of_keys, signals=comparison.packed(signals))


def neighbourhoods(records: pa.Table, strengths: pa.Table) -> pa.Table:
    """The records' NEIGHBOURS, from all their STRENGTHS."""
    owners, *partners = map(to_numpy, restored(strengths, STRENGTHS).columns)
    found = strongest_partners(len(records), positions_in(records["record_hash"], owners), *partners)
    is_used, places = found.partners != 0, (found.partners, found.strengths, found.sources.view(np.int64))
    offsets = offsets_of(is_used.sum(axis=1)).astype(np.int32)
    lists = (pa.ListArray.from_arrays(offsets, each[is_used]) for each in places)
    return pa.table([*as_features(records.select(NEIGHBOURS.names[:2])).columns, *lists], schema=NEIGHBOURS)


def fit_to_sample(comparison: Comparison, pairs: pa.Table, neighbours: pa.Table) -> TableFit:
    """Fit the score to some compared pairs that are plausible."""
    matcher, pairs = comparison.matcher, pairs.sort_by([("left", "ascending"), ("right", "ascending")])
    if not (parts := [signals for _, signals in _in_context(comparison, pairs, neighbours)]):
        return matcher.model.unfitted(matcher.config)
    signals = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return checked_fit(signals, matcher.config, matcher.model)


def judge_pairs(comparison: Comparison, pairs: pa.Table, records: pa.Table) -> Iterator[pa.Table]:
    """Compared pairs as JUDGED. The records are NEIGHBOURS."""
    matcher, config = comparison.matcher, comparison.matcher.config
    for some, signals in _in_context(comparison, pairs, records):
        if matcher.contradicted:  # which was not yet known when the pairs were compared
            values = [to_numpy(some[key_name(key)]).view(np.uint64) for key in config.keys or ()]
            signals |= key_signals(values, len(some), config, matcher.contradicted)
        outcomes = matcher.decide(signals)
        is_live = (to_numpy(some["rung"]) <= RUNGS.index(Rung.NORMALISED)) | (signals[Signal.KEY] >= 0)
        is_live |= (signals[Signal.STRENGTH] > _HOPELESS_STRENGTH) | (signals[Signal.SCORE] > _HOPELESS_SCORE)
        yield _judged(
            some, outcomes, signals, is_live, are_published(outcomes, config, comparison.keep_distinct), config
        )


def score_named(matcher: Matcher, pairs: pa.Table, records: pa.Table) -> Iterator[pa.Table]:
    """As JUDGED, pairs that have their outcome already. The records have their neighbourhoods."""
    for some, signals in _compared_in_context(matcher, pairs, records):
        matcher.decide(signals)
        yield _judged(some, to_numpy(some["outcome"]), signals, True, np.ones(len(some), bool), matcher.config)


def judge_again(matcher: Matcher, pairs: pa.Table, records: pa.Table, *, keep_distinct: bool) -> Iterator[pa.Table]:
    """The same for pairs that keep their score, and need their outcome."""
    for some, signals in _compared_in_context(matcher, pairs, records):
        signals[Signal.SCORE] = to_numpy(some["score"])
        outcomes = judge(signals, matcher.config)
        is_published = are_published(outcomes, matcher.config, keep_distinct)
        yield _judged(some, outcomes, signals, to_numpy(some["is_live"]), is_published, matcher.config)


def are_published(outcomes: Array, config: Config, keep_distinct: bool) -> Array:
    return keep_distinct | ~has_verdict(outcomes, config, Verdict.DISTINCT)


def _in_context(comparison: Comparison, pairs: pa.Table, neighbours: pa.Table) -> Iterator[tuple[pa.Table, Signals]]:
    neighbours = as_records(neighbours)
    left, right = positions_of_ends(neighbours["record_hash"], pairs)
    for at in (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(pairs), _PAIRS_AT_ONCE)):
        signals = comparison.unpacked(pairs[at])
        # Only the first of two copies has a neighbourhood.
        yield (
            pairs[at],
            with_context(
                signals, neighbours, left[at], np.where(signals[Signal.SAME_CONTENT] > 0, left[at], right[at])
            ),
        )


def _compared_in_context(matcher: Matcher, pairs: pa.Table, records: pa.Table) -> Iterator[tuple[pa.Table, Signals]]:
    for some, (_, ends, left, right) in batches_of(pairs, records, matcher.config):
        yield some, matcher.in_context(matcher.comparer(ends).compare(left, right), ends, left, right)


def _judged(
    pairs: pa.Table, outcomes: Array, signals: Signals, is_live: Array | bool, is_published: Array, config: Config
) -> pa.Table:
    shown = np.stack([signals[name] for name in published_names(config)], axis=1, dtype=np.float32)[is_published]
    vectors = pa.ListArray.from_arrays(offsets_of(is_published * shown.shape[1]).astype(np.int32), shown.ravel())
    columns = {
        "outcome": outcomes,
        "score": signals[Signal.SCORE],
        "is_live": is_live | is_published,
        "signals": vectors,
    }
    return with_columns(
        pairs.select([name for name in pairs.column_names if name in (*CANDIDATES.names, "person")]), **columns
    )
