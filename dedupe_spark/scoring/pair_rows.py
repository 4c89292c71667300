"""Judged pairs as they are published, with the outcomes that people and later stages give them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, as_matrix, from_matrix, positions_in, to_numpy
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.matcher import Matcher, published_map, published_names
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.scoring.verdicts import DecidedBy, Outcome, Verdict, outcomes_of

CUT = Outcome(
    Verdict.REVIEW, "kept apart by consistency: other members of the two clusters differ", DecidedBy.CONSISTENCY
)
TAKEN = Outcome(
    Verdict.DISTINCT, "one per source: the two clusters hold records of the same source", DecidedBy.ONE_PER_SOURCE
)
DEPARTED = Outcome(
    Verdict.REVIEW, "they were in one cluster until a record was edited", DecidedBy.EDIT, Rung.PREVIOUS_RUN
)
BY_PERSON = {
    verdict: Outcome(verdict, "a person's decision", DecidedBy.PERSON, Rung.DECISION)
    for verdict in (Verdict.DUPLICATE, Verdict.DISTINCT, Verdict.SERIES)
}


def all_outcomes(config: Config) -> list[Outcome]:
    """The config's outcomes, and then those that later stages and people give."""
    return [*outcomes_of(config), CUT, TAKEN, DEPARTED, *BY_PERSON.values()]


def says(outcomes: Array, config: Config, *verdicts: Verdict) -> Array:
    """Whether each position in `all_outcomes` has one of these verdicts."""
    return np.array([outcome.verdict in verdicts for outcome in all_outcomes(config)])[outcomes]


def beside_neighbourhoods(records: pa.Table, neighbours: pa.Table) -> pa.Table:
    """The records, with the columns of their rows in NEIGHBOURS."""
    neighbours = neighbours.take(positions_in(neighbours["record_hash"], records["record_hash"])).drop_columns(
        ["record_hash", "unique_source"]
    )
    for name in neighbours.column_names:
        records = records.append_column(name, neighbours[name])
    return records


def named_pairs(
    records: pa.Table, pairs: Sequence[tuple[int, int]], outcomes: Sequence[Outcome], matcher: Matcher
) -> pa.Table:
    """Score pairs of record hashes that have their outcome already. The records have their neighbourhoods."""
    config, record_hashes = matcher.config, np.array(pairs, np.int64)
    left, right = (positions_in(records["record_hash"], record_hashes[:, side].copy()) for side in (0, 1))
    signals = matcher.in_context(matcher.comparer(records).compare(left, right), records, left, right)
    matcher.decide(signals)
    columns = {}
    for side, rows in (("left", left), ("right", right)):
        columns[side] = records["record_hash"].take(rows)
        columns |= {f"{side}_{name}": records[name].take(rows) for name in ("id", "source")}
    return pa.table(
        columns
        | {
            "rung": np.zeros(len(pairs), np.int8),
            "outcome": np.array(list(map(all_outcomes(config).index, outcomes)), np.int16),
            "score": signals[Signal.SCORE],
            "signals": from_matrix(np.stack([signals[name] for name in published_names(config)], axis=1)),
        }
    )


def pair_rows(pairs: pa.Table, outcomes: Array, together: Array, config: Config) -> pa.Table:
    """Pairs as they are published, under their final `outcomes`. A pair's rung follows from its first outcome."""
    possible = all_outcomes(config)
    rungs = np.array([RUNGS.index(each.rung) if each.rung else -1 for each in possible])[to_numpy(pairs["outcome"])]
    columns = {name: pairs[name] for name in ("left", "right", "left_id", "left_source", "right_id", "right_source")}
    return pa.table(
        columns
        | {
            "rung": pa.array(RUNGS).take(np.where(rungs >= 0, rungs, to_numpy(pairs["rung"]))),
            "score": scores_of(pairs),
            "signals": signals_of(pairs, config),
            "verdict": pa.array([outcome.verdict for outcome in possible]).take(outcomes),
            "reason": pa.array([outcome.reason for outcome in possible]).take(outcomes),
            "decided_by": deciders_of(pairs, outcomes, config),
            "together": together,
        }
    )


def undecided_among(rows: pa.Table) -> pa.Table:
    """The published pairs that wait for a person."""
    return rows.filter(to_numpy(pc.equal(rows["verdict"], Verdict.REVIEW)) & ~to_numpy(rows["together"]))


def scores_of(pairs: pa.Table) -> Array:
    return to_numpy(pairs["score"]).astype(float).round(6)


def signals_of(pairs: pa.Table, config: Config) -> pa.Array:
    return published_map(as_matrix(pairs["signals"]), config)


def deciders_of(pairs: pa.Table, outcomes: Array, config: Config) -> pa.Array:
    deciders = pa.array([outcome.decided_by for outcome in all_outcomes(config)]).take(outcomes)
    return pc.coalesce(pairs["person"], deciders) if "person" in pairs.column_names else deciders


def are_among(left: Array, right: Array, pairs: set[tuple[int, int]]) -> Array:
    """Whether each pair of record hashes, in either order, is one of these, which have the lower hash first."""
    lower, higher = np.minimum(left, right), np.maximum(left, right)
    found = np.isin(lower, [pair[0] for pair in pairs])
    found[found] = [pair in pairs for pair in zip(lower[found].tolist(), higher[found].tolist(), strict=True)]
    return found


def touching(pairs: pa.Table, record_hashes: Array) -> pa.Table:
    """The pairs that have one of these records at either end."""
    return pairs.filter(
        np.isin(to_numpy(pairs["left"]), record_hashes) | np.isin(to_numpy(pairs["right"]), record_hashes)
    )
