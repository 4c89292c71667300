"""Write tables that are held in shards as Parquet, a file for each shard, without turning them into JVM rows."""

import json
import uuid
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from dedupe_spark.errors import ConfigError
from dedupe_spark.spark.kinds import COUNT, TEXT, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards

_WRITTEN = declare("written", path=TEXT, rows=COUNT)
_PLAIN = (
    *(T.StringType, T.BinaryType, T.BooleanType, T.NumericType),
    *(T.DateType, T.TimestampType, T.TimestampNTZType),
)
# Most columns here are nearly unique, and Parquet would build a dictionary for each before giving it up.
DICTIONARY_BYTES = 1 << 16
_ROW_GROUP_ROWS = 1 << 17  # the analysis commands hold one group at a time


def part_name(shard: int) -> str:
    """How the name of a shard's file starts, whether Spark wrote it or a worker did."""
    return f"part-{shard:05}"


def is_plain(kind: T.DataType) -> bool:
    """Whether Arrow writes this type to Parquet just as Spark would."""
    if isinstance(kind, T.StructType):
        return bool(kind.fields) and all(is_plain(field.dataType) for field in kind.fields)
    if isinstance(kind, T.MapType):
        return is_plain(kind.keyType) and is_plain(kind.valueType)
    return is_plain(kind.elementType) if isinstance(kind, T.ArrayType) else isinstance(kind, _PLAIN)


def write_shards(shards: Shards, tables: Mapping[Kind, tuple[Path, T.StructType]]) -> dict[Path, int]:
    """Each kind of parcel to its folder, which every executor must see, in one pass. Returns the rows in each."""
    for folder, _ in tables.values():
        folder.mkdir(parents=True, exist_ok=True)
    written = shards.only(*tables).step(partial(_write, tables)).collect(_WRITTEN)[_WRITTEN]
    rows = {folder: 0 for folder, _ in tables.values()}
    for part in written.to_pylist():
        if not (path := Path(part["path"])).exists():
            raise ConfigError(
                f"An executor cannot write to {path.parent} as the driver sees it. On a cluster, --output must be "
                "on storage that all machines share."
            )
        rows[path.parent] += part["rows"]
    for folder, schema in tables.values():
        if not rows[folder]:
            _write_part(to_arrow_schema(schema).empty_table(), schema, folder, 0)
        (folder / "_SUCCESS").touch()
    return rows


def _write(tables: Mapping[Kind, tuple[Path, T.StructType]], inbox: Inbox) -> Iterator[Parcel]:
    for kind, (folder, schema) in tables.items():
        if kind in inbox:
            rows = pa.concat_tables(part.select(schema.names) for part in inbox.tables[kind.name])
            path = _write_part(rows, schema, folder, inbox.shard) if folder.is_dir() else folder / "nothing"
            yield Parcel(_WRITTEN, pa.table({"path": [str(path)], "rows": [len(rows)]}))


def _write_part(rows: pa.Table, schema: T.StructType, folder: Path, shard: int) -> Path:
    """A task that runs twice replaces its own file, whole."""
    rows = rows.cast(to_arrow_schema(schema))
    path, draft = folder / f"{part_name(shard)}.parquet", folder / f".{part_name(shard)}.{uuid.uuid4().hex}"
    # Statistics of text cost more than a tenth of the writing, and rows in hash order give them nothing to skip.
    numeric = [field.name for field in schema if isinstance(field.dataType, T.NumericType)]
    options = {"store_schema": False, "dictionary_pagesize_limit": DICTIONARY_BYTES, "write_statistics": numeric}
    with pq.ParquetWriter(draft, rows.schema, **options) as writer:
        writer.write_table(rows, _ROW_GROUP_ROWS)
        # Without a version, Spark 3.5 refuses dates before 1582 as being of an unknown calendar.
        writer.add_key_value_metadata(
            {
                "org.apache.spark.version": pyspark.__version__,
                "org.apache.spark.sql.parquet.row.metadata": json.dumps(schema.jsonValue()),
            }
        )
    return draft.replace(path)
