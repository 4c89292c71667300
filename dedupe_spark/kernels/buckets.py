"""From (bucket, record) rows to pairs. Every candidate source ends here."""

from collections.abc import Iterator

import numpy as np

from dedupe_spark.kernels.arrays import Array, distinct, mix, order_by, rank_in_run, run_starts

_ORDER_COLUMNS = 4


def band_buckets(sketches: Array, band: int, rows: int) -> Array:
    """Each record's bucket in one band, in 32 bits."""
    buckets = np.zeros(len(sketches), np.uint64)
    for row in range(rows):
        buckets = (buckets << np.uint64(16) if row < 2 else mix(buckets) >> np.uint64(32)) ^ sketches[
            :, band * rows + row
        ]
    return buckets


def likeness_order(sketches: Array, first_column: int) -> Array:
    """32 bits of further hashes, by which alike records sort next to each other."""
    columns = sketches[:, (first_column + np.arange(_ORDER_COLUMNS)) % sketches.shape[1]]
    order = np.zeros(len(sketches), np.uint64)
    for column in columns.T:
        order = order << np.uint64(32 // _ORDER_COLUMNS) | column >> (16 - 32 // _ORDER_COLUMNS)
    return order


def neighbours(buckets: Array, order: Array, tiebreak: Array, window: int, whole_up_to: int = 0) -> Iterator[Array]:
    """Pairs of positions, as two rows: each record with the next `window` of its bucket, in `order`.

    So a large bucket costs pairs in proportion to its size, and none of its records is dropped.
    A bucket of at most `whole_up_to` records gives all its pairs.
    """
    if buckets.max(initial=0) < 1 << 32:
        positions = order_by(buckets << np.uint64(32) | order, tiebreak)
    else:
        positions = np.lexsort((tiebreak, order, buckets))
    starts = run_starts(buckets[positions])
    bucket_numbers = np.cumsum(starts) - 1
    sizes = np.bincount(bucket_numbers)[bucket_numbers]
    reach = np.minimum(sizes - 1 - rank_in_run(starts), np.where(sizes <= whole_up_to, sizes, window))
    at = np.arange(len(positions))
    for step in range(1, reach.max(initial=0) + 1):
        at = at[reach[at] >= step]
        yield np.stack((positions[at], positions[at + step]))


def agreement(sketches: Array, left: Array, right: Array) -> Array:
    """In how many places two sketches are equal. Their width must be a multiple of eight."""
    agreed = np.empty(len(left), np.int16)
    for start in range(0, len(left), chunk := 8192):  # small enough to stay in the processor's cache
        at = slice(start, start + chunk)
        words = np.bitwise_count((sketches.take(left[at], axis=0) == sketches.take(right[at], axis=0)).view(np.uint64))
        agreed[at] = np.einsum("ij->i", words.astype(np.int16))
    return agreed


def pack_partners(records: Array, partners: Array, agreed: Array) -> Array:
    """One integer that sorts by record, then best partner first. Positions must be below 2^26."""
    return records.astype(np.int64) << 36 | (1023 - agreed.astype(np.int64)) << 26 | partners


def unpack_partners(packed: Array) -> tuple[Array, Array, Array]:
    return packed >> 36, packed & (1 << 26) - 1, (1023 - (packed >> 26 & 1023)).astype(np.int16)


def best_partners(packed: Array, most: int, share_of_best: float) -> Array:
    """Each record's `most` best partners, none far behind its very best. Ties go to the lower position."""
    packed = distinct(packed)
    records, _, agreed = unpack_partners(packed)
    ranks = rank_in_run(run_starts(records))
    return packed[(ranks < most) & (agreed >= share_of_best * agreed[np.arange(len(packed)) - ranks])]
