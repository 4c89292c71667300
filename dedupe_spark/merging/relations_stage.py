"""The table `relations`: clusters that are editions of one series, or siblings."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.schemas import RELATIONS
from dedupe_spark.scoring.verdicts import RELATED


def relations_of(pairs: DataFrame, members: DataFrame) -> DataFrame:
    """Each two clusters that a pair with the verdict `series` or `sibling` links."""
    related = pairs.where(F.col("verdict").isin(*(each.value for each in RELATED)))
    for side in ("left", "right"):
        ends = members.select("source", "record_id", F.col("cluster_id").alias(side))
        is_end = (F.col(f"{side}_id") == F.col("record_id")) & F.col(f"{side}_source").eqNullSafe(F.col("source"))
        related = related.join(ends, is_end, "inner").drop("source", "record_id")
    rows = related.where(F.col("left") != F.col("right")).select(
        F.least("left", "right"), F.greatest("left", "right"), "verdict"
    )
    return rows.toDF(*RELATIONS.names).distinct()
