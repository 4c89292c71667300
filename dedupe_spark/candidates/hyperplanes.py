"""Candidates by hyperplane LSH: vectors at a small angle lie on the same side of most random hyperplanes.

Each band sorts a group by 32 bits of its signatures and pairs near neighbours. That is a bucket whose number of
bits grows with the group, so the pairs stay linear and no bucket overflows.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, combine, contiguous, distinct, from_matrix, to_numpy
from dedupe_spark.candidates import buckets
from dedupe_spark.features.scope import groups_of
from dedupe_spark.features.table import vector_name
from dedupe_spark.values import vectors

BANDS = vectors.SIGNATURE_BITS // 8  # one starts at each byte
_WINDOW = 4
_LEAST_EQUAL_BITS = round(vectors.SIGNATURE_BITS * 0.63)  # a cosine of 0.4


def signature_rows(records: pa.Table, field: str) -> pa.Table:
    embedded = contiguous(records[vector_name(field)])
    rows = records.select(["record_hash", "content", "unique_source"]).append_column(
        "group", pa.array(groups_of(records))
    )
    return rows.append_column("signature", from_matrix(vectors.signatures(embedded))).filter(embedded.is_valid())


def nearest_pairs(rows: pa.Table, bands: Iterable[int], keep: int) -> tuple[Array, Array, Array]:
    """Each record, its best partners from these bands, and how many bits they agree in."""
    signatures, content, sources = (
        as_matrix(rows["signature"]),
        to_numpy(rows["content"]),
        to_numpy(rows["unique_source"]),
    )
    groups = np.unique(to_numpy(rows["group"]), return_inverse=True)[1].astype(np.uint64)
    found = [np.zeros(0, np.int64)]
    for band in bands:
        order = _order(signatures, band)
        for left, right in buckets.neighbours(groups, order, combine(content, band), _WINDOW):
            agreed = vectors.equal_bits(signatures, left, right)
            kept = (agreed >= _LEAST_EQUAL_BITS) & ((sources[left] != sources[right]) | (sources[left] == 0))
            for one, other in ((left, right), (right, left)):
                found.append(buckets.pack_partners(one[kept], other[kept], agreed[kept]))
        if sum(map(len, found)) > 3 * keep * len(rows):
            found = [buckets.best_partners(np.concatenate(found), keep, 0)]
    return buckets.unpack_partners(buckets.best_partners(np.concatenate(found), keep, 0))


def nearest_to(probes: pa.Table, stored: pa.Table) -> tuple[Array, Array, Array]:
    """Rows of both `signature_rows` that are near each other in some band, and how many bits they agree in."""
    rows = pa.concat_tables((probes, stored))
    signatures, found = as_matrix(rows["signature"]), [np.zeros(0, np.int64)]
    groups = np.unique(to_numpy(rows["group"]), return_inverse=True)[1].astype(np.uint64)
    for band in range(BANDS):
        keys = groups << np.uint64(32) | _order(signatures, band)
        probe, row = buckets.neighbours_of(keys[: len(probes)], keys[len(probes) :], _WINDOW)
        is_near = vectors.equal_bits(signatures, probe, row + len(probes)) >= _LEAST_EQUAL_BITS
        found.append(probe[is_near] << 32 | row[is_near])
    probe, row = np.divmod(distinct(np.concatenate(found)), 1 << 32)
    return probe, row, vectors.equal_bits(signatures, probe, row + len(probes)).astype(np.int16)


def _order(signatures: Array, band: int) -> Array:
    return np.ascontiguousarray(signatures[:, (band + np.arange(4)) % BANDS]).view(">u4")[:, 0].astype(np.uint64)
