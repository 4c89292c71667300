"""A table cut into shards of Arrow data, one for each Spark partition, which send each other parcels of rows.

Spark's shuffle costs about a microsecond a row, and matching moves dozens of rows for each record. Packed by
destination they cost only their bytes, and a shard that is kept never crosses the shuffle again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pyspark import RDD, Accumulator, SparkContext, StorageLevel
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from dedupe_spark.spark.kinds import SCANNED, Kind
from dedupe_spark.spark.parcels import FOLDER_VARIABLE, Inbox, Parcel, Payload, Step, to_owners, unpack
from dedupe_spark.spark.worker import tune_worker

_PARCEL_BYTES = 16 << 20
_BATCH_ROWS = 20_000
_PACKED = pa.schema({"shard": pa.int32(), "kind": pa.string(), "data": pa.binary(), "path": pa.string()})
_Packed = tuple[int, tuple[str, Payload]]


@dataclass(frozen=True)
class Shards:
    """Parcels spread over a fixed number of shards. Like a DataFrame it is lazy, and each method gives a new one."""

    spark: SparkSession
    parcels: RDD[_Packed]
    count: int

    @classmethod
    def from_frame(cls, frame: DataFrame, kind: Kind, hash_column: str, count: int) -> Self:
        """Deliver each row to the shard that owns its hash."""

        def send(inbox: Inbox) -> Iterator[Parcel]:
            return inbox.send(kind, inbox[SCANNED], inbox.column(SCANNED, hash_column))

        return cls.scan(frame, send, count).deliver()

    @classmethod
    def scan(cls, frame: DataFrame, step: Step, count: int) -> Self:
        """Run a step on a frame's rows, as SCANNED, in batches. Its parcels are in no shard until delivered."""

        def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            tune_worker()
            for rows in _gathered(batches):
                for shard, (kind, payload) in _packed(step(Inbox(0, count, {SCANNED.name: [rows]}))):
                    held = payload.portable
                    data, path = (None, held) if isinstance(held, str) else (held, None)
                    row = {"shard": shard, "kind": kind, "data": data, "path": path}
                    yield pa.RecordBatch.from_pylist([row], _PACKED)

        return cls.from_packed(frame.mapInArrow(pack, from_arrow_schema(_PACKED)), count)

    @classmethod
    def from_packed(cls, frame: DataFrame, count: int) -> Self:
        """Read parcels from rows of a destination, a kind, and a packed table or else the path of one."""

        def parcel(row: Row) -> _Packed:
            return row[0], (row[1], Payload(row[3] if row[2] is None else bytes(row[2])))

        return cls(frame.sparkSession, frame.rdd.map(parcel), count)

    @classmethod
    def from_parcels(cls, spark: SparkSession, parcels: Iterable[Parcel], count: int) -> Self:
        """Deliver parcels that were made on the driver."""
        return cls(spark, spark.sparkContext.parallelize(list(_packed(parcels)), 1), count).deliver()

    def scatter(self, parcels: Iterable[Parcel]) -> Self:
        """Deliver parcels that were made on the driver to as many shards as these."""
        return self.from_parcels(self.spark, parcels, self.count)

    def redistribute(self, kind: Kind, hash_column: str, count: int) -> Self:
        """The rows of this kind in so many shards, each in the one that owns its hash."""
        return replace(self, count=count).only(kind).step_each(to_owners({kind: hash_column})).deliver()

    def share(self, value: Any) -> Any:
        """Send a value to every executor once. Steps read it as `.value`."""
        return self.spark.sparkContext.broadcast(value)

    def step(self, step: Step) -> Self:
        """Run a function on each shard that holds anything. Its parcels stay there until they are delivered."""
        count = self.count

        def run(shard: int, parcels: Iterable[_Packed]) -> Iterable[_Packed]:
            tune_worker()
            inbox = _inbox(shard, count, parcels)
            return _packed(step(inbox)) if inbox.tables else ()

        return self._with(self.parcels.mapPartitionsWithIndex(run, preservesPartitioning=True))

    def step_each(self, step: Step) -> Self:
        """Run a function on one parcel at a time, so that memory does not bound the size of a shard."""
        count = self.count

        def run(shard: int, parcels: Iterable[_Packed]) -> Iterator[_Packed]:
            tune_worker()
            for parcel in parcels:
                yield from _packed(step(_inbox(shard, count, [parcel])))

        return self._with(self.parcels.mapPartitionsWithIndex(run, preservesPartitioning=True))

    def only(self, *kinds: Kind) -> Self:
        """The parcels of these kinds."""
        names = {kind.name for kind in kinds}

        def select(parcels: Iterable[_Packed]) -> Iterator[_Packed]:
            tune_worker()
            return (parcel for parcel in parcels if parcel[1][0] in names)

        return self._with(self.parcels.mapPartitions(select, preservesPartitioning=True))

    def deliver(self) -> Self:
        """Move each parcel to its destination, through Spark's shuffle."""
        in_files = _bytes_in_files(self.spark.sparkContext)

        def weigh(parcel: _Packed) -> _Packed:
            shard, (kind, payload) = parcel
            if isinstance(held := payload.portable, str):
                in_files.add(Path(held).stat().st_size)
            return shard, (kind, Payload(held))

        # This also drops the partitioner of parcels that have not moved yet, for which Spark would skip the shuffle.
        return self._with(self.parcels.map(weigh).partitionBy(self.count, int))

    def __add__(self, other: "Shards") -> Self:
        """Both sets of parcels, shard by shard, with no shuffle."""
        united = self.parcels.union(other.parcels)
        if united.getNumPartitions() != self.count:
            raise RuntimeError("shards lost their partitioner")
        return self._with(united)

    def keep(self) -> Self:
        """Store on the executors' disks when first computed. What an executor loses is computed again."""
        return self._with(self.parcels.persist(StorageLevel.DISK_ONLY))

    def release(self) -> None:
        """Free what was kept. All that is still wanted of it must itself be kept, or have been delivered by a step."""
        if FOLDER_VARIABLE in self.spark.sparkContext.environment:
            self.parcels.foreach(lambda parcel: parcel[1][1].discard())
        self.parcels.unpersist()

    def collect(self, *kinds: Kind) -> Inbox:
        """Compute the shards, and bring the parcels of these kinds to the driver."""
        return _inbox(0, self.count, self.only(*kinds).parcels.collect())

    def to_frame(self, kind: Kind, schema: StructType) -> DataFrame:
        """The rows of one kind as a DataFrame."""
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


