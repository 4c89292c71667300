"""Find the pairs worth scoring: copies, records that share a key, block, fingerprint or group, and LSH neighbours."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.blocks import Blocks, Inbox, Parcel
from dedupe_spark.config.models import Config
from dedupe_spark.kernels import buckets
from dedupe_spark.kernels.arrays import Array, combine, distinct, from_matrix, positions_in, to_numpy
from dedupe_spark.matching import features, fingerprints, hyperplanes
from dedupe_spark.matching.search import (
    RUNGS,
    Search,
    bucket_sources,
    confirming_orders,
    first_copies,
    reaches,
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
    paired = bucketed.step(partial(_pair_up, config, search, layout)).deliver()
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

    likeness = [buckets.likeness_order(sketches, 0)]
    for number, (rung, _, hashes) in enumerate(bucket_sources(records, config)):
        filled, orders = hashes != features.NO_KEY, likeness
        if rung == "confirmed":
            orders = confirming_orders(records, (config.keys or ())[number - 1], config, frequencies.value)
        for turn, order in enumerate(orders):
            in_bucket = combine(hashes[filled], turn << 32 | number)
            rows = identity.append_column("order", pa.array(order)).filter(filled)
            yield from inbox.send(rung, rows.append_column("bucket", pa.array(in_bucket)), in_bucket)

    if wanted_print := config.candidates.fingerprint:
        owners, rows = fingerprints.fingerprint_rows(records, wanted_print, frequencies.value)
        for name in identity.column_names:
            rows = rows.append_column(name, identity[name].take(owners))
        yield from inbox.send("fingerprints", rows, to_numpy(rows["bucket"]))
    for field in config.candidates.nearest or ():
        # Each group's bands are shared among a few blocks, so that one huge group does not fall to one core.
        rows = hyperplanes.signature_rows(records, field)
        for share in range(layout.groups):
            yield from inbox.send(f"signatures:{share}:{field}", rows, to_numpy(rows["group"]) // 2 + share)


def _pair_up(config: Config, search: Search, layout: _Layout, inbox: Inbox) -> Iterator[Parcel]:
    if "identical" in inbox:
        numbers, content = (to_numpy(inbox["identical"][name]) for name in ("number", "content"))
        firsts = numbers[first_copies(content, numbers)]
        yield from _send_pairs(inbox, firsts[firsts != numbers], numbers[firsts != numbers], "identical")
    for rung, reach in reaches(config).items():
        if rung in inbox:
            rows = _one_copy_a_bucket(inbox[rung])
            found = buckets.neighbours(*(to_numpy(rows[name]) for name in ("bucket", "order", "number")), *reach)
            yield from _send_allowed(inbox, rows, found, rung)
    if "fingerprints" in inbox:
        rows = _one_copy_a_bucket(inbox["fingerprints"])
        yield from _send_allowed(inbox, rows, fingerprints.fingerprint_pairs(rows), "fingerprint")
    for field, share in product(config.candidates.nearest or (), range(layout.groups)):
        if (kind := f"signatures:{share}:{field}") in inbox:
            rows = _without_copies(inbox[kind], to_numpy(inbox[kind]["content"]))
            nearest = hyperplanes.nearest_pairs(rows, range(share, hyperplanes.BANDS, layout.groups), search.keep)
            yield from _send_partners(inbox, f"nearest:{field}", rows, *nearest)
    if "sketches" in inbox:
        rows = inbox["sketches"]
        rows = _without_copies(rows, to_numpy(rows["content"]))
        group, shard = divmod(inbox.block, layout.shards)
        similar = similar_pairs(rows, search, range(group, search.bands, layout.groups), shard, layout.shards)
        yield from _send_partners(inbox, "partners", rows, *similar)


def _send_allowed(inbox: Inbox, rows: pa.Table, found: Iterable[Array], rung: str) -> Iterator[Parcel]:
    numbers, sources = to_numpy(rows["number"]), to_numpy(rows["lone_source"])
    left, right = np.hstack([np.zeros((2, 0), np.int64), *found])
    allowed = (sources[left] != sources[right]) | (sources[left] == 0)
    return _send_pairs(inbox, numbers[left[allowed]], numbers[right[allowed]], rung)


def _send_partners(
    inbox: Inbox, kind: str, rows: pa.Table, record: Array, partner: Array, agreed: Array
) -> Iterator[Parcel]:
    numbers = to_numpy(rows["number"])
    partners = pa.table({"record": numbers[record], "partner": numbers[partner], "agreed": agreed})
    return inbox.send(kind, partners, numbers[record])


def _one_copy_a_bucket(rows: pa.Table) -> pa.Table:
    return _without_copies(rows, combine(to_numpy(rows["content"]), to_numpy(rows["bucket"])))


def _without_copies(rows: pa.Table, content: Array) -> pa.Table:
    """In order of number, which is what breaks ties whatever the partitioning."""
    numbers = to_numpy(rows["number"])
    kept = np.flatnonzero(first_copies(content, numbers) == np.arange(len(numbers)))
    return rows.take(kept[np.argsort(numbers[kept])])


def _keep_best(search: Search, inbox: Inbox) -> Iterator[Parcel]:
    found = [inbox["found"]] if "found" in inbox else []
    for kind in sorted(set(inbox.tables) - {"found"}):
        rung, share_of_best = ("minhash", search.share_of_best) if kind == "partners" else ("hyperplane", 0)
        records, partners, agreed = (to_numpy(column) for column in inbox[kind].columns)
        numbers = distinct(np.concatenate((records, partners)))
        packed = buckets.pack_partners(positions_in(numbers, records), positions_in(numbers, partners), agreed)
        one, other, _ = buckets.unpack_partners(buckets.best_partners(packed, search.keep, share_of_best))
        found.append(_pair_table(numbers[one], numbers[other], rung))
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
