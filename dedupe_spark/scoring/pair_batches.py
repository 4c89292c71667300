"""Cut a shard's pairs into batches whose records a worker can tokenise at once."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, order_by, positions_of_ends, run_starts, to_numpy

_TEXT_BYTES = 40_000_000  # with the usual `worker_memory`; tokens take some fifteen times as much


class PairBatch(NamedTuple):
    at: slice  # of the pairs
    records: pa.Table  # only the ends of these pairs
    left: Array
    right: Array


def distinct_pairs(records: pa.Table, pairs: pa.Table) -> tuple[Array, Array, Array]:
    """Each candidate pair once, under its lowest rung: its position in `pairs`, and those of its ends in `records`."""
    left, right = positions_of_ends(records["record_hash"], pairs)
    order = order_by(left << 32 | right, to_numpy(pairs["rung"]))
    order = order[run_starts(left[order], right[order])]
    return order, left[order], right[order]


def pair_batches(records: pa.Table, left: Array, right: Array, room: float) -> Iterator[PairBatch]:
    """`left` and `right` are positions in `records`. With long texts, a shard's partners far outweigh its own rows."""
    texts = (column for column in records.columns if pa.types.is_string(column.type))
    sizes = sum((to_numpy(pc.binary_length(column), 0) for column in texts), np.zeros(len(records), np.int64))
    waiting = [slice(0, len(left))]
    while waiting:
        at = waiting.pop()
        rows, ends = np.unique(np.concatenate((left[at], right[at])), return_inverse=True)
        if sizes[rows].sum() > _TEXT_BYTES * room and (middle := (at.start + at.stop) // 2) > at.start:
            waiting += [slice(middle, at.stop), slice(at.start, middle)]
        else:
            yield PairBatch(at, records.take(rows), *ends.reshape(2, -1))
