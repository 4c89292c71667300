"""Small things asked of a Spark session, in ways that work alike from Spark 3.5 on."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.spark.kinds import SCANNED
from dedupe_spark.spark.parcels import Parcel
from dedupe_spark.spark.shards import Shards


@contextmanager
def with_settings(spark: SparkSession, settings: Mapping[str, str]) -> Iterator[None]:
    """The session may be the caller's, so it is left as it was found."""
    before = {key: spark.conf.get(key, None) for key in settings}
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, previous in before.items():
            spark.conf.unset(key) if previous is None else spark.conf.set(key, previous)


def checkpoint(frame: DataFrame, _name: str = "") -> DataFrame:
    """Materialise without a folder of our own: in the session's checkpoint folder, or else on the executors."""
    return frame.checkpoint() if frame.sparkSession.sparkContext.getCheckpointDir() else frame.localCheckpoint()


def small_frame(spark: SparkSession, rows: pa.Table) -> DataFrame:
    return Shards.from_parcels(spark, [Parcel(SCANNED, rows)], 1).to_frame(SCANNED, from_arrow_schema(rows.schema))
