"""Find the pairs worth scoring: copies, records that share a key, block, fingerprint or group, and LSH neighbours."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import (
    Array,
    as_matrix,
    combine,
    distinct,
    from_matrix,
    mix,
    positions_in,
    run_starts,
    to_numpy,
)
from dedupe_spark.candidates import buckets, fingerprints, hyperplanes
from dedupe_spark.candidates.search import (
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
from dedupe_spark.config.models import Config
from dedupe_spark.features.table import NO_KEY
from dedupe_spark.spark.parcels import Inbox, Parcel, route
from dedupe_spark.spark.shards import Blocks

_MOST_SKETCHES_IN_A_BLOCK = 12_000_000
_SENT_AT_ONCE = 100_000
_CROWDED_BAND = 1000


@dataclass(frozen=True)
class _Layout:
    """A sketch travels once to each block that needs it, so the bands go to as few blocks as keep the cores busy.

    With many cores, or more sketches than a block can hold, every block takes its shard of each band's buckets.
    """

    groups: int  # of bands
    shards: int


def find_candidates(records: Blocks, config: Config, frequencies: Any, search: Search, cores: int) -> Blocks:
    """Returns "pairs", with repeats, in the block of their lower number; and in the other end's block, "wanted".

    "crowded" has the buckets that were too large for all their pairs to be made.
    """
    is_sharded = frequencies.value.records > _MOST_SKETCHES_IN_A_BLOCK or cores > search.bands
    layout = _Layout(min(records.count, cores, search.bands), records.count if is_sharded else 1)
    bucketed = records.step(partial(_fill_buckets, config, frequencies, search, layout)).deliver()
    paired = bucketed.step(partial(_pair_up, config, search, layout)).deliver()
    return paired.step(partial(_keep_best, search)).deliver()


def _send_sketches(rows: pa.Table, search: Search, layout: _Layout) -> Iterator[Parcel]:
    if layout.shards == 1:
        yield from (Parcel("sketches", rows, group) for group in range(layout.groups))
        return
    for start in range(0, len(rows), _SENT_AT_ONCE):
        sketches = as_matrix(rows["sketch"].slice(start, _SENT_AT_ONCE))
        shards = np.stack([shard_of(sketches, band, search, layout.shards) for band in range(search.bands)])
        copies = distinct((shards.astype(np.int64) << 32 | np.arange(start, start + len(sketches))).ravel())
        yield from route("sketches", rows.take(copies & 0xFFFFFFFF), copies >> 32)


def _fill_buckets(config: Config, frequencies: Any, search: Search, layout: _Layout, inbox: Inbox) -> Iterator[Parcel]:
    records = inbox["records"]
    sketches, traits = sketch_records(records, config, frequencies.value, search)
    identity = records.select(["number", "content", "lone_source"])
    sketched = sketches[:, 0] != 0
    rows = identity.append_column("sketch", from_matrix(sketches))
    for number, values in enumerate(traits):
        rows = rows.append_column(f"trait{number}", pa.array(values))
    yield from _send_sketches(rows.filter(sketched), search, layout)

    likeness = [buckets.likeness_order(sketches, 0)]
    for number, (rung, _, hashes) in enumerate(bucket_sources(records, config)):
        filled, orders = hashes != NO_KEY, likeness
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
            in_bucket, order, numbers = (to_numpy(rows[name]) for name in ("bucket", "order", "number"))
            found = buckets.neighbours(in_bucket, order, numbers, *reach)
            yield from _send_allowed(inbox, rows, found, rung)
            if rung not in ("exact", "normalised"):  # whose records join through their neighbours, so lose nothing
                yield _crowded(rung, in_bucket, reach[1])
    if "fingerprints" in inbox:
        rows = _one_copy_a_bucket(inbox["fingerprints"])
        yield from _send_allowed(inbox, rows, fingerprints.fingerprint_pairs(rows), "fingerprint")
    for field, share in product(config.candidates.nearest or (), range(layout.groups)):
        if (kind := f"signatures:{share}:{field}") in inbox:
            rows = _without_copies(inbox[kind], to_numpy(inbox[kind]["content"]))
            nearest = hyperplanes.nearest_pairs(rows, range(share, hyperplanes.BANDS, layout.groups), search.keep)
            yield from _send_partners(inbox, f"nearest:{field}", rows, *nearest)
    if "sketches" in inbox:
        rows = pa.concat_tables(inbox.tables.pop("sketches"))  # the largest table of the run: hold it only once
        rows = _without_copies(rows, to_numpy(rows["content"]))
        if layout.shards > 1 or inbox.block == 0:
            first_band = buckets.band_buckets(as_matrix(rows["sketch"]), 0, search.rows)
            yield _crowded(
                "minhash",
                first_band[inbox.owner(mix(first_band)) == inbox.block] if layout.shards > 1 else first_band,
                _CROWDED_BAND,
            )
        bands = range(search.bands) if layout.shards > 1 else range(inbox.block, search.bands, layout.groups)
        yield from _send_partners(
            inbox, "partners", rows, *similar_pairs(rows, search, bands, inbox.block, layout.shards)
        )


def _crowded(rung: str, in_bucket: Array, most: int) -> Parcel:
    sizes = np.diff(np.flatnonzero(run_starts(np.sort(in_bucket))), append=len(in_bucket))
    found = {"rung": [rung], "over": [most], "buckets": [int((sizes > most).sum())], "largest": [sizes.max(initial=0)]}
    return Parcel("crowded", pa.table(found).slice(0, int(sizes.max(initial=0) > most)))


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
    if "crowded" in inbox:
        yield Parcel("crowded", inbox["crowded"])
    found = [inbox["found"]] if "found" in inbox else []
    for kind in sorted(set(inbox.tables) - {"found", "crowded"}):
        rung, share_of_best = ("minhash", search.share_of_best) if kind == "partners" else ("hyperplane", 0)
        records, partners, agreed = (to_numpy(column) for column in inbox[kind].columns)
        numbers = distinct(np.concatenate((records, partners)))
        packed = buckets.pack_partners(positions_in(numbers, records), positions_in(numbers, partners), agreed)
        one, other, _ = buckets.unpack_partners(buckets.best_partners(packed, search.keep, share_of_best))
        found.append(_pair_table(numbers[one], numbers[other], rung))
    if not found:
        return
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
