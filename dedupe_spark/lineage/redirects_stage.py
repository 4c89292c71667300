"""The table `redirects`: where each retired cluster id leads today."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F


def redirects_of(earlier: DataFrame, changes: DataFrame) -> DataFrame:
    """Add today's joins to the earlier redirects. One that led to a retired cluster follows it, or leads to null."""
    retired = changes.where(F.col("change").isin("joined", "gone"))
    onward = retired.select(F.col("previous_cluster_id").alias("via"), F.col("cluster_id").alias("target"))
    followed = earlier.join(onward, F.col("cluster_id") == F.col("via"), "left").select(
        "previous_cluster_id", F.when(F.col("via").isNull(), F.col("cluster_id")).otherwise(F.col("target"))
    )
    return retired.where(F.col("change") == "joined").select("previous_cluster_id", "cluster_id").union(followed)
