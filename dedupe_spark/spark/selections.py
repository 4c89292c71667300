"""Pick some records' rows out of a table's shards, and move them to another number of shards."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from dedupe_spark.arrays import Array, distinct, is_in, to_numpy
from dedupe_spark.spark.kinds import Kind
from dedupe_spark.spark.parcels import Inbox, Parcel, Step, to_owners
from dedupe_spark.spark.shards import Shards


def resharded(shards: Shards, step: Step, count: int) -> Shards:
    """Run a step that sends rows to their owners among `count` shards, and deliver them."""
    return replace(shards, count=count).step_each(step).keep().deliver()


def to_count(shards: Shards, kinds: Sequence[Kind], count: int) -> Shards:
    """The rows of these kinds in `count` shards. Each goes with its record, or with the left one of its pair."""
    if count == shards.count:
        return shards.only(*kinds)
    owners = {kind: "left" if "left" in kind.schema.names else "record_hash" for kind in kinds}
    return resharded(shards.only(*kinds), to_owners(owners), count)


def rows_of(shards: Shards, wanted: Mapping[Kind, Array], count: int) -> Shards:
    """Of each kind, the rows of those records, in `count` shards."""
    return resharded(shards.only(*wanted), partial(_send_rows, shards.share(dict(wanted))), count)


def _send_rows(wanted: Any, inbox: Inbox) -> Iterator[Parcel]:
    for kind, record_hashes in wanted.value.items():
        rows = inbox.chunked(kind).filter(is_in(inbox.column(kind, "record_hash"), record_hashes))
        yield from inbox.send(kind, rows, to_numpy(rows["record_hash"]))


def values_where(shards: Shards, kind: Kind, wanted: str, column: str, among: Array) -> Array:
    """The distinct values of one column, in the rows where another has one of these."""
    found = shards.only(kind).step_each(partial(_filter, kind, column, shards.share(among))).collect(kind)
    return distinct(found.column(kind, wanted))


def _filter(kind: Kind, column: str, among: Any, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(kind, inbox.chunked(kind).filter(is_in(inbox.column(kind, column), among.value)))
