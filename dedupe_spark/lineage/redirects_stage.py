"""The tables that tie a run to the previous one, and clusters to each other."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.schemas import RELATIONS


def redirects_of(earlier: DataFrame, changes: DataFrame) -> DataFrame:
    """An id that led to a cluster now retired follows it; if that cluster is gone, it leads to null."""
    retired = changes.where(F.col("change").isin("joined", "gone"))
    onward = retired.select(F.col("previous_cluster_id").alias("via"), F.col("cluster_id").alias("target"))
    followed = earlier.join(onward, F.col("cluster_id") == F.col("via"), "left").select(
        "previous_cluster_id", F.when(F.col("via").isNull(), F.col("cluster_id")).otherwise(F.col("target"))
    )
    return retired.where(F.col("change") == "joined").select("previous_cluster_id", "cluster_id").union(followed)


def relations_of(pairs: DataFrame, members: DataFrame) -> DataFrame:
    related = pairs.where(F.col("verdict") == "series")
    for side in ("left", "right"):
        ends = members.select("source", "record_id", F.col("cluster_id").alias(side))
        is_end = (F.col(f"{side}_id") == F.col("record_id")) & F.col(f"{side}_source").eqNullSafe(F.col("source"))
        related = related.join(ends, is_end, "inner").drop("source", "record_id")
    rows = related.where(F.col("left") != F.col("right")).select(
        F.least("left", "right"), F.greatest("left", "right"), "verdict"
    )
    return rows.toDF(*RELATIONS.names).distinct()
