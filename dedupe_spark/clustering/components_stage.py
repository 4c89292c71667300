"""Connected components of the duplicate links, on the driver or by GraphFrames."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import LongType, StructField, StructType

from dedupe_spark.arrays import distinct, positions_in, to_numpy
from dedupe_spark.clustering.consistency import component_labels
from dedupe_spark.errors import ConfigError
from dedupe_spark.progress import Progress
from dedupe_spark.spark.calls import checkpoint, with_settings
from dedupe_spark.spark.parcels import Inbox, Parcel, owner_of, route
from dedupe_spark.spark.shards import Blocks

MOST_DRIVER_LINKS = 20_000_000  # about 2 GB on the driver
_LINKS_PER_PARTITION = 500_000
_BRIDGES = StructType([StructField("src", LongType()), StructField("dst", LongType())])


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
    """As `on_driver`. Each record first takes its lowest neighbour as a label, which settles every component that is
    a clique, as most are. GraphFrames, whose rounds cost far more, joins the labels that are still linked."""
    edges = links.only("links").step(_both_ways).deliver()
    labelled = edges.step(_label).deliver()
    bridged = labelled.only("met").step(_find_bridges).keep()
    tally = bridged.collect("tally")
    members = labelled.only("labelled")
    if "tally" in tally:
        # Each of its many rounds shuffles several times, so 200 partitions would cost a small graph minutes.
        partitions = int(to_numpy(tally["tally"]["bridges"]).sum()) // _LINKS_PER_PARTITION + 1
        with with_settings(links.spark, {"spark.sql.shuffle.partitions": str(partitions)}):
            members += _connected_components(bridged, partitions)
    return members.step(_to_records).deliver()


def _both_ways(inbox: Inbox) -> Iterator[Parcel]:
    left, right = (to_numpy(column) for column in inbox["links"].columns)
    for one, other in ((left, right), (right, left)):
        yield from inbox.send("edges", pa.table({"number": one, "partner": other}), one)


def _label(inbox: Inbox) -> Iterator[Parcel]:
    """Both ends of a link send their label to the block of its lower end."""
    ends, partners = (to_numpy(column) for column in inbox["edges"].columns)
    numbers = distinct(ends)
    labels, at = numbers.copy(), positions_in(numbers, ends)
    np.minimum.at(labels, at, partners)
    yield from inbox.send("labelled", pa.table({"number": numbers, "label": labels}), labels)
    lower = np.minimum(ends, partners)
    yield from inbox.send("met", pa.table({"lower": lower, "label": labels[at], "is_own": ends == lower}), lower)


def _find_bridges(inbox: Inbox) -> Iterator[Parcel]:
    lower, labels, is_own = (to_numpy(column) for column in inbox["met"].columns)
    own = labels[is_own][positions_in(lower[is_own], lower)]
    bridges = pa.table({"src": own, "dst": labels}).filter(own != labels)
    if len(bridges := bridges.group_by(["src", "dst"], use_threads=False).aggregate([])):
        yield from (Parcel("bridges", bridges), Parcel("tally", pa.table({"bridges": [len(bridges)]})))


def _connected_components(bridged: Blocks, partitions: int) -> Blocks:
    from graphframes import GraphFrame

    # GraphFrames has given wrong components for input that was not materialised.
    durable = bridged.spark.sparkContext.getCheckpointDir() is not None
    edges = checkpoint(bridged.to_frame("bridges", _BRIDGES).repartition(partitions))
    vertices = edges.select(F.explode(F.array("src", "dst")).alias("id")).distinct()
    components = GraphFrame(vertices, edges).connectedComponents(
        algorithm="two_phase", broadcastThreshold=-1, use_local_checkpoints=not durable
    )
    blocks = Blocks.from_frame(components.select("id", "component"), "joined", "id", bridged.count).keep()
    blocks.collect()
    components.unpersist()
    return blocks


def _to_records(inbox: Inbox) -> Iterator[Parcel]:
    numbers, components = (to_numpy(column) for column in inbox["labelled"].columns)
    if "joined" in inbox:
        at = positions_in(inbox["joined"]["id"], components)
        components = np.where(at >= 0, to_numpy(inbox["joined"]["component"])[at], components)
    yield from inbox.send("components", pa.table({"number": numbers, "component": components}), numbers)
