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
from dedupe_spark.candidates.kinds import CANDIDATES, CROWDED, IDENTITY, LONE_WORDS, SKETCHES
from dedupe_spark.candidates.lsh import (
    confirming_fields,
    confirming_orders,
    confirming_sketches,
    similar_pairs,
    sketch_records,
    slice_of,
)
from dedupe_spark.candidates.search import Search
from dedupe_spark.candidates.sources import RUNGS, Rung, first_copies, reaches, sources_of
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.features.table import NO_KEY
from dedupe_spark.spark.kinds import HASH, RECORD, VARIES, WANTED, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel, owner_of, route
from dedupe_spark.spark.shards import Shards

_MOST_SKETCHES_IN_A_SHARD = 12_000_000  # with the usual `worker_memory`
_SHARDS_TO_A_GROUP, _MOST_BAND_GROUPS = 4, 4
_SENT_AT_ONCE = 100_000
_CROWDED_BAND = 1000
_LEAST_TEXT_AGREEMENT, _SHARE_OF_BEST_TEXT = 6, 0.5  # the first of 32 hashes


_BUCKETS = declare("buckets", **IDENTITY, order=HASH, bucket=HASH)  # of each rung
_TEXT_BUCKETS = declare("text buckets", **IDENTITY, order=HASH, bucket=HASH, sketch=VARIES)  # that a text must confirm
_SKETCHES = Kind("sketches for bands", SKETCHES.schema)
_FINGERPRINTS = declare("fingerprints", **IDENTITY, bucket=HASH, order=HASH)
_SIGNATURES = declare("signatures", **IDENTITY, group=HASH, signature=VARIES)  # of each share of the bands, and field
_PARTNERS = declare("minhash partners", record=RECORD, partner=RECORD, agreed=pa.int16())
_ALIKE_TEXTS = Kind("alike texts", _PARTNERS.schema)
_NEAREST = Kind("nearest vectors", _PARTNERS.schema)  # of each field
_FOUND = Kind("found pairs", CANDIDATES.schema)


@dataclass(frozen=True)
class _Layout:
    """Which shards work on which bands.

    A sketch travels once to each shard that needs it, so the bands go to a few shards. With more sketches than a
    worker can hold, or more `partitions` than bands, every shard takes its slice of each band's buckets.
    """

    groups: int  # of bands
    slices: int  # of each band's buckets


def sketches_of(records: Shards, config: Config, frequencies: Any, search: Search) -> Shards:
    """The SKETCHES and LONE_WORDS of FEATURES."""
    return records.step(partial(_sketch, config, frequencies, search))


def find_candidates(records: Shards, config: Config, frequencies: Any, search: Search) -> Shards:
    """Pair up FEATURES into CANDIDATES, and ask in WANTED for the other end of each. Also gives CROWDED.

    `records` may bring their SKETCHES.
    """
    layout = _layout_of(frequencies.value.records, records.count, config, search)
    bucketed = records.step(partial(_fill_buckets, config, frequencies, search, layout)).deliver()
    paired = bucketed.step(partial(_pair_up, config, search, layout)).deliver()
    return paired.step(partial(_keep_best, config, search)).keep().deliver()


def as_candidates(pairs: pa.Table, shards: int) -> Iterator[Parcel]:
    """CANDIDATES and WANTED, addressed among that many shards."""
    left, right = (owner_of(to_numpy(pairs[side]), shards) for side in ("left", "right"))
    yield from route(CANDIDATES, pairs.select(CANDIDATES.schema.names), left)
    yield from route(WANTED, pa.table({"record_hash": pairs["right"], "by_shard": left}), right)


