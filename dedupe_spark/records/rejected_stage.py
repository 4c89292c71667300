"""Tell whose each rejected row is, so that it goes when its record does."""

import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.config.models import Config


def with_owners(rejected: DataFrame, columns: T.StructType, config: Config) -> DataFrame:
    """Add `owner_source` and `owner_id`. A row that could not be read is its record's if the id stands in its place."""
    is_unread = F.isnull("record_id")
    owners = {
        f"owner_{part}": F.when(is_unread, _cell(columns, column)).otherwise(F.col(known))
        for part, column, known in (("source", config.source, "source"), ("id", config.id, "record_id"))
    }
    return rejected.withColumns(owners)


def without_rows_of(rejected: DataFrame, keys: DataFrame, columns: T.StructType, config: Config) -> DataFrame:
    """Less the rows of the records with this `source` and `id`."""
    keys = keys.select(F.col("source").alias("its_source"), F.col("id").alias("its_id"))
    is_theirs = (F.col("owner_id") == F.col("its_id")) & F.col("owner_source").eqNullSafe(F.col("its_source"))
    return with_owners(rejected, columns, config).join(keys, is_theirs, "anti").select(*rejected.columns)


def _cell(columns: T.StructType, name: str | None) -> Column:
    """A column's value in a row's raw text: by its name in JSON, and else by its place."""
    if name is None:
        return F.lit(None).cast("string")
    by_name = F.regexp_extract("raw", rf'"{re.escape(name)}"\s*:\s*"?([^",}}]*)', 1)
    by_place = F.get(F.split("raw", "[,;\t|]"), columns.names.index(name))
    cell = F.when(F.col("raw").rlike(r"^\s*\{"), by_name).otherwise(by_place)
    return F.nullif(F.regexp_replace(cell, r'^[\s"]+|[\s"]+$', ""), F.lit(""))
