"""Judge a few pairs again, with the run's own matcher and as the run saw them."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, positions_in
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.scoring.matcher import with_context
from dedupe_spark.scoring.signals.declared import Signal, Signals


class Neighbours(NamedTuple):
    """Of records equal in every compared field only the first looked for partners, and it stands in for the rest."""

    stand_ins: dict[int, int]
    candidates: list[dict[str, Any]]  # of the records asked about, and of their stand-ins


class Judged(NamedTuple):
    records: pa.Table  # normalised, in order of hash
    signals: Signals
    outcomes: Array
    ends: Array  # the rows of each pair
    context: Array  # and of their stand-ins


def neighbours_of(run: RunReader, record_hashes: Collection[int]) -> Neighbours:
    candidates = run.candidates_of(np.array(list(record_hashes), np.int64))
    firsts = {row["right"]: row["left"] for row in candidates if RUNGS[row["rung"]] is Rung.IDENTICAL}
    stand_ins = {record_hash: firsts.get(record_hash, record_hash) for record_hash in record_hashes}
    if not set(stand_ins.values()) <= set(record_hashes):
        candidates = run.candidates_of(np.array([*record_hashes, *stand_ins.values()], np.int64))
    return Neighbours(stand_ins, candidates)


def judge_again(run: RunReader, pairs: Sequence[tuple[int, int]], stand_ins: dict[int, int]) -> Judged:
    matcher, ends = run.matcher, np.sort(np.array(pairs, np.int64), axis=1)
    standing = np.array([[stand_ins[record_hash] for record_hash in pair] for pair in ends.tolist()], np.int64)
    records = run.features(np.unique([ends, standing]))
    left, right, left_context, right_context = (
        positions_in(records["record_hash"], record_hashes.copy()) for record_hashes in (*ends.T, *standing.T)
    )
    signals = matcher.comparer(records).compare(left, right)
    signals[Signal.STRENGTH] = matcher.model.strength(signals, run.config)
    signals = with_context(signals, records, left_context, right_context)
    rows = np.column_stack((left, right)), np.column_stack((left_context, right_context))
    return Judged(records, signals, matcher.decide(signals), *rows)
