"""Have each shard write its own part of a table, where the folder is a mounted disk."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyspark
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.spark.carried_types import arrow_schema_of
from dedupe_spark.spark.kinds import Kind, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally
from dedupe_spark.spark.shards import ShardTable
from dedupe_spark.spark.work_area import not_shared
from dedupe_spark.storage.parts import rows_in, write_part

_TALLY = declare_tally("written rows", "rows")
_PLAIN = (
    T.StringType, T.BinaryType, T.BooleanType, T.NumericType, T.DateType, T.TimestampType, T.TimestampNTZType
)  # fmt: skip


def can_write(table: ShardTable) -> bool:
    """Intervals, variants and the like are left to Spark, which has its own ways to write them."""
    return table.shards.work.has_parcel_files and _is_plain(table.schema)


def write_parts(table: ShardTable, folder: Path) -> None:
    schema = arrow_schema_of(table.schema)
    # As Spark notes them. Without a version, Spark 3 refuses to guess the calendar of an old date.
    notes = {
        "org.apache.spark.version": pyspark.__version__,
        "org.apache.spark.sql.parquet.row.metadata": from_arrow_schema(schema, prefer_timestamp_ntz=True).json(),
    }
    schema = schema.with_metadata(notes)
    folder.mkdir(parents=True, exist_ok=True)
    written = table.shards.only(table.kind).step(partial(_write, table.kind, schema, folder)).collect(_TALLY)
    if not (rows := written.totals(_TALLY)["rows"]):
        write_part([], schema, _part(folder, 0))
    if rows_in(folder.glob("part-*.parquet")) < rows:
        raise not_shared(str(folder))
    (folder / "_SUCCESS").touch()


def _write(kind: Kind, schema: pa.Schema, folder: Path, inbox: Inbox) -> Iterator[Parcel]:
    tables = inbox.tables[kind.name]
    folder.mkdir(parents=True, exist_ok=True)  # it is missing on a disk that is not shared, which the count then shows
    write_part((rows.select(schema.names) for rows in tables), schema, _part(folder, inbox.shard))
    yield tally(_TALLY, rows=sum(map(len, tables)))


def _part(folder: Path, shard: int) -> Path:
    return folder / f"part-{shard:05}.parquet"


def _is_plain(kind: T.DataType) -> bool:
    if isinstance(kind, T.StructType):
        return len(kind) > 0 and all(_is_plain(field.dataType) for field in kind)
    if isinstance(kind, T.MapType):
        return _is_plain(kind.keyType) and _is_plain(kind.valueType)
    return _is_plain(kind.elementType) if isinstance(kind, T.ArrayType) else isinstance(kind, _PLAIN)
