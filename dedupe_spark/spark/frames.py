"""Plain DataFrames to and from Arrow tables, in ways that carry any column and work on any session."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructField, StructType

from dedupe_spark.spark import packing
from dedupe_spark.spark.carried_types import arrow_schema_of
from dedupe_spark.spark.kinds import SCANNED
from dedupe_spark.spark.packing import Held
from dedupe_spark.spark.parcels import Parcel
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.tasks import map_batches, name_of
from dedupe_spark.spark.work_area import WorkArea


def small_frame(work: WorkArea, rows: pa.Table) -> DataFrame:
    """A table from the driver. A time without a zone stays one."""
    places = _by_place(from_arrow_schema(rows.schema, prefer_timestamp_ntz=True))
    shards = Shards.from_parcels(work, [Parcel(SCANNED, rows.rename_columns(places.names))], 1)
    return shards.to_frame(SCANNED, places).toDF(*rows.column_names)


def kept_frame(work: WorkArea, frame: DataFrame) -> DataFrame:
    """Compute a frame now. Unlike Parquet, parcels hold any column whatever the session's settings."""
    places = _by_place(frame.schema)
    kept = Shards.scan_as(work, frame.toDF(*places.names), SCANNED, 1).keep()
    return kept.to_frame(SCANNED, places).toDF(*frame.columns)


def collect_frame(work: WorkArea, frame: DataFrame) -> pa.Table:
    """The rows on the driver. No column may have a dot in its name."""
    found = Shards.scan_as(work, frame, SCANNED, 1).collect(SCANNED)
    return found[SCANNED] if SCANNED in found else arrow_schema_of(frame.schema).empty_table()


def map_tables(
    work: WorkArea, frame: DataFrame, change: Callable[[pa.Table], Iterable[pa.Table]], schema: StructType
) -> DataFrame:
    """Turn a frame's rows, some at a time, into tables with these columns."""
    names, given, places = frame.columns, _by_place(frame.schema), _by_place(schema)
    taken, made = arrow_schema_of(given), arrow_schema_of(places)

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for some in packing.gathered(batches, lambda batch: batch.nbytes):
            tables = change(pa.Table.from_batches(some).cast(taken).rename_columns(names))
            yield from packing.plain_batches((Held(0, "", each.rename_columns(made.names)) for each in tables), made)

    return map_batches(work, frame.toDF(*given.names), run, places, name_of(change)).toDF(*schema.names)


def _by_place(schema: StructType) -> StructType:
    """With the columns named by position, since mapInArrow takes a dot in a name for a path."""
    return StructType([StructField(f"c{at}", field.dataType) for at, field in enumerate(schema)])
