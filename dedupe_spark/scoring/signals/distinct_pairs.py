"""Apply a Python comparison once to each distinct pair of values."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, combine, contiguous, hash_strings, to_numpy


class DistinctRows:
    """The distinct rows of some columns of text. Each is parsed when it is first compared."""

    def __init__(self, columns: Sequence[pa.Array | pa.ChunkedArray], rows: int, parse: Callable[..., Any]) -> None:
        hashes = np.zeros(rows, np.uint64)
        for column in columns:
            hashes = combine(hashes, hash_strings(contiguous(column)))
        _, firsts, self._ids = np.unique(hashes, return_index=True, return_inverse=True)
        values = [to_numpy(column.take(firsts)) for column in columns]
        self._parsed = cache(lambda row: parse(*[column[row] for column in values]))

    def compare(self, left: Array, right: Array, comparison: Callable[[Any, Any], Any]) -> Array:
        """What the comparison gives for each pair of rows. It gets the two in one order, whichever is on the left."""
        lower, higher = np.sort((self._ids[left], self._ids[right]), axis=0)
        pairs, positions = np.unique(lower << 32 | higher, return_inverse=True)
        results = [comparison(self._parsed(pair >> 32), self._parsed(pair & 0xFFFFFFFF)) for pair in pairs.tolist()]
        return np.array(results, np.float32)[positions]
