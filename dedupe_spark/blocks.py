"""A table cut into blocks of Arrow data, one for each Spark partition, which send each other parcels of rows.

Spark's shuffle costs about a microsecond a row, and matching moves dozens of rows for each record. Packed by
destination they cost only their bytes, and a block that is kept never crosses the shuffle again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from dedupe_spark.kernels.arrays import Array, offsets_of, to_numpy
from dedupe_spark.worker import tune_worker

_PARCEL_BYTES = 16 << 20
_BATCH_ROWS = 20_000
_Packed = tuple[int, tuple[str, bytes]]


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


Step = Callable[[Inbox], Iterable[Parcel]]


def owner_of(numbers: Array, blocks: int) -> Array:
    return (numbers.view(np.uint64) % np.uint64(blocks)).astype(np.int32)


def route(kind: str, rows: pa.Table, destinations: Array) -> Iterator[Parcel]:
    counts = np.bincount(destinations)
    if len(counts) > 1:
        rows = rows.take(np.argsort(destinations.astype(np.min_scalar_type(len(counts))), kind="stable"))
    offsets = offsets_of(counts)
    for destination in np.flatnonzero(counts):
        yield Parcel(kind, rows.slice(offsets[destination], counts[destination]), int(destination))


@dataclass(frozen=True)
class Blocks:
    spark: SparkSession
    parcels: RDD[_Packed]
    count: int

    @classmethod
    def from_frame(cls, frame: DataFrame, kind: str, number_column: str, count: int) -> Self:
        """Deliver each row to the block that owns its number."""

        def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            tune_worker()
            for rows in _gathered(batches):
                for destination, (_, data) in _packed(
                    route(kind, rows, owner_of(to_numpy(rows[number_column]), count))
                ):
                    yield pa.record_batch({"block": pa.array([destination], pa.int32()), "data": [data]})

        packed = frame.mapInArrow(pack, "block int, data binary").rdd
        return cls(frame.sparkSession, packed.map(lambda row: (row[0], (kind, bytes(row[1])))), count).deliver()

    def scatter(self, parcels: Iterable[Parcel]) -> Self:
        """New blocks, from parcels made on the driver."""
        return self._with(self.spark.sparkContext.parallelize(list(_packed(parcels)), 1)).deliver()

    def share(self, value: Any) -> Any:
        """Send a value to every executor once. Steps read it as `.value`."""
        return self.spark.sparkContext.broadcast(value)

    def step(self, step: Step) -> Self:
        """Run a function on each block that holds anything. Its parcels stay there until they are delivered."""
        count = self.count

        def run(block: int, parcels: Iterable[_Packed]) -> Iterable[_Packed]:
            tune_worker()
            tables = defaultdict(list)
            for _, (kind, data) in parcels:
                tables[kind].append(_unpacked(data))
            return _packed(step(Inbox(block, count, dict(tables)))) if tables else ()

        return self._with(self.parcels.mapPartitionsWithIndex(run, preservesPartitioning=True))

    def only(self, *kinds: str) -> Self:
        def select(parcels: Iterable[_Packed]) -> Iterator[_Packed]:
            tune_worker()
            return (parcel for parcel in parcels if parcel[1][0] in kinds)

        return self._with(self.parcels.mapPartitions(select, preservesPartitioning=True))

    def deliver(self) -> Self:
        # Spark skips a shuffle between equal partitioners, and parcels that have not moved yet still carry theirs.
        unplaced = self.parcels.mapPartitions(lambda parcels: parcels)
        return self._with(unplaced.partitionBy(self.count, int))

    def __add__(self, other: "Blocks") -> Self:
        """Both sets of parcels, block by block, with no shuffle."""
        united = self.parcels.union(other.parcels)
        if united.getNumPartitions() != self.count:
            raise RuntimeError("blocks lost their partitioner")
        return self._with(united)

    def keep(self) -> Self:
        """Store on the executors' disks when first computed. What an executor loses is computed again."""
        return self._with(self.parcels.persist(StorageLevel.DISK_ONLY))

    def release(self) -> None:
        self.parcels.unpersist()

    def collect(self, *kinds: str) -> Inbox:
        tables = defaultdict(list)
        for _, (kind, data) in self.only(*kinds).parcels.collect():
            tables[kind].append(_unpacked(data))
        return Inbox(0, self.count, dict(tables))

    def to_frame(self, kind: str, schema: StructType) -> DataFrame:
        arrow_schema = to_arrow_schema(schema)

        def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            tune_worker()
            for batch in batches:
                for data in batch.column(0):
                    rows = _unpacked(data.as_buffer()).select(arrow_schema.names).cast(arrow_schema)
                    # Spark misreads a sliced nested column, so each batch gets buffers of its own.
                    for start in range(0, len(rows), _BATCH_ROWS):
                        yield from rows.take(np.arange(start, min(start + _BATCH_ROWS, len(rows)))).to_batches()

        payloads = self.only(kind).parcels.map(lambda parcel: (parcel[1][1],))
        return self.spark.createDataFrame(payloads, "data binary", verifySchema=False).mapInArrow(unpack, schema)

    def _with(self, parcels: RDD[_Packed]) -> Self:
        return type(self)(self.spark, parcels, self.count)


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= 4 * _PARCEL_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _packed(parcels: Iterable[Parcel]) -> Iterator[_Packed]:
    for kind, rows, destination in parcels:
        rows_at_once = max(1, len(rows) * _PARCEL_BYTES // max(rows.nbytes, 1))
        for start in range(0, len(rows), rows_at_once):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, rows.schema) as writer:
                writer.write_table(rows.slice(start, rows_at_once))
            yield destination, (kind, sink.getvalue().to_pybytes())


def _unpacked(data: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(data).read_all()
