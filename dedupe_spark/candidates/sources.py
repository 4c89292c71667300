"""The sources of candidate pairs that a config asks for, and how far each reaches into a large bucket."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, order_by, run_starts, to_numpy
from dedupe_spark.arrow_types import HASH, RECORD
from dedupe_spark.config.models import BlockPart, Config, Key
from dedupe_spark.features.scope import groups_of
from dedupe_spark.features.table import block_buckets, key_name, value_name, vector_name, watched_keys

IDENTITY = {"record_hash": RECORD, "content": HASH, "unique_source": HASH}
CANDIDATES = pa.schema({"left": RECORD, "right": RECORD, "rung": pa.int8()})  # `left` is the lower; a place in RUNGS
# Those of which each record keeps only its best. One with no `agreed` is kept whatever the others are.
PARTNERS = pa.schema({"record": RECORD, "partner": RECORD, "agreed": pa.int16()})


class Rung(StrEnum):
    """What found a pair. One that several found keeps the first. Runs store positions, so a new rung goes last."""

    IDENTICAL = "identical"
    EXACT = "exact"
    NORMALISED = "normalised"
    CONFIRMED = "confirmed"
    BLOCK = "block"
    FINGERPRINT = "fingerprint"
    GROUP = "group"
    HYPERPLANE = "hyperplane"
    MINHASH = "minhash"
    # The next two name pairs that did not have to be found.
    PREVIOUS_RUN = "previous_run"
    DECISION = "decision"
    CODE = "code"

    @property
    def meaning(self) -> str:
        """In words for a reader who does not know the method."""
        return _MEANINGS[self]


_MEANINGS = {
    Rung.IDENTICAL: "being equal in every compared field",
    Rung.EXACT: "the same identifier",
    Rung.NORMALISED: "the same value, once tidied",
    Rung.CONFIRMED: "a shared value that needs confirming",
    Rung.BLOCK: "a shared value",
    Rung.FINGERPRINT: "a like title, place and period",
    Rung.GROUP: "being in one small group",
    Rung.HYPERPLANE: "similar meaning",
    Rung.MINHASH: "similar text",
    Rung.CODE: "a rare model code, or one title",
    Rung.PREVIOUS_RUN: "having been together before an edit",
    Rung.DECISION: "a person's decision",
}

RUNGS = tuple(Rung)
# For each rung, how many neighbours a record of a large bucket meets, and the size up to which all pairs meet.
_REACH = {Rung.EXACT: (2, 6), Rung.NORMALISED: (2, 6), Rung.CONFIRMED: (3, 20), Rung.BLOCK: (5, 20), Rung.CODE: (3, 8)}
_SMALL_GROUP = 100


@dataclass(frozen=True)
class Source:
    rung: Rung
    fields: tuple[str, ...]
    key: Key | None = None
    block: tuple[BlockPart, ...] = ()

    def __str__(self) -> str:
        if self.rung is Rung.IDENTICAL:
            return "identical rows"
        return f"{self.rung} on {' + '.join(self.fields) or 'all'}"

    @property
    def gives_one_bucket(self) -> bool:
        """Whether it files a record in a single bucket, which `buckets` then gives."""
        return self.rung not in (Rung.MINHASH, Rung.FINGERPRINT, Rung.HYPERPLANE, Rung.CODE)

    def buckets(self, records: pa.Table) -> Array:
        """Each record's bucket, or NO_KEY."""
        if self.key:
            return to_numpy(records[key_name(self.key)])
        if self.block:
            return block_buckets(records, self.block)
        content = to_numpy(records["content"])
        return content if self.rung is Rung.IDENTICAL else groups_of(records) * (content != 0)


def sources_of(config: Config) -> Iterator[Source]:
    wanted = config.candidates
    yield Source(Rung.IDENTICAL, tuple(config.compared))
    for key in config.keys or ():
        yield Source(Rung(key.rung), key.fields, key=key)
    for block in wanted.blocks or ():
        yield Source(Rung.BLOCK, tuple(part.field for part in block), block=block)
    if reaches(config)[Rung.GROUP][1]:
        yield Source(Rung.GROUP, config.within)
    if wanted.similar:
        yield Source(Rung.MINHASH, wanted.similar)
    if wanted.codes:
        yield Source(Rung.CODE, wanted.codes)
    if wanted.fingerprint:
        yield Source(Rung.FINGERPRINT, wanted.fingerprint.fields)
    for field in wanted.nearest or ():
        yield Source(Rung.HYPERPLANE, (field,))


def reaches(config: Config) -> dict[Rung, tuple[int, int]]:
    """Each rung's window, and the size up to which all pairs meet. In a large group, other sources find the pairs."""
    wanted = config.candidates.all_pairs_up_to
    return _REACH | {Rung.GROUP: (0, _SMALL_GROUP * bool(config.within) if wanted is None else wanted)}


def first_copies(content: Array, record_hashes: Array) -> Array:
    """For each record, the position of the lowest-hashed record with the same content."""
    order = order_by(content, record_hashes)
    starts = run_starts(content[order])
    firsts = np.empty(len(order), np.int64)
    firsts[order] = order[starts][np.cumsum(starts) - 1]
    return firsts


def without_copies(rows: pa.Table, content: Array, is_wanted: Array | bool = True) -> pa.Table:
    """The first of each set of copies, in order of hash, which is what breaks ties whatever the partitioning."""
    record_hashes = to_numpy(rows["record_hash"])
    kept = np.flatnonzero((first_copies(content, record_hashes) == np.arange(len(record_hashes))) & is_wanted)
    return rows.take(kept[np.argsort(record_hashes[kept])])


def filing_columns(config: Config) -> set[str]:
    """The features, where a table has them, by which the sources file a record in their buckets."""
    fields = (
        name for each in sources_of(config) if each.block or each.rung is Rung.FINGERPRINT for name in each.fields
    )
    vectors = map(vector_name, config.candidates.nearest or ())
    return {*IDENTITY, "group", *map(key_name, watched_keys(config)), *map(value_name, fields), *vectors}


def pair_table(one: Array, other: Array, rung: Rung) -> pa.Table:
    """CANDIDATES, from the record hashes of their ends."""
    rungs = np.full(len(one), RUNGS.index(rung), np.int8)
    return pa.table([np.minimum(one, other), np.maximum(one, other), rungs], schema=CANDIDATES)


def partner_rows(rows: pa.Table, record: Array, partner: Array, agreed: Array | None = None) -> pa.Table:
    """PARTNERS, from positions in these rows."""
    record_hashes = to_numpy(rows["record_hash"])
    agreements = pa.nulls(len(record)) if agreed is None else pa.array(agreed, mask=agreed < 0)
    return pa.table([record_hashes[record], record_hashes[partner], agreements], schema=PARTNERS)
