"""Connected components of the duplicate links, on the driver or by GraphFrames."""

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import LongType, StructField, StructType

from dedupe_spark.blocks import Blocks, owner_of, route
from dedupe_spark.errors import ConfigError
from dedupe_spark.kernels.arrays import distinct, positions_in, to_numpy
from dedupe_spark.kernels.consistency import component_labels
from dedupe_spark.progress import Progress
from dedupe_spark.spark_calls import checkpoint, with_settings

MOST_DRIVER_LINKS = 20_000_000  # about 2 GB on the driver
_LINKS = StructType([StructField("left", LongType()), StructField("right", LongType())])


def has_graphframes(spark: SparkSession) -> bool:
    try:
        spark._jvm.java.lang.Thread.currentThread().getContextClassLoader().loadClass("org.graphframes.GraphFrame")  # type: ignore[union-attr]
    except Exception:
        return False
    return True


def require_graphframes(spark: SparkSession, package: str) -> None:
    if not has_graphframes(spark):
        raise ConfigError(
            f"GraphFrames is not on Spark's class path. Add `--packages {package}`, or use `--components driver`."
        )


def choose_method(blocks: Blocks, asked: str, links: int, progress: Progress) -> str:
    if asked != "auto" or links <= MOST_DRIVER_LINKS:
        return "driver" if asked == "auto" else asked
    if has_graphframes(blocks.spark):
        return "graphframes"
    progress.warn(f"{links:,} links may not fit the driver. With --components graphframes, the executors join them.")
    return "driver"


def on_driver(links: Blocks) -> Blocks:
    """Returns "components": the `number` and `component` of each linked record, in its block."""
    found = links.collect("links")
    if "links" not in found:
        return links.scatter([])
    left, right = (to_numpy(column) for column in found["links"].columns)
    numbers = distinct(np.concatenate((left, right)))
    labels = component_labels(len(numbers), positions_in(numbers, left), positions_in(numbers, right))
    components = pa.table({"number": numbers, "component": numbers[labels]})
    return links.scatter(route("components", components, owner_of(numbers, links.count)))


def by_graphframes(links: Blocks) -> Blocks:
    # Each of its many rounds shuffles several times, so 200 partitions would cost a small graph minutes.
    with with_settings(links.spark, {"spark.sql.shuffle.partitions": str(links.count)}):
        return _connected_components(links)


def _connected_components(links: Blocks) -> Blocks:
    from graphframes import GraphFrame

    # GraphFrames has given wrong components for input that was not materialised.
    durable = links.spark.sparkContext.getCheckpointDir() is not None
    edges = checkpoint(links.to_frame("links", _LINKS).toDF("src", "dst"))
    vertices = edges.select(F.explode(F.array("src", "dst")).alias("id")).distinct()
    components = GraphFrame(vertices, edges).connectedComponents(
        algorithm="two_phase", broadcastThreshold=-1, use_local_checkpoints=not durable
    )
    labelled = components.select(F.col("id").alias("number"), "component")
    blocks = Blocks.from_frame(labelled, "components", "number", links.count).keep()
    blocks.collect()
    components.unpersist()
    return blocks
