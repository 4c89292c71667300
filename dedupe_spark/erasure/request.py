"""The records that an erasure is asked for: from ids, a table, or a file."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from dedupe_spark.config.models import Config
from dedupe_spark.decisions.sheets import unguarded
from dedupe_spark.errors import InputError
from dedupe_spark.pipeline.conform import deleted_id_column, deleted_keys
from dedupe_spark.reading.header import Row
from dedupe_spark.reading.names import unique_names
from dedupe_spark.records.key import RecordKey
from dedupe_spark.spark.driver import frame_of

MOST_ERASED = 100_000  # at once; the driver holds their ids


def keys_in(tables: Sequence[DataFrame], source: str | None, config: Config) -> list[RecordKey]:
    """From tables like those of `update --deleted`. `source` is that of the ids that have none."""
    if source is not None and not config.source:
        raise InputError("This run has no source column, so an id alone names a record. Leave the source out.")
    rows = (row.asDict() for table in tables for row in deleted_keys(table, config).limit(MOST_ERASED + 1).collect())
    keys = [RecordKey(row.get("source") or source, row["id"]) for row in rows]
    if len(keys) > MOST_ERASED:
        raise InputError(f"There are more than {MOST_ERASED:,} ids, which is the limit. Erase them in several parts.")
    return keys


def sheet_as_table(spark: SparkSession, rows: Sequence[Row], config: Config) -> DataFrame:
    """A list of ids, one to a line, needs no header."""
    cells = [list(map(unguarded, row.cells)) for row in rows]
    if all(len(row) == 1 for row in cells) and not (cells and deleted_id_column(cells[0], config)):
        cells.insert(0, ["id"])
    columns = ([row[at].strip() if at < len(row) else None for row in cells[1:]] for at in range(len(cells[0])))
    return frame_of(spark, pa.table([pa.array(each, pa.string()) for each in columns], unique_names(cells[0])))
