"""Embeddings as lists of 16-bit integers. Only their direction matters, and whole numbers add up alike in any order."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, matches, offsets_of, slices_by_cost, spread, to_numpy

VECTORS = pa.list_(pa.int16())
SIGNATURE_BITS = 512
_NUMBER = r"-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBERS_AT_ONCE = 1 << 20


def quantised(numbers: Array, lengths: Array) -> pa.Array:
    """From each vector's numbers, one after another. One that is empty, all zeros or not finite is null."""
    offsets, largest = offsets_of(lengths), np.zeros(len(lengths))
    largest[lengths > 0] = np.maximum.reduceat(np.abs(numbers), offsets[:-1][lengths > 0])
    is_usable = np.isfinite(largest) & (largest > 0)
    kept, lengths = np.repeat(is_usable, lengths), lengths * is_usable
    scaled = np.rint(numbers[kept] / np.repeat(largest, lengths) * np.iinfo(np.int16).max).astype(np.int16)
    return pa.ListArray.from_arrays(offsets_of(lengths).astype(np.int32), scaled, VECTORS, mask=pa.array(~is_usable))


def parse_vectors(texts: pa.Array) -> pa.Array:
    """From numbers parted by commas or spaces, with or without brackets."""
    parts = [pa.array([], VECTORS)]
    for at in slices_by_cost(to_numpy(pc.binary_length(texts), 0) + 1, 10 * _NUMBERS_AT_ONCE):
        spaced = pc.ascii_trim(pc.replace_substring(texts[at], ",", " "), "[]{}() \t\r\n")
        is_vector = matches(spaced, rf"^{_NUMBER}(?:\s+{_NUMBER})+$")
        lists = pc.ascii_split_whitespace(pc.if_else(pa.array(is_vector), spaced, None))
        parts.append(quantised(to_numpy(lists.flatten().cast(pa.float64())), to_numpy(pc.list_value_length(lists), 0)))
    return pa.concat_arrays(parts)


def vector_cosine(vectors: pa.Array, left: Array, right: Array) -> Array:
    """NaN where either is missing, or their lengths differ."""
    lengths, cosines = to_numpy(pc.list_value_length(vectors), 0), np.full(len(left), np.nan)
    for at, length in _by_length(np.where(lengths[left] == lengths[right], lengths[left], 0)):
        one, other = (_matrix(vectors, side[at], length) for side in (left, right))
        shared, mine, theirs = (np.einsum("ij,ij->i", a, b) for a, b in ((one, other), (one, one), (other, other)))
        cosines[at] = shared / np.sqrt(mine * theirs)
    return cosines.round(4)  # what 16 bits can vouch for


def signatures(vectors: pa.Array) -> Array:
    """On which side of each hyperplane a vector lies, packed in bytes. The share of unequal bits is the angle."""
    packed = np.zeros((len(vectors), SIGNATURE_BITS // 8), np.uint8)
    for at, length in _by_length(to_numpy(pc.list_value_length(vectors), 0)):
        packed[at] = np.packbits(_matrix(vectors, at, length) @ _hyperplanes(length) > 0, axis=1)
    return packed


def equal_bits(packed: Array, left: Array, right: Array) -> Array:
    words = packed.view(np.uint64)
    unequal = np.bitwise_count(words.take(left, axis=0) ^ words.take(right, axis=0))
    return SIGNATURE_BITS - np.einsum("ij->i", unequal.astype(np.int16))


@cache
def _hyperplanes(length: int) -> Array:
    """Nearly normal whole numbers, from our own hash: NumPy's generators may change between versions."""
    draws = combine(*spread(np.zeros(length, np.int64), np.full(length, SIGNATURE_BITS)))
    return draws.view(np.uint8).reshape(length, SIGNATURE_BITS, 8).sum(axis=2) - 8 * 255 / 2


def _by_length(lengths: Array) -> Iterator[tuple[Array, int]]:
    for length in np.unique(lengths[lengths > 0]).tolist():
        positions, at_once = np.flatnonzero(lengths == length), max(_NUMBERS_AT_ONCE // length, 1)
        yield from ((positions[start : start + at_once], length) for start in range(0, len(positions), at_once))


def _matrix(vectors: pa.Array, rows: Array, length: int) -> Array:
    return to_numpy(vectors.take(rows).flatten()).reshape(-1, length).astype(float)
