"""Python functions as Spark's tasks."""

from collections.abc import Callable, Iterable, Sized
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.spark.worker import tune_worker

Batches = Iterable[pa.RecordBatch]


def map_batches(
    work: WorkArea, frame: DataFrame, function: Callable[[Batches], Batches], schema: StructType, name: str
) -> DataFrame:
    """`mapInArrow`, in workers that are tuned if they are ours."""
    is_tuned = work.tunes_workers

    def task(batches: Batches) -> Batches:
        if is_tuned:
            tune_worker()
        yield from function(batches)

    task.__name__ = name  # as Spark's plans show it
    return frame.mapInArrow(task, schema)


def one_task_each(work: WorkArea, items: Sized) -> DataFrame:
    """A partition for each item, with its position as `id`."""
    return work.spark.range(len(items), numPartitions=len(items))


def name_of(step: Callable[..., Any]) -> str:
    return getattr(step, "func", step).__name__.strip("_<>")
