"""Narrow a stored table to the records near some new ones, so that the usual search need cover only those."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, distinct, is_in, to_numpy
from dedupe_spark.candidates import hyperplanes
from dedupe_spark.candidates.kinds import LONE_WORDS, SKETCHES
from dedupe_spark.candidates.lookup import alike_sketches, best_of_each_probe, bucket_entries
from dedupe_spark.candidates.search import Search
from dedupe_spark.candidates.sources import without_copies
from dedupe_spark.candidates.stage import sketches_of
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.spark.kinds import HASH, RECORD, VARIES, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards

_BUCKETS = declare("buckets of probes", bucket=HASH)
_SIGNATURES = declare("signatures of probes", record_hash=RECORD, signature=VARIES)  # of each field
_ALIKE = declare("alike to probes", probe=RECORD, record_hash=RECORD, content=HASH, agreed=pa.int16())
_NEAR = declare("near records", record_hash=RECORD)


@dataclass(frozen=True)
class _Lookup:
    config: Config
    frequencies: Any  # shared
    search: Search

    @property
    def kept(self) -> int:
        """Twice what the search keeps, since a stored record may choose a probe that would not choose it."""
        return 2 * self.search.keep

    @property
    def ranked_kinds(self) -> list[Kind]:
        return [_ALIKE, *map(_ALIKE.of, self.config.candidates.nearest or ())]


def look_up(stored: Shards, probes: Shards, stale: Array, config: Config, frequencies: Any, search: Search) -> Array:
    """The hashes of the stored records that share a bucket or a lone word with a probe, or are among its most alike.

    `stored` has FEATURES, SKETCHES and LONE_WORDS, of which the `stale` records are passed over. `probes` has FEATURES.
    """
    lookup, probes = _Lookup(config, frequencies, search), probes.only(FEATURES)
    described = sketches_of(probes, config, frequencies, search) + probes.step(partial(_describe, lookup))
    wanted = described.collect(SKETCHES, LONE_WORDS, _BUCKETS, *map(_SIGNATURES.of, config.candidates.nearest or ()))
    step = partial(_search, lookup, stored.share(wanted), stored.share(stale))
    found = stored.only(FEATURES, SKETCHES, LONE_WORDS).step(step).deliver().step(partial(_choose, lookup))
    return distinct(found.collect(_NEAR).column(_NEAR, "record_hash"))


def _describe(lookup: _Lookup, inbox: Inbox) -> Iterator[Parcel]:
    records = inbox[FEATURES]
    for _, in_bucket in bucket_entries(records, lookup.config, lookup.frequencies.value):
        yield Parcel(_BUCKETS, pa.table({"bucket": distinct(in_bucket)}))
    for field in lookup.config.candidates.nearest or ():
        yield Parcel(_SIGNATURES.of(field), hyperplanes.signature_rows(records, field))


def _search(lookup: _Lookup, shared: Any, stale: Any, inbox: Inbox) -> Iterator[Parcel]:
    wanted: Inbox = shared.value

    def current(kind: Kind) -> pa.Table:
        return inbox.chunked(kind).filter(~is_in(inbox.column(kind, "record_hash"), stale.value)).combine_chunks()

    records, words, in_buckets = current(FEATURES), current(LONE_WORDS), wanted.column(_BUCKETS, "bucket")
    near = [to_numpy(words["record_hash"])[is_in(to_numpy(words["word"]), wanted.column(LONE_WORDS, "word"))]]
    for rows, in_bucket in bucket_entries(records, lookup.config, lookup.frequencies.value):
        near.append(to_numpy(records["record_hash"])[rows[is_in(in_bucket, in_buckets)]])
    yield Parcel(_NEAR, pa.table({"record_hash": distinct(np.concatenate(near))}), inbox.shard)
    if SKETCHES in wanted and SKETCHES in inbox:
        probes, stored = (_sketched(rows) for rows in (wanted[SKETCHES], current(SKETCHES)))
        yield from _send_alike(lookup, _ALIKE, probes, stored, alike_sketches(probes, stored, lookup.search), inbox)
    for field in lookup.config.candidates.nearest or ():
        if (kind := _SIGNATURES.of(field)) in wanted:
            stored = hyperplanes.signature_rows(records, field)
            rows = pa.concat_tables((wanted[kind], without_copies(stored, to_numpy(stored["content"]))))
            one, other, agreed = hyperplanes.nearest_pairs(rows, range(hyperplanes.BANDS), lookup.kept)
            is_across = (one < len(wanted[kind])) & (other >= len(wanted[kind]))
            pairs = one[is_across], other[is_across], agreed[is_across]
            yield from _send_alike(lookup, _ALIKE.of(field), rows, rows, pairs, inbox)


def _sketched(rows: pa.Table) -> pa.Table:
    rows = without_copies(rows, to_numpy(rows["content"]))
    return rows.filter(as_matrix(rows["sketch"])[:, 0] != 0)


def _send_alike(
    lookup: _Lookup, kind: Kind, probes: pa.Table, stored: pa.Table, pairs: tuple[Array, Array, Array], inbox: Inbox
) -> Iterator[Parcel]:
    probe, row, agreed = pairs
    found = stored.select(["record_hash", "content"]).take(row).append_column("agreed", pa.array(agreed))
    found = found.append_column("probe", probes["record_hash"].take(probe))
    best = best_of_each_probe(found, lookup.kept, lookup.search.share_of_best)
    return inbox.send(kind, best, to_numpy(best["probe"]))


def _choose(lookup: _Lookup, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(_NEAR, inbox[_NEAR])
    for kind in lookup.ranked_kinds:
        best = best_of_each_probe(inbox[kind], lookup.kept, lookup.search.share_of_best)
        yield Parcel(_NEAR, best.select(["record_hash"]))
