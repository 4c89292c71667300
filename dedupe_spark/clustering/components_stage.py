"""Connected components of the duplicate links, on the driver or by GraphFrames."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.arrays import distinct, positions_in, to_numpy
from dedupe_spark.clustering.consistency import component_labels
from dedupe_spark.clustering.kinds import COMPONENTS
from dedupe_spark.errors import ConfigError
from dedupe_spark.progress import Progress
from dedupe_spark.scoring.kinds import LINKS
from dedupe_spark.spark.calls import checkpoint, with_settings
from dedupe_spark.spark.kinds import FLAG, RECORD, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, owner_of, route, tally
from dedupe_spark.spark.shards import Shards

MOST_DRIVER_LINKS = 20_000_000  # about 2 GB on the driver
_LINKS_PER_PARTITION = 500_000
_EDGES = declare("edges", record_hash=RECORD, partner=RECORD)
_LABELLED = declare("labelled records", record_hash=RECORD, label=RECORD)
_END_LABELS = declare("labels of ends", lower=RECORD, label=RECORD, is_own=FLAG)
_BRIDGES = declare("bridges", src=RECORD, dst=RECORD)  # between labels, under GraphFrames' names
_JOINED = declare("joined labels", id=RECORD, component=RECORD)
_TALLY = declare_tally("components tally", "bridges")
ComponentMethod = Literal["auto", "graphframes", "driver"]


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


def choose_method(shards: Shards, asked: ComponentMethod, links: int, progress: Progress) -> ComponentMethod:
    """Settle `auto`: the driver while the links fit there, and else GraphFrames if its jar is present."""
    if asked != "auto" or links <= MOST_DRIVER_LINKS:
        return "driver" if asked == "auto" else asked
    if has_graphframes(shards.spark):
        return "graphframes"
    progress.warn(f"{links:,} links may not fit the driver. With --components graphframes, the executors join them.")
    return "driver"


def on_driver(links: Shards) -> Shards:
    """Find the COMPONENTS of LINKS with scipy, on the driver."""
    found = links.collect(LINKS)
    if LINKS not in found:
        return links.scatter([])
    left, right = (to_numpy(column) for column in found[LINKS].columns)
    record_hashes = distinct(np.concatenate((left, right)))
    labels = component_labels(len(record_hashes), positions_in(record_hashes, left), positions_in(record_hashes, right))
    components = pa.table({"record_hash": record_hashes, "component": record_hashes[labels]})
    return links.scatter(route(COMPONENTS, components, owner_of(record_hashes, links.count)))


def by_graphframes(links: Shards) -> Shards:
    """Find the COMPONENTS of LINKS on the executors.

    Each record first takes its lowest neighbour as a label, which settles every component that is a clique, as most
    are. GraphFrames, whose rounds cost far more, joins the labels that are still linked.
    """
    edges = links.only(LINKS).step(_both_ways).deliver()
    labelled = edges.step(_label).deliver()
    bridged = labelled.only(_END_LABELS).step(_find_bridges).keep()
    members = labelled.only(_LABELLED)
    if bridge_count := bridged.collect(_TALLY).totals(_TALLY)["bridges"]:
        # Each of its many rounds shuffles several times, so 200 partitions would cost a small graph minutes.
        partitions = bridge_count // _LINKS_PER_PARTITION + 1
        with with_settings(links.spark, {"spark.sql.shuffle.partitions": str(partitions)}):
            members += _connected_components(bridged, partitions)
    return members.step(_to_records).deliver()


def _both_ways(inbox: Inbox) -> Iterator[Parcel]:
    left, right = (to_numpy(column) for column in inbox[LINKS].columns)
    for one, other in ((left, right), (right, left)):
        yield from inbox.send(_EDGES, pa.table({"record_hash": one, "partner": other}), one)


def _label(inbox: Inbox) -> Iterator[Parcel]:
    """Both ends of a link send their label to the shard of its lower end."""
    ends, partners = (to_numpy(column) for column in inbox[_EDGES].columns)
    record_hashes = distinct(ends)
    labels, at = record_hashes.copy(), positions_in(record_hashes, ends)
    np.minimum.at(labels, at, partners)
    yield from inbox.send(_LABELLED, pa.table({"record_hash": record_hashes, "label": labels}), labels)
    lower = np.minimum(ends, partners)
    yield from inbox.send(_END_LABELS, pa.table({"lower": lower, "label": labels[at], "is_own": ends == lower}), lower)


def _find_bridges(inbox: Inbox) -> Iterator[Parcel]:
    lower, labels, is_own = (to_numpy(column) for column in inbox[_END_LABELS].columns)
    own = labels[is_own][positions_in(lower[is_own], lower)]
    bridges = pa.table({"src": own, "dst": labels}).filter(own != labels)
    if len(bridges := bridges.group_by(["src", "dst"], use_threads=False).aggregate([])):
        yield from (Parcel(_BRIDGES, bridges), tally(_TALLY, bridges=len(bridges)))


def _connected_components(bridged: Shards, partitions: int) -> Shards:
    from graphframes import GraphFrame

    # GraphFrames has given wrong components for input that was not materialised.
    durable = bridged.spark.sparkContext.getCheckpointDir() is not None
    edges = checkpoint(bridged.to_frame(_BRIDGES, from_arrow_schema(_BRIDGES.schema)).repartition(partitions))
    vertices = edges.select(F.explode(F.array("src", "dst")).alias("id")).distinct()
    components = GraphFrame(vertices, edges).connectedComponents(
        algorithm="two_phase", broadcastThreshold=-1, use_local_checkpoints=not durable
    )
    shards = Shards.from_frame(components.select("id", "component"), _JOINED, "id", bridged.count).keep()
    shards.collect()
    components.unpersist()
    return shards


def _to_records(inbox: Inbox) -> Iterator[Parcel]:
    record_hashes, components = (to_numpy(column) for column in inbox[_LABELLED].columns)
    if _JOINED in inbox:
        at = positions_in(inbox[_JOINED]["id"], components)
        components = np.where(at >= 0, to_numpy(inbox[_JOINED]["component"])[at], components)
    yield from inbox.send(COMPONENTS, pa.table({"record_hash": record_hashes, "component": components}), record_hashes)
