"""The queue of undecided pairs, each with both records' values."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from dedupe_spark import schemas
from dedupe_spark.arrays import Array, contiguous, positions_in, to_numpy
from dedupe_spark.clustering.kinds import UNDECIDED
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records
from dedupe_spark.spark.kinds import COUNT, VARIES, WANTED, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel, route
from dedupe_spark.spark.shards import Shards, ShardTable

_PAIRS_PER_FILE = 250_000
_GRADES = 10_000
_SIDES = ("left", "right")
_ORDER = [("score", "descending"), *((f"{side}_{name}", "ascending") for side in _SIDES for name in ("source", "id"))]


_GRADE_COUNTS = declare("grade counts", grade=COUNT, count=COUNT)
_ANSWERS = Kind("rows of undecided pairs", ROWS.schema)
_REVIEW = declare("review", left_record=VARIES, right_record=VARIES)


def review_queue(queue: Shards, pairs: int, records: Records) -> ShardTable | pa.Table:
    """Build the table `review` from UNDECIDED, with the likeliest first: they repay a person best."""
    schema = schemas.review(records.columns)
    if not pairs:
        return schemas.empty(schema)
    undecided = queue.only(UNDECIDED)
    placed = undecided.step(partial(_place, _shard_of_each_grade(undecided, pairs))).keep().deliver()
    answered = (records.shards + placed.only(WANTED)).step(_answer).deliver()
    return ShardTable(
        (placed.only(UNDECIDED) + answered).step(partial(_assemble, records.columns.names)), _REVIEW, schema
    )


def in_review_order(queue: DataFrame) -> DataFrame:
    """Sort the rows of several queues as one."""
    return queue.orderBy([name for name, _ in _ORDER], ascending=[way == "ascending" for _, way in _ORDER])


def _grades(pairs: pa.Table) -> Array:
    return np.round((1 - to_numpy(pairs["score"])) * _GRADES).astype(np.int64)


def _shard_of_each_grade(undecided: Shards, pairs: int) -> Array:
    if pairs <= _PAIRS_PER_FILE:
        return np.zeros(_GRADES + 1, np.int32)
    found = undecided.step(_count_grades).collect(_GRADE_COUNTS)[_GRADE_COUNTS]
    counts = np.bincount(to_numpy(found["grade"]), to_numpy(found["count"]), _GRADES + 1)
    per_shard = max(_PAIRS_PER_FILE, pairs // undecided.count + 1)
    return ((np.cumsum(counts) - counts) // per_shard).astype(np.int32)


def _count_grades(inbox: Inbox) -> Iterator[Parcel]:
    grades, counts = np.unique(_grades(inbox[UNDECIDED]), return_counts=True)
    yield Parcel(_GRADE_COUNTS, pa.table({"grade": grades, "count": counts}))


def _place(shard_of_grade: Array, inbox: Inbox) -> Iterator[Parcel]:
    pairs = inbox[UNDECIDED]
    shards = shard_of_grade[_grades(pairs)]
    yield from route(UNDECIDED, pairs, shards)
    for side in _SIDES:
        yield from inbox.send(WANTED, pa.table({"record_hash": pairs[side], "by_shard": shards}), to_numpy(pairs[side]))


def _answer(inbox: Inbox) -> Iterator[Parcel]:
    if WANTED in inbox:
        yield from inbox.answer(_ANSWERS, inbox[ROWS], to_self=True)


def _assemble(names: list[str], inbox: Inbox) -> Iterator[Parcel]:
    if UNDECIDED in inbox:
        pairs, rows = inbox[UNDECIDED].sort_by(_ORDER), inbox[_ANSWERS]
        values = pa.StructArray.from_arrays([contiguous(rows[f"c{at}"]) for at in range(len(names))], names)
        for side in _SIDES:
            pairs = pairs.append_column(f"{side}_record", values.take(positions_in(rows["record_hash"], pairs[side])))
        yield Parcel(_REVIEW, pairs)
