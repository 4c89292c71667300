"""The queue of undecided pairs, each with both records' values."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.records import Records
from dedupe_spark.tables import PAIRS

_MOST_BROADCAST_PAIRS = 200_000


def review_queue(undecided: DataFrame, pairs: int, records: Records) -> DataFrame:
    """Likeliest first: those are the merges that a person's time is most likely to win."""
    values = F.struct(*(records.value(name).alias(name) for name in records.columns.names))
    queue = undecided if pairs else undecided.limit(0)
    for side in ("left", "right"):
        queue = F.broadcast(queue) if pairs <= _MOST_BROADCAST_PAIRS else queue
        queue = records.frame.select(F.col("number").alias(side), values.alias(f"{side}_record")).join(
            queue, side, "inner"
        )
    queue = queue.select(*PAIRS.names, "left_record", "right_record")
    order = F.desc("score"), "left_source", "left_id", "right_source", "right_id"
    return (
        queue.repartition(1).sortWithinPartitions(*order) if pairs <= _MOST_BROADCAST_PAIRS else queue.orderBy(*order)
    )