def _layout_of(records: int, shards: int, config: Config, search: Search) -> _Layout:
    is_sliced = records > _MOST_SKETCHES_IN_A_SHARD * config.room or (config.partitions or 0) > search.bands
    groups = config.partitions or min(max(shards // _SHARDS_TO_A_GROUP, 2), _MOST_BAND_GROUPS)
    return _Layout(min(groups, shards, search.bands), shards if is_sliced else 1)


def _send_sketches(rows: pa.Table, search: Search, layout: _Layout) -> Iterator[Parcel]:
    if layout.slices == 1:
        yield from (Parcel(_SKETCHES, rows, group) for group in range(layout.groups))
        return
    for start in range(0, len(rows), _SENT_AT_ONCE):
        sketches = as_matrix(rows["sketch"].slice(start, _SENT_AT_ONCE))
        slices = np.stack([slice_of(sketches, band, search, layout.slices) for band in range(search.bands)])
        copies = distinct((slices.astype(np.int64) << 32 | np.arange(start, start + len(sketches))).ravel())
        yield from route(_SKETCHES, rows.take(copies & 0xFFFFFFFF), copies >> 32)


def _sketch(config: Config, frequencies: Any, search: Search, inbox: Inbox) -> Iterator[Parcel]:
    return map(Parcel, (SKETCHES, LONE_WORDS), sketch_records(inbox[FEATURES], config, frequencies.value, search))


def _fill_buckets(config: Config, frequencies: Any, search: Search, layout: _Layout, inbox: Inbox) -> Iterator[Parcel]:
    records = inbox[FEATURES]
    rows = inbox[SKETCHES] if SKETCHES in inbox else sketch_records(records, config, frequencies.value, search)[0]
    identity, sketches = records.select(list(IDENTITY)), as_matrix(rows["sketch"])
    yield from _send_sketches(rows.filter(sketches[:, 0] != 0), search, layout)

    likeness = [buckets.likeness_order(sketches, 0)]
    for position, source in enumerate(each for each in sources_of(config) if each.gives_one_bucket):
        hashes = source.buckets(records)
        filled, orders, kind, carried = hashes != NO_KEY, likeness, _BUCKETS.of(source.rung), identity
        if source.key and source.key.confirm:
            orders = confirming_orders(texts := confirming_sketches(records, source.key, config, frequencies.value))
            if {config.fields[name].type for name in confirming_fields(source.key, config)} == {"text"}:
                kind, carried = _TEXT_BUCKETS, identity.append_column("sketch", from_matrix(texts))
        for turn, order in enumerate(orders):
            in_bucket = combine(hashes[filled], turn << 32 | position)
            rows = carried.append_column("order", pa.array(order)).filter(filled)
            yield from inbox.send(kind, rows.append_column("bucket", pa.array(in_bucket)), in_bucket)

    if wanted_print := config.candidates.fingerprint:
        owners, rows = fingerprints.fingerprint_rows(records, wanted_print, config, frequencies.value)
        for name in identity.column_names:
            rows = rows.append_column(name, identity[name].take(owners))
        yield from inbox.send(_FINGERPRINTS, rows, to_numpy(rows["bucket"]))
    for field in config.candidates.nearest or ():
        # Each group's bands are shared among a few shards, so that one huge group does not fall to one core.
        rows = hyperplanes.signature_rows(records, field)
        for share in range(layout.groups):
            yield from inbox.send(_SIGNATURES.of(share, field), rows, to_numpy(rows["group"]) // 2 + share)


def _pair_up(config: Config, search: Search, layout: _Layout, inbox: Inbox) -> Iterator[Parcel]:
    if (copies := _BUCKETS.of(Rung.IDENTICAL)) in inbox:
        record_hashes, content = (inbox.column(copies, name) for name in ("record_hash", "content"))
        firsts = record_hashes[first_copies(content, record_hashes)]
        yield from _send_pairs(
            inbox, firsts[firsts != record_hashes], record_hashes[firsts != record_hashes], Rung.IDENTICAL
        )
    for rung, reach in reaches(config).items():
        if (kind := _BUCKETS.of(rung)) in inbox:
            rows = _one_copy_a_bucket(inbox[kind])
            in_bucket, order, record_hashes = (to_numpy(rows[name]) for name in ("bucket", "order", "record_hash"))
            found = buckets.neighbours(in_bucket, order, record_hashes, *reach)
            yield from _send_allowed(inbox, rows, found, rung)
            if rung not in (Rung.EXACT, Rung.NORMALISED):  # whose records join through their neighbours
                yield _crowded(rung, in_bucket, reach[1])
    if _TEXT_BUCKETS in inbox:
        yield from _pair_texts(inbox, *reaches(config)[Rung.CONFIRMED])
    if _FINGERPRINTS in inbox:
        rows = _one_copy_a_bucket(inbox[_FINGERPRINTS])
        yield from _send_allowed(inbox, rows, fingerprints.fingerprint_pairs(rows), Rung.FINGERPRINT)
    for field, share in product(config.candidates.nearest or (), range(layout.groups)):
        if (kind := _SIGNATURES.of(share, field)) in inbox:
            rows = _without_copies(inbox[kind], to_numpy(inbox[kind]["content"]))
            nearest = hyperplanes.nearest_pairs(rows, range(share, hyperplanes.BANDS, layout.groups), search.keep)
            yield from _send_partners(inbox, _NEAREST.of(field), rows, *nearest)
    if _SKETCHES in inbox:
        rows = pa.concat_tables(inbox.tables.pop(_SKETCHES.name))  # the run's largest table: hold it only once
        rows = _without_copies(rows, to_numpy(rows["content"]))
        if layout.slices > 1 or inbox.shard == 0:
            first_band = buckets.band_buckets(as_matrix(rows["sketch"]), 0, search.rows)
            yield _crowded(
                Rung.MINHASH,
                first_band[inbox.owner(mix(first_band)) == inbox.shard] if layout.slices > 1 else first_band,
                _CROWDED_BAND,
            )
        bands = range(search.bands) if layout.slices > 1 else range(inbox.shard, search.bands, layout.groups)
        yield from _send_partners(
            inbox, _PARTNERS, rows, *similar_pairs(rows, search, bands, inbox.shard, layout.slices)
        )


def _pair_texts(inbox: Inbox, window: int, whole_up_to: int) -> Iterator[Parcel]:
    """Long texts are dear to compare, so in a large bucket only those with alike sketches go on."""
    rows = _one_copy_a_bucket(inbox[_TEXT_BUCKETS])
    in_bucket, order, record_hashes = (to_numpy(rows[name]) for name in ("bucket", "order", "record_hash"))
    _, numbers, sizes = np.unique(in_bucket, return_inverse=True, return_counts=True)
    sketches = as_matrix(rows["sketch"])
    for pairs in buckets.neighbours(in_bucket, order, record_hashes, window, whole_up_to):
        is_small = sizes[numbers[pairs[0]]] <= whole_up_to
        yield from _send_allowed(inbox, rows, [pairs[:, is_small]], Rung.CONFIRMED)
        left, right = _allowed(rows, pairs[:, ~is_small])
        agreed = (sketches[left] == sketches[right]).sum(axis=1, dtype=np.int16)
        left, right, agreed = (each[agreed >= _LEAST_TEXT_AGREEMENT] for each in (left, right, agreed))
        yield from _send_partners(
            inbox, _ALIKE_TEXTS, rows, np.append(left, right), np.append(right, left), np.tile(agreed, 2)
        )
    yield _crowded(Rung.CONFIRMED, in_bucket, whole_up_to)


def _crowded(rung: Rung, in_bucket: Array, most: int) -> Parcel:
    sizes = np.diff(np.flatnonzero(run_starts(np.sort(in_bucket))), append=len(in_bucket))
    found = {"rung": [rung], "over": [most], "buckets": [int((sizes > most).sum())], "largest": [sizes.max(initial=0)]}
    return Parcel(CROWDED, pa.table(found).slice(0, int(sizes.max(initial=0) > most)))


def _send_allowed(inbox: Inbox, rows: pa.Table, found: Iterable[Array], rung: Rung) -> Iterator[Parcel]:
    left, right = to_numpy(rows["record_hash"])[_allowed(rows, np.hstack([np.zeros((2, 0), np.int64), *found]))]
    return _send_pairs(inbox, left, right, rung)


def _allowed(rows: pa.Table, pairs: Array) -> Array:
    one, other = to_numpy(rows["unique_source"])[pairs]
    return pairs[:, (one != other) | (one == 0)]


def _send_partners(
    inbox: Inbox, kind: Kind, rows: pa.Table, record: Array, partner: Array, agreed: Array
) -> Iterator[Parcel]:
    record_hashes = to_numpy(rows["record_hash"])
    partners = pa.table({"record": record_hashes[record], "partner": record_hashes[partner], "agreed": agreed})
    return inbox.send(kind, partners, record_hashes[record])


def _one_copy_a_bucket(rows: pa.Table) -> pa.Table:
    return _without_copies(rows, combine(to_numpy(rows["content"]), to_numpy(rows["bucket"])))


def _without_copies(rows: pa.Table, content: Array) -> pa.Table:
    """The first of each set of copies, in order of hash, which is what breaks ties whatever the partitioning."""
    record_hashes = to_numpy(rows["record_hash"])
    kept = np.flatnonzero(first_copies(content, record_hashes) == np.arange(len(record_hashes)))
    return rows.take(kept[np.argsort(record_hashes[kept])])


def _keep_best(config: Config, search: Search, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(CROWDED, inbox[CROWDED])
    found = [inbox[_FOUND], _best_pairs(inbox[_PARTNERS], Rung.MINHASH, search.keep, search.share_of_best)]
    found.append(_best_pairs(inbox[_ALIKE_TEXTS], Rung.CONFIRMED, search.keep, _SHARE_OF_BEST_TEXT))
    for field in config.candidates.nearest or ():
        found.append(_best_pairs(inbox[_NEAREST.of(field)], Rung.HYPERPLANE, search.keep, 0))
    yield from as_candidates(pa.concat_tables(found), inbox.shards)


def _best_pairs(rows: pa.Table, rung: Rung, keep: int, share_of_best: float) -> pa.Table:
    records, partners, agreed = (to_numpy(column) for column in rows.columns)
    record_hashes = distinct(np.concatenate((records, partners)))
    packed = buckets.pack_partners(positions_in(record_hashes, records), positions_in(record_hashes, partners), agreed)
    one, other, _ = buckets.unpack_partners(buckets.best_partners(packed, keep, share_of_best))
    return _pair_table(record_hashes[one], record_hashes[other], rung)


def _send_pairs(inbox: Inbox, one: Array, other: Array, rung: Rung) -> Iterator[Parcel]:
    pairs = _pair_table(one, other, rung)
    return inbox.send(_FOUND, pairs, to_numpy(pairs["left"]))


def _pair_table(one: Array, other: Array, rung: Rung) -> pa.Table:
    rungs = np.full(len(one), RUNGS.index(rung), np.int8)
    return pa.table({"left": np.minimum(one, other), "right": np.maximum(one, other), "rung": rungs})
