"""Judged pairs as they are published, with the outcomes that people and later stages give them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, as_matrix, from_matrix, positions_in, to_numpy
from dedupe_spark.candidates.search import RUNGS
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.matcher import Matcher, published_map, published_names, with_context
from dedupe_spark.scoring.signals.comparer import Comparer
from dedupe_spark.scoring.verdicts import Outcome, outcomes_of

CUT = Outcome("review", "kept apart by consistency: other members of the two clusters differ")
TAKEN = Outcome("distinct", "one per source: the two clusters hold records of the same source")
DEPARTED = Outcome("review", "they were in one cluster until a record was edited", "previous_run")
BY_PERSON = {
    verdict: Outcome(verdict, "a person's decision", "decision") for verdict in ("duplicate", "distinct", "series")
}
_LATER_DECIDERS = {CUT: "consistency", TAKEN: "one_per_source", DEPARTED: "edit"} | dict.fromkeys(
    BY_PERSON.values(), "person"
)
_RUNGS = (*RUNGS, "previous_run", "decision")


def all_outcomes(config: Config) -> list[Outcome]:
    return [*outcomes_of(config), *_LATER_DECIDERS]


def says(outcomes: Array, config: Config, *verdicts: str) -> Array:
    return np.array([outcome.verdict in verdicts for outcome in all_outcomes(config)])[outcomes]


def beside_neighbourhoods(records: pa.Table, around: pa.Table) -> pa.Table:
    around = around.take(positions_in(around["number"], records["number"])).drop_columns(["number", "lone_source"])
    for name in around.column_names:
        records = records.append_column(name, around[name])
    return records


def named_pairs(
    records: pa.Table, pairs: Sequence[tuple[int, int]], outcomes: Sequence[Outcome], matcher: Matcher
) -> pa.Table:
    """Score pairs of numbers that have their outcome already. The records have their neighbourhoods."""
    config, numbers = matcher.config, np.array(pairs, np.int64)
    left, right = (positions_in(records["number"], numbers[:, side].copy()) for side in (0, 1))
    signals = Comparer(records, config, matcher.frequencies).compare(left, right)
    signals["_strength"] = matcher.model.strength(signals, config)
    signals = with_context(signals, records, left, np.where(signals["_same_content"] > 0, left, right))
    matcher.decide(signals)
    columns = {}
    for side, rows in (("left", left), ("right", right)):
        columns[side] = records["number"].take(rows)
        columns |= {f"{side}_{name}": records[name].take(rows) for name in ("id", "source")}
    return pa.table(
        columns
        | {
            "rung": np.zeros(len(pairs), np.int8),
            "outcome": np.array(list(map(all_outcomes(config).index, outcomes)), np.int16),
            "score": signals["score"],
            "signals": from_matrix(np.stack([signals[name] for name in published_names(config)], axis=1)),
        }
    )


def pair_rows(pairs: pa.Table, outcomes: Array, together: Array, config: Config) -> pa.Table:
    """`outcomes` are the final ones; a pair's rung follows from its first."""
    possible = all_outcomes(config)
    rungs = np.array([_RUNGS.index(each.rung) if each.rung else -1 for each in possible])[to_numpy(pairs["outcome"])]
    columns = {name: pairs[name] for name in ("left", "right", "left_id", "left_source", "right_id", "right_source")}
    return pa.table(
        columns
        | {
            "rung": pa.array(_RUNGS).take(np.where(rungs >= 0, rungs, to_numpy(pairs["rung"]))),
            "score": scores_of(pairs),
            "signals": signals_of(pairs, config),
            "verdict": pa.array([outcome.verdict for outcome in possible]).take(outcomes),
            "reason": pa.array([outcome.reason for outcome in possible]).take(outcomes),
            "decided_by": deciders_of(pairs, outcomes, config),
            "together": together,
        }
    )


def undecided_among(rows: pa.Table) -> pa.Table:
    return rows.filter(to_numpy(pc.equal(rows["verdict"], "review")) & ~to_numpy(rows["together"]))


def scores_of(pairs: pa.Table) -> Array:
    return to_numpy(pairs["score"]).astype(float).round(6)


def signals_of(pairs: pa.Table, config: Config) -> pa.Array:
    return published_map(as_matrix(pairs["signals"]), config)


def deciders_of(pairs: pa.Table, outcomes: Array, config: Config) -> pa.Array:
    names = ["key" if outcome.rung else "rule" for outcome in outcomes_of(config)]
    deciders = pa.array([*names, *_LATER_DECIDERS.values()]).take(outcomes)
    return pc.coalesce(pairs["person"], deciders) if "person" in pairs.column_names else deciders


def are_among(left: Array, right: Array, pairs: set[tuple[int, int]]) -> Array:
    """Whether each pair of numbers, in either order, is one of these, which have the lower number first."""
    lower, higher = np.minimum(left, right), np.maximum(left, right)
    found = np.isin(lower, [pair[0] for pair in pairs])
    found[found] = [pair in pairs for pair in zip(lower[found].tolist(), higher[found].tolist(), strict=True)]
    return found
