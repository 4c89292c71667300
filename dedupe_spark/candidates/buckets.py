"""From (bucket, record) rows to pairs. Every candidate source ends here."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from dedupe_spark.arrays import Array, combine, distinct, is_in, mix, order_by, rank_in_run, run_starts, spread
from dedupe_spark.compiled import kernel

_ORDER_COLUMNS = 4
_SKETCHES_AT_ONCE = 4096  # few enough to stay in the processor's cache


def band_places(band: int, rows: int, hashes: int) -> list[int]:
    """Where a band's hashes stand in a sketch. Once they are used up, bands take them in new groupings."""
    turn, start = divmod(band * rows, hashes)
    return [(start + turn % 2 + row * (1 + turn - turn % 2)) % hashes for row in range(rows)]


def band_buckets(sketches: Array, band: int, rows: int) -> Array:
    """Each record's bucket in one band, in 32 bits."""
    buckets = np.zeros(len(sketches), np.uint64)
    for row, place in enumerate(band_places(band, rows, sketches.shape[1])):
        buckets = (buckets << np.uint64(16) if row < 2 else mix(buckets) >> np.uint64(32)) ^ sketches[:, place]
    return buckets


def _exact_buckets(hashes: Array) -> Array:
    """The same from a band's own hashes, but no two fall together: a slice then gives what the whole band would."""
    if hashes.shape[1] <= 2:
        return band_buckets(hashes, 0, hashes.shape[1])
    whole = reduce(combine, hashes.T, np.zeros(len(hashes), np.uint64))
    return np.unique(whole, return_inverse=True)[1].astype(np.uint64)


def likeness_order(sketches: Array, first_column: int) -> Array:
    """32 bits of further hashes, by which alike records sort next to each other."""
    columns = sketches.take(_order_columns(sketches, first_column), axis=1)
    return (columns >> 8).astype(np.uint8).view(">u4").ravel().astype(np.uint64)


def _order_columns(sketches: Array, first_column: int) -> Array:
    return (first_column + np.arange(_ORDER_COLUMNS)) % sketches.shape[1]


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


def neighbours_of(probes: Array, keys: Array, window: int) -> tuple[Array, Array]:
    """Positions of a probe and of a key, for the `window` keys on either side of it in its bucket.

    Each has its bucket in the high 32 bits, and its order in the low.
    """
    by_probe, by_key = np.argsort(probes), np.argsort(keys, kind="stable")  # sorted probes are found much faster
    probes, keys, low = probes[by_probe], keys[by_key], np.uint64(0xFFFFFFFF)
    places = np.searchsorted(keys, probes)
    starts = np.maximum(np.searchsorted(keys, probes & ~low), places - window)
    ends = np.minimum(np.searchsorted(keys, probes | low, "right"), places + window)
    owners, at = spread(starts, ends - starts)
    return by_probe[owners], by_key[at]


def near_in_bands(
    probes: Array, sketches: Array, depths: tuple[Array, Array], rows: int, window: int
) -> Iterator[Array]:
    """For each band that has a probe, the sketches that could be among its `band_neighbours`, however ties are broken.

    `depths` says in how many bands each probe is filed, and each sketch.
    """
    low = np.uint64(0xFFFFFFFF)
    held, by_column = np.arange(len(sketches)), np.asfortranarray(sketches)  # a band reads a few columns of every row
    for band in range(int(np.ceil(depths[0].max(initial=0)))):
        some, following = probes[depths[0] > band], (band + 1) * rows
        if 2 * (is_filed := depths[1][held] > band).sum() < len(held):  # as in the later bands
            held, is_filed = held[is_filed], is_filed[is_filed]
            by_column = np.asfortranarray(sketches[held])
        wanted, filed = (band_buckets(each, band, rows) for each in (some, by_column))
        at = np.flatnonzero(is_filed & is_in(filed, wanted))
        further = np.stack([by_column[:, place].take(at) for place in _order_columns(sketches, following)], axis=1)
        keys = filed[at] << np.uint64(32) | likeness_order(further, 0)
        own = np.sort(wanted << np.uint64(32) | likeness_order(some, following))
        if len(ordered := np.sort(keys)):
            lowest = ordered.take(np.searchsorted(ordered, own) - window, mode="clip")
            highest = ordered.take(np.searchsorted(ordered, own, "right") + window - 1, mode="clip")
            starts, ends = np.maximum(lowest, own & ~low), np.minimum(highest, own | low)
            last = np.searchsorted(starts, keys, "right") - 1
            at = at[(last >= 0) & (keys <= ends[last])]
        yield held[at]


def band_neighbours(
    sketches: Array, filed: Array, band: int, rows: int, tiebreak: Array, window: int
) -> Iterator[tuple[Array, Array, Array]]:
    """As `neighbours` among the sketches that are `filed` in one band, with the places in which each pair agrees.

    The sketches may fill much of a worker's memory, so they are never copied whole.
    """
    read = [*band_places(band, rows, sketches.shape[1]), *_order_columns(sketches, (band + 1) * rows)]
    is_most = 4 * len(filed) > len(sketches)  # then a pass over all is quicker than picking
    hashes = sketches.take(read, axis=1).take(filed, axis=0) if is_most else sketches[filed[:, None], read]
    positions, in_band = _sorted_by(_exact_buckets(hashes[:, :rows]), likeness_order(hashes, rows), tiebreak)
    starts = run_starts(in_band)
    has_company = ~(starts & np.append(starts[1:], True))
    positions, in_band = positions[has_company], in_band[has_company]
    agreed = np.full((window, len(positions)), -1, np.int16)
    for start in range(0, len(positions), _SKETCHES_AT_ONCE):
        at = slice(start, start + _SKETCHES_AT_ONCE + window)
        _count_agreements(in_band[at], sketches.take(filed[positions[at]], axis=0), start, agreed=agreed)
    for step in range(1, window + 1):
        found = np.flatnonzero(agreed[step - 1] >= 0)
        yield positions[found], positions[found + step], agreed[step - 1, found]


@kernel(compiled_from=3000)
def _count_agreements(in_band: Array, sketches: Array, start: int, agreed: Array) -> None:
    """Of each sketch with the next few of its bucket."""
    for at in range(len(in_band)):
        for later in range(at + 1, min(at + 1 + len(agreed), len(in_band))):
            if in_band[later] == in_band[at]:
                count = 0
                for place in range(sketches.shape[1]):
                    count += sketches[at, place] == sketches[later, place]
                agreed[later - at - 1, start + at] = count


def _sorted_by(buckets: Array, order: Array, tiebreak: Array) -> tuple[Array, Array]:
    """The positions and their buckets. Two plain sorts, with the position in the key, beat one argsort."""
    places, mask = np.arange(len(buckets), dtype=np.uint64), (1 << 26) - 1
    # Above 26 bits of position: the order's low 26 bits and 12 of the tiebreak; then the bucket and the order's top 6.
    minor = np.sort(order << 38 | tiebreak >> 52 << 26 | places).view(np.int64) & mask
    major = np.sort((buckets << 32 | order >> 26 << 26).take(minor) | places)
    return minor.take(major.view(np.int64) & mask), major >> 32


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
