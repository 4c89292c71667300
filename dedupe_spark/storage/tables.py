"""Catalog and Delta tables: what Spark needs for them, and their names."""

import re

import pyspark
from pyspark.sql import DataFrame, SparkSession

from dedupe_spark.errors import ConfigError
from dedupe_spark.spark.columns import quoted

_SPARK_SERIES = ".".join(pyspark.__version__.split(".")[:2])
DELTA_PACKAGE = (
    "io.delta:delta-spark_2.12:3.3.2" if _SPARK_SERIES == "3.5" else f"io.delta:delta-spark_{_SPARK_SERIES}_2.13:4.4.1"
)
DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "4",  # the default spends 50 tasks on reading a short log
}
# Spark's default catalog forgets its tables when the process ends.
CATALOG_SETTINGS = {"spark.sql.catalogImplementation": "hive"}

_NAME_PART = r"`(?:[^`]|``)+`|[^.`][^.]*"


def name_parts(name: str) -> list[str]:
    """Split `schema.table` at its dots. Backticks keep a dot inside a part."""
    if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", name):
        raise ConfigError(f"{name!r} is not a table name. Write schema.table, with backticks round a part with a dot.")
    parts = re.findall(_NAME_PART, name)
    return [part[1:-1].replace("``", "`") if re.fullmatch("`.+`", part) else part for part in parts]


def quoted_table(name: str, mark: str = "`") -> str:
    return ".".join(quoted(part, mark) for part in name_parts(name))


def require_delta(spark: SparkSession) -> None:
    if (
        "delta"
        not in f"{spark.conf.get('spark.sql.extensions', '')} {spark.conf.get('spark.sql.sources.default')}".lower()
    ):
        settings = " ".join(f"--conf {key}={value}" for key, value in list(DELTA_SETTINGS.items())[:2])
        raise ConfigError(
            "This Spark session cannot use Delta tables. For a remote input, set input.format to delta. "
            f"With spark-submit, add --packages {DELTA_PACKAGE} {settings}"
        )


def read_delta(spark: SparkSession, path: str) -> DataFrame:
    require_delta(spark)
    return spark.read.format("delta").load(path)
