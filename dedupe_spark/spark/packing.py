"""Parcels as the rows of a DataFrame: each row holds an Arrow batch, whole, with its kind and its address."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa

from dedupe_spark.spark.parcels import Inbox, Parcel

PACKED = pa.schema(
    {
        "shard": pa.int32(),  # where it is
        "destination": pa.int32(),  # where it goes if it is delivered
        "kind": pa.string(),
        "position": pa.int32(),  # among what its task gave, since a shuffle keeps no order
        "data": pa.binary(),  # null if it is in a parcel file
        "file": pa.string(),
        "offset": pa.int64(),
    }
)
# For Parquet's writer, which by default gathers a hundred rows before it looks at their size.
LARGE_VALUE_OPTIONS = {
    "parquet.block.size": str(8 << 20),
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "1",
    "parquet.enable.dictionary#data": "false",
    "parquet.column.statistics.enabled#data": "false",
    "parquet.page.write-checksum.enabled": "false",
}
_PARCEL_BYTES = 400_000  # the JVM's collector treats arrays from 512 kB as humongous
_FILED_BYTES = 16 << 20
_BATCH_BYTES = 4 << 20
_BYTES_AT_ONCE = 32 << 20
_BATCH_ROWS = 20_000
_Item = TypeVar("_Item")


class Held(NamedTuple):
    """A parcel in a task, where its kind is known only by name."""

    destination: int
    kind: str
    rows: pa.Table


def held(parcels: Iterable[Parcel]) -> Iterator[Held]:
    return (Held(parcel.destination, parcel.kind.name, parcel.rows) for parcel in parcels if len(parcel.rows))


def inbox_of(shard: int, shards: int, parcels: Iterable[Held]) -> Inbox:
    tables = defaultdict(list)
    for parcel in parcels:
        tables[parcel.kind].append(parcel.rows)
    return Inbox(shard, shards, dict(tables))


def pack(rows: pa.Table) -> bytes:
    _write(rows, sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def _write(rows: pa.Table, sink: pa.NativeFile) -> None:
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)


def unpack(data: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()


def packed_batches(shard: int, parcels: Iterable[Held], folder: str | None = None) -> Iterator[pa.RecordBatch]:
    """The parcels as PACKED rows. With a folder, they go to a new file there, and their rows say where."""
    rows: list[tuple[object, ...]] = []
    with ExitStack() as stack:
        size, file, path = 0, None, f"{folder}/{uuid.uuid4().hex}.arrows"
        for position, (destination, kind, table) in enumerate(_cut(parcels, _FILED_BYTES if folder else _PARCEL_BYTES)):
            if folder:
                if file is None:
                    Path(folder).mkdir(parents=True, exist_ok=True)
                    file = stack.enter_context(pa.OSFile(path, "wb"))
                rows.append((shard, destination, kind, position, None, path, file.tell()))
                _write(table, file)
            else:
                rows.append((shard, destination, kind, position, data := pack(table), None, None))
                size += len(data)
            if size >= _BATCH_BYTES:
                yield pa.record_batch(list(zip(*rows, strict=True)), schema=PACKED)
                rows, size = [], 0
    if rows:
        yield pa.record_batch(list(zip(*rows, strict=True)), schema=PACKED)


def unpacked(batch: pa.RecordBatch) -> Iterator[Held]:
    """The parcels in PACKED rows. They share the memory of the batch, or of the file."""
    mapped = cache(_mapped)
    columns = (batch[name].to_pylist() for name in ("destination", "kind", "file", "offset"))
    for destination, kind, file, offset, data in zip(*columns, batch["data"], strict=True):
        yield Held(destination, kind, unpack(mapped(file)[offset:] if file else data.as_buffer()))


def _mapped(path: str) -> pa.Buffer:
    with pa.memory_map(path) as file:  # the mapping lasts as long as the buffer, even if the file is deleted
        return file.read_buffer()


def _cut(parcels: Iterable[Held], size: int) -> Iterator[Held]:
    return (parcel._replace(rows=rows) for parcel in parcels for rows in pieces(parcel.rows, size))


def pieces(rows: pa.Table, size: int = _PARCEL_BYTES) -> Iterator[pa.Table]:
    """Slices of about that many bytes."""
    at_once = max(1, len(rows) * size // max(rows.nbytes, 1))
    return (rows.slice(start, at_once) for start in range(0, len(rows), at_once))


def plain_batches(parcels: Iterable[Held], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The parcels' own rows, as Spark takes them from Python."""
    for parcel in parcels:
        rows = parcel.rows.select(schema.names).cast(schema)
        # Spark misreads a sliced nested column, so each batch gets buffers of its own.
        for batch in rows.to_batches(_BATCH_ROWS):
            yield pa.RecordBatch.from_arrays([pa.concat_arrays([column]) for column in batch.columns], schema=schema)


def gathered(items: Iterable[_Item], size_of: Callable[[_Item], int]) -> Iterator[list[_Item]]:
    """The items in runs that are large enough to work on efficiently, and small enough to hold."""
    run, total = [], 0
    for item in items:
        run.append(item)
        if (total := total + size_of(item)) >= _BYTES_AT_ONCE:
            yield run
            run, total = [], 0
    if run:
        yield run
