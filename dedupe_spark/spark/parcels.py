"""What blocks hold and send each other: Arrow tables, each of a named kind."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, distinct, offsets_of, positions_in, to_numpy

FOLDER_VARIABLE = "DEDUPE_SPARK_PARCEL_FOLDER"  # set for the workers of a session that we started on one JVM
_FEWEST_BYTES_FOR_A_FILE = 1 << 17


class Parcel(NamedTuple):
    kind: str
    rows: pa.Table
    destination: int = 0  # matters only if the parcel is delivered


@dataclass(frozen=True)
class Inbox:
    """What one block holds, by kind. The order of the rows is arbitrary."""

    block: int
    blocks: int
    tables: dict[str, list[pa.Table]]

    def __contains__(self, kind: str) -> bool:
        return kind in self.tables

    def __getitem__(self, kind: str) -> pa.Table:
        return self.joined(kind)

    def joined(self, *kinds: str) -> pa.Table:
        return pa.concat_tables(table for kind in kinds for table in self.tables.get(kind, ())).combine_chunks()

    def owner(self, numbers: Array) -> Array:
        """The block that holds each of these record numbers or hashes."""
        return owner_of(numbers, self.blocks)

    def send(self, kind: str, rows: pa.Table, numbers: Array) -> Iterator[Parcel]:
        """Each row to the block that owns its number."""
        return route(kind, rows, self.owner(numbers))

    def answer(self, kind: str, rows: pa.Table, *, to_self: bool) -> Iterator[Parcel]:
        """Each row once to every block that has it among the "wanted", by `number` and `by_block`."""
        wanted = self["wanted"]
        at = positions_in(rows["number"], wanted["number"])
        requests = distinct(to_numpy(wanted["by_block"]).astype(np.int64) << 32 | at)
        requests = requests[to_self | (requests >> 32 != self.block)]
        return route(kind, rows.take(requests & 0xFFFFFFFF), requests >> 32)


Step = Callable[[Inbox], Iterable[Parcel]]


def owner_of(numbers: Array, blocks: int) -> Array:
    return (numbers.view(np.uint64) % np.uint64(blocks)).astype(np.int32)


def route(kind: str, rows: pa.Table, destinations: Array) -> Iterator[Parcel]:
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
