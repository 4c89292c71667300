"""Find the pairs worth scoring: copies, records that share a key or a block, and MinHash neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.blocks import Blocks, Inbox, Parcel
from dedupe_spark.config.models import Config
from dedupe_spark.kernels import buckets
from dedupe_spark.kernels.arrays import Array, combine, distinct, from_matrix, positions_in, to_numpy
from dedupe_spark.matching import features
from dedupe_spark.matching.search import (
    REACH,
    RUNGS,
    Search,
    bucket_sources,
    first_copies,
    shard_of,
    similar_pairs,
    sketch_records,
)

_RECORDS_PER_SHARD = 8_000_000


@dataclass(frozen=True)
class _Layout:
    """The first `groups * shards` blocks each pair up one group of bands for one shard of the buckets.

    A sketch travels once to each of them, so there are only as many groups as keep the cores busy.
    """

    groups: int
    shards: int


def find_candidates(records: Blocks, config: Config, frequencies: Any, search: Search, cores: int) -> Blocks:
    """Returns "pairs", with repeats, in the block of their lower number; and in the other end's block, "wanted"."""
    shards = min(-(-frequencies.value.records // _RECORDS_PER_SHARD), records.count) or 1
    layout = _Layout(max(1, min(records.count, cores, search.bands * shards) // shards), shards)
    bucketed = records.step(partial(_fill_buckets, config, frequencies, search, layout)).deliver()
    paired = bucketed.step(partial(_pair_up, search, layout)).deliver()
    return paired.step(partial(_keep_best, search)).deliver()


def _fill_buckets(config: Config, frequencies: Any, search: Search, layout: _Layout, inbox: Inbox) -> Iterator[Parcel]:
    records = inbox["records"]
    sketches, sizes = sketch_records(records, config, frequencies.value, search)
    identity = records.select(["number", "content", "lone_source"])
    sketched = sketches[:, 0] != 0
    rows = identity.append_column("sketch", from_matrix(sketches)).append_column("size", pa.array(sizes))
    for group in range(layout.groups):
        shards = (
            [shard_of(sketches, band, search, layout.shards) for band in range(group, search.bands, layout.groups)]
            if layout.shards > 1
            else [np.zeros(len(rows))]
        )
        for shard in range(layout.shards):
            wanted = sketched & np.any([of_band == shard for of_band in shards], axis=0)
            yield Parcel("sketches", rows.filter(wanted), group * layout.shards + shard)

    identity = identity.append_column("order", pa.array(buckets.likeness_order(sketches, 0)))
    for number, (rung, _, hashes) in enumerate(bucket_sources(records, config)):
        filled = hashes != features.NO_KEY
        in_bucket = combine(hashes[filled], number)
        yield from inbox.send(rung, identity.filter(filled).append_column("bucket", pa.array(in_bucket)), in_bucket)


def _pair_up(search: Search, layout: _Layout, inbox: Inbox) -> Iterator[Parcel]:
    if "identical" in inbox:
        numbers, content = (to_numpy(inbox["identical"][name]) for name in ("number", "content"))
        firsts = numbers[first_copies(content, numbers)]
        yield from _send_pairs(inbox, firsts[firsts != numbers], numbers[firsts != numbers], "identical")
    for rung, (window, whole_up_to) in REACH.items():
        if rung in inbox:
            rows = inbox[rung]
            rows = _without_copies(rows, combine(to_numpy(rows["content"]), to_numpy(rows["bucket"])))
            numbers, sources = to_numpy(rows["number"]), to_numpy(rows["lone_source"])
            for left, right in buckets.neighbours(
                to_numpy(rows["bucket"]), to_numpy(rows["order"]), numbers, window, whole_up_to
            ):
                allowed = (sources[left] != sources[right]) | (sources[left] == 0)
                yield from _send_pairs(inbox, numbers[left[allowed]], numbers[right[allowed]], rung)
    if "sketches" in inbox:
        rows = inbox["sketches"]
        rows = _without_copies(rows, to_numpy(rows["content"]))
        numbers = to_numpy(rows["number"])
        group, shard = divmod(inbox.block, layout.shards)
        bands = range(group, search.bands, layout.groups)
        record, partner, agreed = similar_pairs(rows, search, bands, shard, layout.shards)
        partners = pa.table({"record": numbers[record], "partner": numbers[partner], "agreed": agreed})
        yield from inbox.send("partners", partners, numbers[record])


def _without_copies(rows: pa.Table, content: Array) -> pa.Table:
    """In order of number, which is what breaks ties whatever the partitioning."""
    numbers = to_numpy(rows["number"])
    kept = np.flatnonzero(first_copies(content, numbers) == np.arange(len(numbers)))
    return rows.take(kept[np.argsort(numbers[kept])])


def _keep_best(search: Search, inbox: Inbox) -> Iterator[Parcel]:
    found = [inbox["found"]] if "found" in inbox else []
    if "partners" in inbox:
        records, partners, agreed = (to_numpy(column) for column in inbox["partners"].columns)
        numbers = distinct(np.concatenate((records, partners)))
        packed = buckets.pack_partners(positions_in(numbers, records), positions_in(numbers, partners), agreed)
        one, other, _ = buckets.unpack_partners(buckets.best_partners(packed, search.keep, search.share_of_best))
        found.append(_pair_table(numbers[one], numbers[other], "minhash"))
    pairs = pa.concat_tables(found)
    left, right = to_numpy(pairs["left"]), to_numpy(pairs["right"])
    yield from inbox.send("pairs", pairs, left)
    yield from inbox.send("wanted", pa.table({"number": right, "by_block": inbox.owner(left)}), right)


def _send_pairs(inbox: Inbox, one: Array, other: Array, rung: str) -> Iterator[Parcel]:
    pairs = _pair_table(one, other, rung)
    return inbox.send("found", pairs, to_numpy(pairs["left"]))


def _pair_table(one: Array, other: Array, rung: str) -> pa.Table:
    rungs = np.full(len(one), RUNGS.index(rung), np.int8)
    return pa.table({"left": np.minimum(one, other), "right": np.maximum(one, other), "rung": rungs})
