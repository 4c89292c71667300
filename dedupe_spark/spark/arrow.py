"""Run a core, which is a function on Arrow tables, on the rows of DataFrames. Python sees many rows in each call."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, reduce
from threading import Semaphore
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.arrow_types import storable
from dedupe_spark.spark import sail
from dedupe_spark.spark.carried_types import arrow_schema_of
from dedupe_spark.spark.worker import prepare_worker, wants_tuning

PARTITION = "partition"
Core = Callable[..., pa.Table | Iterable[pa.Table]]
Schema: TypeAlias = pa.Schema | T.StructType
_Batches = Iterable[pa.RecordBatch]
_BYTES_IN, _BYTES_OUT, _BYTES_WORTH_RETURNING = 32 << 20, 8 << 20, 256 << 20
_TURNS = Semaphore(os.cpu_count() or 1)


def map_batches(frame: DataFrame, core: Core, gives: Schema, room: float = 1) -> DataFrame:
    """Call the core on some rows at a time, in no order. `room` scales how many, as `Config.room` does."""
    taken = arrow_schema_of(frame.schema)

    def run(batches: _Batches) -> Iterator[pa.Table]:
        for some in _gathered(batches, _BYTES_IN * min(room, 1)):
            yield from _tables(core(pa.Table.from_batches(some).cast(taken).combine_chunks()))

    return _map_in_arrow(frame, run, gives, core)


def map_rows(frame: DataFrame, core: Callable[[pa.Table], pa.Table], room: float = 1) -> tuple[DataFrame, pa.Schema]:
    """The same for a core whose columns follow from the config. They are those that it gives for no rows."""
    schema = core(arrow_schema_of(frame.schema).empty_table()).schema
    return map_batches(frame, core, schema, room), schema


def cogroup(core: Core, gives: Schema, partitions: int, /, **frames: DataFrame) -> DataFrame:
    """Call the core once for each PARTITION, with each frame's rows there as the argument of that name.

    Spark's own `cogroup` takes only two frames, and Arrow only from 4.0.
    """
    taken = {name: arrow_schema_of(frame.drop(PARTITION).schema) for name, frame in frames.items()}
    sides = (frame.select(PARTITION, F.struct(*taken[name].names).alias(name)) for name, frame in frames.items())
    rows = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), sides)
    rows = (
        rows.repartition(partitions, _placement(rows.sparkSession, partitions)) if partitions > 1 else rows.coalesce(1)
    )

    def run(batches: _Batches) -> Iterator[pa.Table]:
        groups = _by_partition(batches)
        while groups:
            group = groups.popitem()[1]
            yield from _in_turn(core, lambda: {name: _joined(group.pop(name, []), taken[name]) for name in taken})  # noqa: B023

    return _map_in_arrow(rows, run, gives, core)


def partitioned(frame: DataFrame, by: str | Column, partitions: int) -> DataFrame:
    """Add the PARTITION that `cogroup` reads. `by` must be a well-mixed hash."""
    return frame.withColumn(PARTITION, F.pmod(by, F.lit(partitions)).cast("int"))


def spark_schema(schema: Schema) -> T.StructType:
    if isinstance(schema, T.StructType):
        return schema
    return from_arrow_schema(storable(schema.empty_table()).schema, prefer_timestamp_ntz=True)


def by_place(schema: T.StructType) -> T.StructType:
    """With the columns named by position, since mapInArrow takes a dot in a name for a path."""
    return T.StructType([T.StructField(f"c{at}", field.dataType) for at, field in enumerate(schema)])


def pieces(rows: pa.Table, size: int = _BYTES_OUT) -> Iterator[pa.RecordBatch]:
    """Batches of about that many bytes. Spark misreads a sliced nested column, so each has buffers of its own."""
    for batch in rows.to_batches(max(1, len(rows) * size // max(rows.nbytes, 1))):
        yield pa.RecordBatch.from_arrays([pa.concat_arrays([column]) for column in batch.columns], schema=rows.schema)


def _map_in_arrow(
    frame: DataFrame, run: Callable[[_Batches], Iterator[pa.Table]], gives: Schema, core: Any
) -> DataFrame:
    schema, is_tuned = spark_schema(gives), wants_tuning()
    names, given = schema.names, arrow_schema_of(by_place(schema))

    def task(batches: _Batches) -> _Batches:
        prepare_worker(is_tuned=is_tuned)
        for rows in filter(len, run(batches)):
            yield from pieces(storable(rows.select(names)).rename_columns(given.names).cast(given))

    task.__name__ = getattr(core, "func", core).__name__.strip("_<>")  # as Spark's plans show it
    return frame.mapInArrow(task, by_place(schema)).toDF(*names)


def _tables(given: pa.Table | Iterable[pa.Table]) -> Iterable[pa.Table]:
    return [given] if isinstance(given, pa.Table) else given


def _in_turn(core: Core, arguments: Callable[[], dict[str, pa.Table]]) -> Iterable[pa.Table]:
    """Sail runs every partition at once in one process. Only as many as it has cores may take their working memory."""
    if not sail.is_running():
        return _tables(core(**arguments()))
    with _TURNS:
        return list(_tables(core(**arguments())))


def _gathered(batches: _Batches, size: float) -> Iterator[list[pa.RecordBatch]]:
    some, total = [], 0
    for batch in filter(len, batches):
        some.append(batch)
        if (total := total + batch.nbytes) >= size:
            yield some
            some, total = [], 0
    if some:
        yield some


def _by_partition(batches: _Batches) -> dict[int, dict[str, list[pa.RecordBatch]]]:
    groups: dict[int, dict[str, list[pa.RecordBatch]]] = defaultdict(lambda: defaultdict(list))
    for batch in batches:
        for number in (numbers := batch[PARTITION].unique()):
            rows = batch if len(numbers) == 1 else batch.filter(pc.equal(batch[PARTITION], number))
            for name in rows.schema.names[1:]:
                if rows[name].null_count < len(rows):
                    groups[number.as_py()][name].append(pa.RecordBatch.from_struct_array(rows[name].drop_null()))
    return groups


def _joined(batches: list[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    if not batches:
        return schema.empty_table()
    rows = pa.Table.from_batches(batches).cast(schema).combine_chunks()
    batches.clear()
    if rows.nbytes > _BYTES_WORTH_RETURNING:  # or the process would hold the rows twice
        pa.default_memory_pool().release_unused()
    return rows


def _placement(spark: SparkSession, partitions: int) -> Column:
    """What Spark hashes to the partition of each number. Hashing the numbers themselves would leave a third idle."""
    return F.get(F.expr(f"array({_keys_of_partitions(spark, partitions)})"), F.col(PARTITION))


@lru_cache(8)
def _keys_of_partitions(spark: SparkSession, count: int) -> str:
    tried = spark.range(32 * count, numPartitions=1).selectExpr("int(id)", f"pmod(hash(int(id)), {count})").collect()
    keys = {partition: key for key, partition in tried}
    return ", ".join(str(keys.get(number, 0)) for number in range(count))
