"""Look some records, the probes, up in a table that has been sketched. Every shard of the table gets every probe."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, distinct, is_in, positions_in, to_numpy
from dedupe_spark.candidates import hyperplanes
from dedupe_spark.candidates.kinds import LONE_WORDS, SKETCHES
from dedupe_spark.candidates.lookup import (
    Filed,
    alike_sketches,
    best_of_each_probe,
    filings,
    in_one_bucket,
    with_few_copies,
)
from dedupe_spark.candidates.lsh import sketch_records
from dedupe_spark.candidates.search import Search
from dedupe_spark.candidates.sources import RUNGS, Rung, reaches
from dedupe_spark.candidates.stage import as_candidates
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.spark.kinds import HASH, RECORD, VARIES, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.selections import resharded
from dedupe_spark.spark.shards import Shards

_PROBES = Kind("sketches of probes", SKETCHES.schema)
_BUCKETS = declare("buckets of probes", record_hash=RECORD, bucket=HASH)
_SIGNATURES = declare("signatures of probes", record_hash=RECORD, signature=VARIES)  # of each field
_ALIKE = declare("alike to probes", probe=RECORD, record_hash=RECORD, content=HASH, agreed=pa.int16())  # of each rung
_NEAR = declare("near records", record_hash=RECORD)
_PROBES_AT_ONCE = 20_000
_BUCKET_WINDOW = 20
_Pairs = tuple[Array, Array, Array]


@dataclass(frozen=True)
class Lookup:
    config: Config
    frequencies: Any  # shared; those of the table's sketches
    search: Search
    copies: int = 1  # how many of several identical records a probe may meet


def records_near(table: Shards, probes: Shards, stale: Array, lookup: Lookup) -> Array:
    """The hashes of the records that share any bucket or lone word with a probe, or are among its most alike.

    `table` has FEATURES, SKETCHES and LONE_WORDS, of which the `stale` records are passed over. `probes` has FEATURES.
    """
    searched = _with_probes(table, probes, lookup).step(partial(_search, lookup, table.share(stale), False))
    return distinct(searched.deliver().step(partial(_near, lookup)).collect(_NEAR).column(_NEAR, "record_hash"))


def candidates_of_probes(table: Shards, probes: Shards, lookup: Lookup) -> Shards:
    """Each probe's most alike by each rung, as CANDIDATES and WANTED. A probe's hash must be the lower of a pair.

    Both sets of shards must be as many.
    """
    searched = _with_probes(table, probes, lookup).step(
        partial(_search, lookup, table.share(np.zeros(0, np.int64)), True)
    )
    return searched.deliver().step(partial(_candidates, lookup)).keep().deliver()


def _with_probes(table: Shards, probes: Shards, lookup: Lookup) -> Shards:
    described = resharded(probes.only(FEATURES), partial(_describe, lookup), table.count)
    return table.only(FEATURES, SKETCHES, LONE_WORDS) + described


def _describe(lookup: Lookup, inbox: Inbox) -> Iterator[Parcel]:
    records, config, frequencies = inbox[FEATURES], lookup.config, lookup.frequencies.value
    sketches, words = sketch_records(records, config, frequencies, lookup.search)
    tables = [(_PROBES, sketches)]
    for _, filed in _filings(records, words, lookup):
        tables.append(
            (_BUCKETS, pa.table({"record_hash": records["record_hash"].take(filed.rows), "bucket": filed.buckets}))
        )
    tables += [
        (_SIGNATURES.of(field), hyperplanes.signature_rows(records, field)) for field in config.candidates.nearest or ()
    ]
    return (Parcel(kind, rows, shard) for kind, rows in tables for shard in range(inbox.shards))


def _filings(records: pa.Table, words: pa.Table, lookup: Lookup) -> Iterator[tuple[Rung, Filed]]:
    yield from filings(records, lookup.config, lookup.frequencies.value)
    yield Rung.BLOCK, Filed(positions_in(records["record_hash"], words["record_hash"]), to_numpy(words["word"]))


def _search(lookup: Lookup, stale: Any, pairs_buckets: bool, inbox: Inbox) -> Iterator[Parcel]:
    if FEATURES not in inbox or _PROBES not in inbox:
        return

    def current(kind: Kind) -> pa.Table:
        return inbox.chunked(kind).filter(~is_in(inbox.column(kind, "record_hash"), stale.value)).combine_chunks()

    def send(rung: Rung, probes: pa.Table, stored: pa.Table, pairs: _Pairs) -> Iterator[Parcel]:
        found = stored.select(["record_hash", "content"]).take(pairs[1]).append_column("agreed", pa.array(pairs[2]))
        best = _best(found.append_column("probe", probes["record_hash"].take(pairs[0])), rung, lookup)
        return inbox.send(_ALIKE.of(rung), best, to_numpy(best["probe"]))

    records, sketches, probes, wanted = current(FEATURES), current(SKETCHES), inbox[_PROBES], inbox[_BUCKETS]
    own, buckets = positions_in(probes["record_hash"], wanted["record_hash"]), to_numpy(wanted["bucket"])
    for rung, filed in _filings(records, current(LONE_WORDS), lookup):
        is_wanted = is_in(filed.buckets, buckets)
        if rung is Rung.GROUP:  # of which a large one gives no pairs
            _, groups, sizes = np.unique(filed.buckets, return_inverse=True, return_counts=True)
            is_wanted &= sizes[groups] <= reaches(lookup.config)[rung][1]
        hit = records["record_hash"].take(filed.rows[is_wanted])
        if not pairs_buckets:
            yield Parcel(_NEAR, pa.table({"record_hash": hit.unique()}), inbox.shard)
        elif len(hit):
            filed = Filed(positions_in(sketches["record_hash"], hit), filed.buckets[is_wanted])
            yield from send(
                rung, probes, sketches, in_one_bucket(Filed(own, buckets), probes, filed, sketches, _BUCKET_WINDOW)
            )
    stored, probes = _sketched(with_few_copies(sketches, lookup.copies)), _sketched(probes)
    for start in range(0, len(probes), _PROBES_AT_ONCE):
        some = probes.slice(start, _PROBES_AT_ONCE)
        yield from send(Rung.MINHASH, some, stored, alike_sketches(some, stored, lookup.search))
    for field in lookup.config.candidates.nearest or ():
        if (kind := _SIGNATURES.of(field)) in inbox:
            stored = hyperplanes.signature_rows(records, field)
            stored = with_few_copies(stored, lookup.copies)
            yield from send(Rung.HYPERPLANE, inbox[kind], stored, hyperplanes.nearest_to(inbox[kind], stored))


def _sketched(rows: pa.Table) -> pa.Table:
    return rows.filter(as_matrix(rows["sketch"])[:, 0] != 0)


def _best(found: pa.Table, rung: Rung, lookup: Lookup) -> pa.Table:
    share_of_best = lookup.search.share_of_best * (rung is Rung.MINHASH)
    return best_of_each_probe(found, lookup.search.keep, share_of_best, lookup.copies)


def _near(lookup: Lookup, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(_NEAR, inbox[_NEAR])
    yield from (Parcel(_NEAR, _best(inbox[_ALIKE.of(rung)], rung, lookup).select(["record_hash"])) for rung in RUNGS)


def _candidates(lookup: Lookup, inbox: Inbox) -> Iterator[Parcel]:
    for position, rung in enumerate(RUNGS):
        best = _best(inbox[_ALIKE.of(rung)], rung, lookup)
        pairs = {"left": best["probe"], "right": best["record_hash"], "rung": np.full(len(best), position, np.int8)}
        yield from as_candidates(pa.table(pairs), inbox.shards)
