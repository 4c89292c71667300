"""The queue of undecided pairs, each with both records' values."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from dedupe_spark import schemas
from dedupe_spark.arrays import Array, contiguous, positions_in, to_numpy
from dedupe_spark.records.records import Records
from dedupe_spark.spark.parcels import Inbox, Parcel, route
from dedupe_spark.spark.shards import Blocks, BlockTable

_PAIRS_PER_FILE = 250_000
_GRADES = 10_000
_SIDES = ("left", "right")
_ORDER = [("score", "descending"), *((f"{side}_{name}", "ascending") for side in _SIDES for name in ("source", "id"))]


def review_queue(queue: Blocks, pairs: int, records: Records) -> BlockTable | pa.Table:
    """Likeliest first, from file to file: those are the merges that a person's time is most likely to win."""
    schema = schemas.review(records.columns)
    if not pairs:
        return schemas.empty(schema)
    undecided = queue.only("undecided")
    placed = undecided.step(partial(_place, _block_of_each_grade(undecided, pairs))).deliver()
    answered = (records.blocks + placed).step(_answer).deliver()
    return BlockTable((placed + answered).step(partial(_assemble, records.columns.names)), "review", schema)


def _grades(pairs: pa.Table) -> Array:
    return np.round((1 - to_numpy(pairs["score"])) * _GRADES).astype(np.int64)


def _block_of_each_grade(undecided: Blocks, pairs: int) -> Array:
    if pairs <= _PAIRS_PER_FILE:
        return np.zeros(_GRADES + 1, np.int32)
    found = undecided.step(_count_grades).collect("grades")["grades"]
    counts = np.bincount(to_numpy(found["grade"]), to_numpy(found["count"]), _GRADES + 1)
    per_block = max(_PAIRS_PER_FILE, pairs // undecided.count + 1)
    return ((np.cumsum(counts) - counts) // per_block).astype(np.int32)


def _count_grades(inbox: Inbox) -> Iterator[Parcel]:
    grades, counts = np.unique(_grades(inbox["undecided"]), return_counts=True)
    yield Parcel("grades", pa.table({"grade": grades, "count": counts}))


def _place(block_of_grade: Array, inbox: Inbox) -> Iterator[Parcel]:
    pairs = inbox["undecided"]
    blocks = block_of_grade[_grades(pairs)]
    yield from route("undecided", pairs, blocks)
    for side in _SIDES:
        yield from inbox.send("wanted", pa.table({"number": pairs[side], "by_block": blocks}), to_numpy(pairs[side]))


def _answer(inbox: Inbox) -> Iterator[Parcel]:
    if "wanted" in inbox:
        yield from inbox.answer("answers", inbox["rows"], to_self=True)


def _assemble(names: list[str], inbox: Inbox) -> Iterator[Parcel]:
    if "undecided" in inbox:
        pairs, rows = inbox["undecided"].sort_by(_ORDER), inbox["answers"]
        values = pa.StructArray.from_arrays([contiguous(rows[f"c{at}"]) for at in range(len(names))], names)
        for side in _SIDES:
            pairs = pairs.append_column(f"{side}_record", values.take(positions_in(rows["number"], pairs[side])))
        yield Parcel("review", pairs)
