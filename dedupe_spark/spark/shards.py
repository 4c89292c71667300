"""A table cut into blocks of Arrow data, one for each Spark partition, which send each other parcels of rows.

Spark's shuffle costs about a microsecond a row, and matching moves dozens of rows for each record. Packed by
destination they cost only their bytes, and a block that is kept never crosses the shuffle again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pyspark import RDD, Accumulator, SparkContext, StorageLevel
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from dedupe_spark.arrays import to_numpy
from dedupe_spark.spark.parcels import FOLDER_VARIABLE, Inbox, Parcel, Payload, Step, owner_of, route, unpack
from dedupe_spark.spark.worker import tune_worker

__all__ = ["BlockTable", "Blocks", "Inbox", "Parcel", "Step", "owner_of", "route", "shuffled_bytes"]

_PARCEL_BYTES = 16 << 20
_BATCH_ROWS = 20_000
_PACKED = pa.schema({"block": pa.int32(), "kind": pa.string(), "data": pa.binary(), "path": pa.string()})
_Packed = tuple[int, tuple[str, Payload]]


@dataclass(frozen=True)
class Blocks:
    spark: SparkSession
    parcels: RDD[_Packed]
    count: int

    @classmethod
    def from_frame(cls, frame: DataFrame, kind: str, number_column: str, count: int) -> Self:
        """Deliver each row to the block that owns its number."""
        return cls.scan(frame, partial(_by_number, kind, number_column), count).deliver()

    @classmethod
    def scan(cls, frame: DataFrame, step: Step, count: int) -> Self:
        """Run a step on the frame's "rows", some megabytes at a time. Its parcels are in no block until delivered."""

        def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            tune_worker()
            for rows in _gathered(batches):
                for block, (kind, payload) in _packed(step(Inbox(0, count, {"rows": [rows]}))):
                    held = payload.portable
                    data, path = (None, held) if isinstance(held, str) else (held, None)
                    row = {"block": block, "kind": kind, "data": data, "path": path}
                    yield pa.RecordBatch.from_pylist([row], _PACKED)

        return cls.from_packed(frame.mapInArrow(pack, from_arrow_schema(_PACKED)), count)

    @classmethod
    def from_packed(cls, frame: DataFrame, count: int) -> Self:
        """From rows of a destination, a kind, and a packed table or else the path of one."""

        def parcel(row: Row) -> _Packed:
            return row[0], (row[1], Payload(row[3] if row[2] is None else bytes(row[2])))

        return cls(frame.sparkSession, frame.rdd.map(parcel), count)

    @classmethod
    def from_parcels(cls, spark: SparkSession, parcels: Iterable[Parcel], count: int) -> Self:
        """From parcels made on the driver."""
        return cls(spark, spark.sparkContext.parallelize(list(_packed(parcels)), 1), count).deliver()

    def scatter(self, parcels: Iterable[Parcel]) -> Self:
        """As many blocks as these, from parcels made on the driver."""
        return self.from_parcels(self.spark, parcels, self.count)

    def redistribute(self, kind: str, number_column: str, count: int) -> Self:
        """The "rows" as this kind, in so many blocks."""
        return replace(self, count=count).only("rows").step_each(partial(_by_number, kind, number_column)).deliver()

    def share(self, value: Any) -> Any:
        """Send a value to every executor once. Steps read it as `.value`."""
        return self.spark.sparkContext.broadcast(value)

    def step(self, step: Step) -> Self:
        """Run a function on each block that holds anything. Its parcels stay there until they are delivered."""
        count = self.count

        def run(block: int, parcels: Iterable[_Packed]) -> Iterable[_Packed]:
            tune_worker()
            inbox = _inbox(block, count, parcels)
            return _packed(step(inbox)) if inbox.tables else ()

        return self._with(self.parcels.mapPartitionsWithIndex(run, preservesPartitioning=True))

    def step_each(self, step: Step) -> Self:
        """As `step`, but on one parcel at a time, so that memory does not bound the size of a partition."""
        count = self.count

        def run(block: int, parcels: Iterable[_Packed]) -> Iterator[_Packed]:
            tune_worker()
            for parcel in parcels:
                yield from _packed(step(_inbox(block, count, [parcel])))

        return self._with(self.parcels.mapPartitionsWithIndex(run, preservesPartitioning=True))

    def only(self, *kinds: str) -> Self:
        def select(parcels: Iterable[_Packed]) -> Iterator[_Packed]:
            tune_worker()
            return (parcel for parcel in parcels if parcel[1][0] in kinds)

        return self._with(self.parcels.mapPartitions(select, preservesPartitioning=True))

    def deliver(self) -> Self:
        in_files = _bytes_in_files(self.spark.sparkContext)

        def weigh(parcel: _Packed) -> _Packed:
            block, (kind, payload) = parcel
            if isinstance(held := payload.portable, str):
                in_files.add(Path(held).stat().st_size)
            return block, (kind, Payload(held))

        # This also drops the partitioner of parcels that have not moved yet, for which Spark would skip the shuffle.
        return self._with(self.parcels.map(weigh).partitionBy(self.count, int))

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
        """Free what was kept. All that is still wanted of it must itself be kept, or have been delivered by a step."""
        if FOLDER_VARIABLE in self.spark.sparkContext.environment:
            self.parcels.foreach(lambda parcel: parcel[1][1].discard())
        self.parcels.unpersist()

    def collect(self, *kinds: str) -> Inbox:
        return _inbox(0, self.count, self.only(*kinds).parcels.collect())

    def to_frame(self, kind: str, schema: StructType) -> DataFrame:
        arrow_schema = to_arrow_schema(schema)

        def unpacked(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            tune_worker()
            for batch in batches:
                for data in batch.column(0):
                    rows = unpack(data.as_buffer()).select(arrow_schema.names).cast(arrow_schema)
                    # Spark misreads a sliced nested column, so each batch gets buffers of its own.
                    for start in range(0, len(rows), _BATCH_ROWS):
                        yield from rows.take(np.arange(start, min(start + _BATCH_ROWS, len(rows)))).to_batches()

        payloads = self.only(kind).parcels.map(lambda parcel: (parcel[1][1].packed,))
        return self.spark.createDataFrame(payloads, "data binary", verifySchema=False).mapInArrow(unpacked, schema)

    def _with(self, parcels: RDD[_Packed]) -> Self:
        return type(self)(self.spark, parcels, self.count)


class BlockTable(NamedTuple):
    """The parcels of one kind, seen as a table."""

    blocks: Blocks
    kind: str
    schema: StructType

    def kept(self) -> "BlockTable":
        """For when each of the blocks' tables is read by a job of its own."""
        return self._replace(blocks=self.blocks.keep())

    def to_frame(self) -> DataFrame:
        return self.blocks.to_frame(self.kind, self.schema)


def shuffled_bytes(spark: SparkSession) -> int:
    """What this session has sent through shuffles so far, with the parcels that went by file."""
    executors = spark.sparkContext._jsc.sc().statusStore().executorList(False)
    by_spark = sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))
    return by_spark + _bytes_in_files(spark.sparkContext).value


@lru_cache(1)
def _bytes_in_files(context: SparkContext) -> Accumulator[int]:
    return context.accumulator(0)


def _by_number(kind: str, number_column: str, inbox: Inbox) -> Iterator[Parcel]:
    rows = inbox["rows"]
    return inbox.send(kind, rows, to_numpy(rows[number_column]))


def _inbox(block: int, count: int, parcels: Iterable[_Packed]) -> Inbox:
    tables = defaultdict(list)
    for _, (kind, payload) in parcels:
        tables[kind].append(payload.rows)
    return Inbox(block, count, dict(tables))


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
            yield destination, (kind, Payload(rows.slice(start, rows_at_once)))
