"""Judge a few pairs again, with the run's own matcher and as the run saw them."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, positions_in
from dedupe_spark.candidates.search import RUNGS
from dedupe_spark.explain.readers import RunReader
from dedupe_spark.scoring.matcher import with_context
from dedupe_spark.scoring.signals.comparer import Comparer, Signals


class Neighbours(NamedTuple):
    """Of records equal in every compared field only the first looked for partners, and it stands in for the rest."""

    stand_ins: dict[int, int]
    candidates: list[dict[str, Any]]  # of the records asked about, and of their stand-ins


class Judged(NamedTuple):
    records: pa.Table  # normalised, in order of number
    signals: Signals
    outcomes: Array


def neighbours_of(run: RunReader, numbers: Collection[int]) -> Neighbours:
    candidates = run.candidates_of(np.array(list(numbers), np.int64))
    firsts = {row["right"]: row["left"] for row in candidates if RUNGS[row["rung"]] == "identical"}
    stand_ins = {number: firsts.get(number, number) for number in numbers}
    if not set(stand_ins.values()) <= set(numbers):
        candidates = run.candidates_of(np.array([*numbers, *stand_ins.values()], np.int64))
    return Neighbours(stand_ins, candidates)


def judge_again(run: RunReader, pairs: Sequence[tuple[int, int]], stand_ins: dict[int, int]) -> Judged:
    matcher, ends = run.matcher, np.sort(np.array(pairs, np.int64), axis=1)
    standing = np.array([[stand_ins[number] for number in pair] for pair in ends.tolist()], np.int64)
    records = run.features(np.unique([ends, standing]))
    left, right, left_context, right_context = (
        positions_in(records["number"], numbers.copy()) for numbers in (*ends.T, *standing.T)
    )
    signals = Comparer(records, run.config, matcher.frequencies).compare(left, right)
    signals["_strength"] = matcher.model.strength(signals, run.config)
    signals = with_context(signals, records, left_context, right_context)
    return Judged(records, signals, matcher.decide(signals))
