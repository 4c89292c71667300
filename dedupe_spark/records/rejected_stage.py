"""Tell whose each rejected row is, so that it goes when its record does."""

import re

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.config.models import Config


def rows_of(rejected: DataFrame, keys: DataFrame, columns: T.StructType, config: Config, how: str) -> DataFrame:
    """Join the rows to the records that they are of. Those have a `source` and an `id`, here `its_source` and `its_id`.

    A row that could not be read is a record's if it has the id in its place, and it or its file names the source.
    """
    # A record that once had no source would otherwise take every source's unreadable rows with it.
    has_no_source = F.count("source").over(Window.partitionBy("id")) == 0
    keys = keys.select(F.col("source").alias("its_source"), F.col("id").alias("its_id"), has_no_source.alias("is_any"))
    is_unread, source = F.isnull("record_id"), F.col("its_source")
    owner = F.when(is_unread, _cell(columns, config.id)).otherwise(F.col("record_id"))
    names_source = F.col("is_any") | _words(F.concat_ws(" ", "location", "raw")).contains(_words(source))
    is_of_source = F.when(is_unread, names_source).otherwise(F.col("source").eqNullSafe(source))
    return rejected.join(keys, (owner == F.col("its_id")) & is_of_source, how)


def _words(text: Column) -> Column:
    return F.regexp_replace(F.concat(F.lit(" "), text, F.lit(" ")), r"[^\p{L}\p{N}]+", " ")


def _cell(columns: T.StructType, name: str | None) -> Column:
    """A column's value in a row's raw text: by its name in JSON, and else by its place."""
    if name is None:
        return F.lit(None).cast("string")
    by_name = F.regexp_extract("raw", rf'"{re.escape(name)}"\s*:\s*"?([^",}}]*)', 1)
    by_place = F.get(F.split("raw", "[,;\t|]"), columns.names.index(name))
    cell = F.when(F.col("raw").rlike(r"^\s*\{"), by_name).otherwise(by_place)
    return F.regexp_replace(cell, r'^[\s"]+|[\s"]+$', "")
