"""Compare the candidate pairs, fit the score to a sample of them, and give each its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, combine, from_matrix, is_in, positions_in, positions_of_ends, to_numpy
from dedupe_spark.candidates.kinds import CANDIDATES
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.features.table import key_name
from dedupe_spark.scoring.fact_check import checked_fit
from dedupe_spark.scoring.key_checks import DOUBTS, Doubt, add_up_doubts, find_doubts
from dedupe_spark.scoring.kinds import JUDGED, LINKS, NEIGHBOURS, PARTNERS, SCORED
from dedupe_spark.scoring.matcher import (
    Matcher,
    neighbourhood_columns,
    published_names,
    signal_columns,
    signals_in,
    with_context,
)
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.pair_batches import PairBatch, distinct_pairs, pair_batches
from dedupe_spark.scoring.pair_counts import TALLY, PairCounts, count_verdicts, tally_pairs
from dedupe_spark.scoring.sampling import is_drawn, share_drawn
from dedupe_spark.scoring.signals.comparer import Comparer
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.signals.habits import WordHabits
from dedupe_spark.scoring.signals.keys import key_signals, shared_values
from dedupe_spark.scoring.signals.neighbourhoods import MOST_NEIGHBOURS, strongest_partners
from dedupe_spark.scoring.verdicts import Verdict, has_verdict
from dedupe_spark.spark.kinds import HASH, RECORD, WANTED, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards

_PAIRS_AT_ONCE = 50_000
_HOPELESS_STRENGTH, _HOPELESS_SCORE = -3.0, 0.02


_THEIR_NEIGHBOURS = Kind("neighbours of partners", NEIGHBOURS.schema)
_COMPARED = Kind("compared", CANDIDATES.schema)  # and both ends' ids, and a column for each signal
_STRENGTHS = declare("strengths", record=RECORD, partner=RECORD, strength=pa.float32(), source=HASH)
_SAMPLE = declare("sampled pairs", left=RECORD, right=RECORD)  # and their signals


class Scoring(NamedTuple):
    """What it takes to give a pair its strength."""

    config: Config
    frequencies: Any  # shared
    habits: WordHabits
    model: Model
    shows_distinct: bool = True  # whether the signals of distinct pairs are published


@dataclass(frozen=True)
class Compared:
    pairs: Shards  # with their signals
    neighbours: Shards  # NEIGHBOURS, and those of the pairs' other ends


@dataclass(frozen=True)
class Judged:
    pairs: Shards  # SCORED, LINKS and JUDGED
    counts: PairCounts


def with_partners(records: Shards, candidates: Shards) -> Shards:
    """CANDIDATES, with their ends in FEATURES and PARTNERS."""
    partners = (records + candidates.only(WANTED)).step(_send_partners).keep().deliver()
    return records + partners + candidates.only(CANDIDATES)


def compare(paired: Shards, records: Shards, candidates: Shards, scoring: Scoring) -> Compared:
    """Compute the signals of each pair of `with_partners`, and from those each record's neighbourhood.

    NEIGHBOURS in `records` are earlier partners, which count too.
    """
    compared = paired.step(partial(_compare, scoring)).keep()
    strengths = compared.only(_STRENGTHS).deliver()
    neighbours = (records + strengths + candidates.only(WANTED)).step(_neighbourhoods).keep().deliver()
    return Compared(compared, neighbours)


def doubts_of_keys(compared: Compared, config: Config) -> list[Doubt]:
    """The keys that some of their own records speak against."""
    return add_up_doubts(compared.pairs.collect(DOUBTS)[DOUBTS], config) if config.keys else []


def fit_to_table(compared: Compared, config: Config, model: Model, records: int) -> TableFit:
    """Fit the score to the pairs of a sample of records."""
    share = share_drawn(records)
    sample = (compared.pairs.only(_COMPARED) + compared.neighbours).step(partial(_sample, share)).collect(_SAMPLE)
    if _SAMPLE not in sample:
        return model.unfitted(config)
    pairs = sample[_SAMPLE].sort_by([("left", "ascending"), ("right", "ascending")])
    return checked_fit(signals_in(pairs), records * share, config, model)


def judge(compared: Compared, matcher: Any, *, keep_distinct: bool) -> Judged:
    """Score each pair with the shared `Matcher`, give it its verdict, and count the verdicts."""
    judged = (compared.pairs.only(_COMPARED) + compared.neighbours).step(partial(_judge, matcher, keep_distinct)).keep()
    return Judged(judged, count_verdicts(judged.collect(TALLY)[TALLY], matcher.value.config))


def _send_partners(inbox: Inbox) -> Iterator[Parcel]:
    """Send each row once to every other shard that wants it."""
    if WANTED in inbox:
        yield from inbox.answer(PARTNERS, inbox[FEATURES], to_self=False)


def _compare(scoring: Scoring, inbox: Inbox) -> Iterator[Parcel]:
    if CANDIDATES not in inbox:
        return
    records, pairs = inbox.joined(FEATURES, PARTNERS), inbox[CANDIDATES]
    order, left, right = distinct_pairs(records, pairs)
    for batch in pair_batches(records, left, right, scoring.config.room):
        yield from _compare_batch(scoring, pairs.take(order[batch.at]), batch, inbox)


def _compare_batch(scoring: Scoring, pairs: pa.Table, batch: PairBatch, inbox: Inbox) -> Iterator[Parcel]:
    (config, frequencies, habits, model, shows_distinct), (_, records, left, right) = scoring, batch
    signals = Comparer(records, config, frequencies.value, habits).compare(left, right, shows_distinct=shows_distinct)
    signals[Signal.STRENGTH] = strength = model.strength(signals, config)
    columns = {name: pairs[name] for name in pairs.column_names}
    for side, rows in (("left", left), ("right", right)):
        columns |= {f"{side}_{name}": records[name].take(rows) for name in ("id", "source")}
    shared = shared_values(records, left, right, config)
    yield from find_doubts(records, left, shared, signals, config)
    if any(key.unless for key in config.keys or ()):
        columns |= dict(zip(map(key_name, config.keys or ()), shared, strict=True))
    yield Parcel(_COMPARED, pa.table(columns | signal_columns(signals)))

    # A copy is no rival of the record that stands for it.
    unlike = signals[Signal.SAME_CONTENT] == 0
    ends, other_ends = np.concatenate((left[unlike], right[unlike])), np.concatenate((right[unlike], left[unlike]))
    record_hashes, sources = to_numpy(records["record_hash"]), to_numpy(records["unique_source"])
    entries = {
        "record": record_hashes[ends],
        "partner": record_hashes[other_ends],
        "strength": np.tile(strength[unlike], 2),
    }
    yield from inbox.send(_STRENGTHS, pa.table(entries | {"source": sources[other_ends]}), record_hashes[ends])


def _neighbourhoods(inbox: Inbox) -> Iterator[Parcel]:
    records = inbox[FEATURES]
    entries = inbox[_STRENGTHS]
    if NEIGHBOURS in inbox:
        entries = _with_earlier(entries, inbox[NEIGHBOURS])
    owners, partners, strengths, sources = (to_numpy(column) for column in entries.columns)
    neighbours = strongest_partners(
        len(records), positions_in(records["record_hash"], owners), partners, strengths, sources
    )
    identity = {name: records[name] for name in ("record_hash", "unique_source")}
    yield Parcel(NEIGHBOURS, rows := pa.table(identity | neighbourhood_columns(neighbours)), inbox.shard)
    if WANTED in inbox:
        yield from inbox.answer(_THEIR_NEIGHBOURS, rows, to_self=False)


def _with_earlier(strengths: pa.Table, neighbours: pa.Table) -> pa.Table:
    """Add the earlier partners that have not been compared again."""
    places = [as_matrix(neighbours[name]).ravel() for name in ("partners", "strengths", "partner_sources")]
    earlier = pa.table(
        [np.repeat(to_numpy(neighbours["record_hash"]), MOST_NEIGHBOURS), *places], schema=_STRENGTHS.schema
    )
    known, compared = (combine(to_numpy(each["record"]), to_numpy(each["partner"])) for each in (earlier, strengths))
    return pa.concat_tables((strengths, earlier.filter((places[0] != 0) & ~is_in(known, compared))))


def _in_context(pairs: pa.Table, inbox: Inbox) -> Iterator[tuple[pa.Table, Signals]]:
    neighbours = inbox.joined(NEIGHBOURS, _THEIR_NEIGHBOURS)
    left, right = positions_of_ends(neighbours["record_hash"], pairs)
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        at, some = slice(start, start + _PAIRS_AT_ONCE), pairs.slice(start, _PAIRS_AT_ONCE)
        signals = signals_in(some)
        yield (
            some,
            with_context(
                signals, neighbours, left[at], np.where(signals[Signal.SAME_CONTENT] > 0, left[at], right[at])
            ),
        )


def _sample(share: float, inbox: Inbox) -> Iterator[Parcel]:
    if _COMPARED in inbox:
        pairs = inbox[_COMPARED]
        for some, signals in _in_context(pairs.filter(is_drawn(to_numpy(pairs["left"]), share)), inbox):
            yield Parcel(_SAMPLE, pa.table({"left": some["left"], "right": some["right"]} | signal_columns(signals)))


def _judge(shared: Any, keep_distinct: bool, inbox: Inbox) -> Iterator[Parcel]:
    if _COMPARED not in inbox:
        return
    matcher: Matcher = shared.value
    names = published_names(matcher.config)
    for pairs, signals in _in_context(inbox[_COMPARED], inbox):
        if matcher.contradicted:  # which was not yet known when the pairs were compared
            values = [to_numpy(pairs[key_name(key)]) for key in matcher.config.keys or ()]
            signals |= key_signals(values, len(pairs), matcher.config, matcher.contradicted)
        outcomes = matcher.decide(signals)
        judged = pairs.select(["left", "right", "rung", "left_id", "left_source", "right_id", "right_source"])
        judged = judged.append_column("outcome", pa.array(outcomes)).append_column(
            "score", pa.array(signals[Signal.SCORE])
        )
        judged = judged.append_column("signals", from_matrix(np.stack([signals[name] for name in names], axis=1)))
        is_live = (to_numpy(pairs["rung"]) <= RUNGS.index(Rung.NORMALISED)) | (signals[Signal.KEY] >= 0)
        is_live |= (signals[Signal.STRENGTH] > _HOPELESS_STRENGTH) | (signals[Signal.SCORE] > _HOPELESS_SCORE)
        scored = judged.select(SCORED.schema.names).append_column("is_live", pa.array(is_live))
        yield from as_scored(scored, matcher.config, keep_distinct)
        yield Parcel(JUDGED, judged.filter(are_published(outcomes, matcher.config, keep_distinct)))


def are_published(outcomes: Array, config: Config, keep_distinct: bool) -> Array:
    return keep_distinct | ~has_verdict(outcomes, config, Verdict.DISTINCT)


def as_scored(scored: pa.Table, config: Config, keep_distinct: bool) -> Iterator[Parcel]:
    """SCORED, in which every published pair is live, with its LINKS and TALLY."""
    outcomes = to_numpy(scored["outcome"])
    is_live = to_numpy(scored["is_live"]) | are_published(outcomes, config, keep_distinct)
    yield Parcel(TALLY, tally_pairs(scored, config))
    yield Parcel(SCORED, scored.drop_columns("is_live").append_column("is_live", pa.array(is_live)))
    yield Parcel(LINKS, scored.select(["left", "right"]).filter(has_verdict(outcomes, config, Verdict.DUPLICATE)))