class ShardTable(NamedTuple):
    """The parcels of one kind, seen as a table."""

    shards: Shards
    kind: Kind
    schema: StructType

    def kept(self) -> "ShardTable":
        """Keep the shards once computed, for when each of their tables is read by a job of its own."""
        return self._replace(shards=self.shards.keep())

    def to_frame(self) -> DataFrame:
        return self.shards.to_frame(self.kind, self.schema)


def shuffled_bytes(spark: SparkSession) -> int:
    """What this session has sent through shuffles so far, with the parcels that went by file."""
    executors = spark.sparkContext._jsc.sc().statusStore().executorList(False)
    by_spark = sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))
    return by_spark + _bytes_in_files(spark.sparkContext).value


@lru_cache(1)
def _bytes_in_files(context: SparkContext) -> Accumulator[int]:
    return context.accumulator(0)


def _inbox(shard: int, count: int, parcels: Iterable[_Packed]) -> Inbox:
    tables = defaultdict(list)
    for _, (kind, payload) in parcels:
        tables[kind].append(payload.rows)
    return Inbox(shard, count, dict(tables))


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
    for parcel in parcels:
        rows = parcel.rows
        rows_at_once = max(1, len(rows) * _PARCEL_BYTES // max(rows.nbytes, 1))
        for start in range(0, len(rows), rows_at_once):
            yield parcel.destination, (parcel.kind.name, Payload(rows.slice(start, rows_at_once)))
