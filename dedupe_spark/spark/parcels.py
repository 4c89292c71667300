"""What shards hold and send each other: Arrow tables, each of a named kind."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, distinct, offsets_of, positions_in, to_numpy
from dedupe_spark.spark.kinds import WANTED, Kind

FOLDER_VARIABLE = "DEDUPE_SPARK_PARCEL_FOLDER"  # set for the workers of a session that we started on one JVM
_FEWEST_BYTES_FOR_A_FILE = 1 << 17


@dataclass(frozen=True)
class Parcel:
    """Some rows of one kind, as a step yields them."""

    kind: Kind
    rows: pa.Table
    destination: int = 0  # matters only if the parcel is delivered

    def __post_init__(self) -> None:
        self.kind.check_columns(self.rows)


@dataclass(frozen=True)
class Inbox:
    """What one shard holds, by kind. The order of the rows is arbitrary."""

    shard: int
    shards: int
    tables: dict[str, list[pa.Table]]  # by the name of their kind

    def __contains__(self, kind: Kind) -> bool:
        return kind.name in self.tables

    def __getitem__(self, kind: Kind) -> pa.Table:
        """All the rows of this kind. If there are none, the table has only the declared columns."""
        return self.joined(kind)

    def joined(self, *kinds: Kind) -> pa.Table:
        return self.chunked(*kinds).combine_chunks()

    def chunked(self, *kinds: Kind) -> pa.Table:
        """The rows of these kinds without copying them, for a table too large to hold twice."""
        parts = [table for kind in kinds for table in self.tables.get(kind.name, ())]
        return pa.concat_tables(parts) if parts else kinds[0].schema.empty_table()

    def column(self, kind: Kind, name: str) -> Array:
        return to_numpy(self.chunked(kind)[name])

    def totals(self, kind: Kind) -> dict[str, int]:
        """The sum of each column of a tally."""
        return {name: int(self.column(kind, name).sum()) for name in kind.schema.names}

    def owner(self, hashes: Array) -> Array:
        """The shard that holds each of these hashes."""
        return owner_of(hashes, self.shards)

    def send(self, kind: Kind, rows: pa.Table, hashes: Array) -> Iterator[Parcel]:
        """Address each row to the shard that owns its hash."""
        return route(kind, rows, self.owner(hashes))

    def answer(self, kind: Kind, rows: pa.Table, *, to_self: bool) -> Iterator[Parcel]:
        """Address each row once to every shard that has asked for it in WANTED."""
        at = positions_in(rows["record_hash"], self.column(WANTED, "record_hash"))
        requests = distinct(self.column(WANTED, "by_shard").astype(np.int64) << 32 | at)
        requests = requests[to_self | (requests >> 32 != self.shard)]
        return route(kind, rows.take(requests & 0xFFFFFFFF), requests >> 32)


Step = Callable[[Inbox], Iterable[Parcel]]


def owner_of(hashes: Array, shards: int) -> Array:
    return (hashes.view(np.uint64) % np.uint64(shards)).astype(np.int32)


def to_owners(columns: Mapping[Kind, str]) -> Step:
    """A step that addresses the rows of each kind to the shard that owns the hash in that kind's column."""

    def step(inbox: Inbox) -> Iterator[Parcel]:
        for kind, column in columns.items():
            yield from inbox.send(kind, inbox[kind], inbox.column(kind, column))

    return step


def tally(kind: Kind, **counts: int) -> Parcel:
    """One row of a tally. A count that is left out is 0."""
    row = dict.fromkeys(kind.schema.names, 0) | counts
    return Parcel(kind, pa.table([[int(count)] for count in row.values()], schema=kind.schema))


def route(kind: Kind, rows: pa.Table, destinations: Array) -> Iterator[Parcel]:
    """Cut the rows into one parcel for each destination."""
    counts = np.bincount(destinations)
    if np.count_nonzero(counts) > 1:
        rows = rows.take(np.argsort(destinations.astype(np.min_scalar_type(len(counts))), kind="stable"))
    offsets = offsets_of(counts)
    for destination in np.flatnonzero(counts):
        yield Parcel(kind, rows.slice(offsets[destination], counts[destination]), int(destination))


class Payload:
    """A parcel's rows. They are packed only if they leave the process, and unpacked only if they are read.

    When all of Spark is on one machine, large ones go to a file instead, and only its name passes through the JVM.
    """

    def __init__(self, held: pa.Table | bytes | str) -> None:
        self._held = held

    @property
    def rows(self) -> pa.Table:
        if isinstance(self._held, str):
            with pa.memory_map(self._held) as file:  # the mapping lasts as long as the table
                return unpack(file.read_buffer())
        return unpack(self._held) if isinstance(self._held, bytes) else self._held

    @property
    def packed(self) -> bytes:
        if isinstance(self._held, str):
            return Path(self._held).read_bytes()
        return self._held if isinstance(self._held, bytes) else pack(self._held)

    @property
    def portable(self) -> bytes | str:
        """What another process needs to make this payload again."""
        if isinstance(self._held, bytes | str):
            return self._held
        if self._held.nbytes < _FEWEST_BYTES_FOR_A_FILE or not (folder := os.environ.get(FOLDER_VARIABLE)):
            return pack(self._held)
        path = str(Path(folder, f"{uuid.uuid4().hex}.arrow"))
        with pa.OSFile(path, "wb") as file:
            _write(self._held, file)
        return path

    def discard(self) -> None:
        if isinstance(self._held, str):
            Path(self._held).unlink(missing_ok=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Payload, (self.portable,)


def pack(rows: pa.Table) -> bytes:
    _write(rows, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def _write(rows: pa.Table, sink: pa.NativeFile) -> None:
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)


def unpack(data: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
