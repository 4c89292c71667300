"""Put the tables made for the touched records in place of those records' rows in the previous run's tables."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from dedupe_spark.arrays import Array, contiguous, is_in, to_numpy
from dedupe_spark.decisions.review_stage import in_review_order
from dedupe_spark.publishing.finished import FinishedRun
from dedupe_spark.publishing.state import State
from dedupe_spark.publishing.stored_shards import stored_name
from dedupe_spark.spark.frames import collect_frame, kept_frame, small_frame
from dedupe_spark.spark.shared import Shared
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.parts import Filter
from dedupe_spark.storage.stored import Carried, Revised, Rows, Stored, frame_of

_BY_CLUSTER = ("merged", "members", "provenance", "clusters")


@dataclass(frozen=True)
class Superseded:
    """The part of a run that an update replaces: some records, their whole clusters, and the pairs between them."""

    work: WorkArea
    run: FinishedRun
    state: State  # as if the run had held nothing else
    cluster_sizes: Counter[int]
    keys: Any  # shared
    cluster_ids: Any  # shared

    def revise(self, new: Mapping[str, Rows]) -> dict[str, Rows]:
        """The tables whole. Any that does not go by cluster or by pair is whole already."""
        kept: dict[str, Filter] = dict.fromkeys(_BY_CLUSTER, partial(_outside, partial(_in_clusters, self.cluster_ids)))
        kept |= dict.fromkeys(("pairs", "review"), partial(_outside, partial(_are_between, self.keys)))
        tables: dict[str, Any] = dict(new)
        for name in kept.keys() & new.keys():
            added = small_frame(self.work, rows) if isinstance(rows := new[name], pa.Table) else rows
            assert not isinstance(added, Revised | Carried)
            tables[name] = Revised(self.work, self.run.tables[name], kept[name], added)
        if "review" in tables:
            tables["review"] = in_review_order(kept_frame(self.work, frame_of(tables["review"])))
        return tables


def superseded_by(work: WorkArea, run: FinishedRun, touched: Array) -> Superseded:
    """`touched` must hold whole clusters."""
    state = run.state
    records = kept_frame(work, records_among(work, state.records, touched))
    keys = Shared(_keys(collect_frame(work, records.select("source", "id")), "source", "id"))
    members = kept_frame(work, state.members.where(work, partial(_inside, partial(_are_members, keys))))
    ids, sizes = pc.value_counts(collect_frame(work, members.select("cluster_id"))["cluster_id"]).flatten()
    cluster_ids = Shared(ids)
    clusters = state.clusters.where(work, partial(_inside, partial(_in_clusters, cluster_ids)))
    narrowed = replace(
        state,
        record_count=len(keys.value),
        records=Stored(lambda: records),
        members=Stored(lambda: members),
        clusters=Stored(lambda: clusters),
    )
    return Superseded(work, run, narrowed, Counter(sizes.to_pylist()), keys, cluster_ids)


def records_among(work: WorkArea, records: Stored, record_hashes: Array) -> DataFrame:
    return records.where(work, partial(_inside, partial(_have_hashes, Shared(record_hashes))))


def revised_records(work: WorkArea, records: Stored, dropped: Array, added: DataFrame) -> Revised:
    return Revised(work, records, partial(_outside, partial(_have_hashes, Shared(dropped))), added)


def _inside(test: Callable[[pa.Table], Array], rows: pa.Table) -> pa.Table:
    return rows.filter(test(rows))


def _outside(test: Callable[[pa.Table], Array], rows: pa.Table) -> pa.Table:
    return rows.filter(~test(rows))


def _have_hashes(record_hashes: Any, rows: pa.Table) -> Array:
    return is_in(to_numpy(rows[stored_name("record_hash")]), record_hashes.value)


def _in_clusters(cluster_ids: Any, rows: pa.Table) -> Array:
    return to_numpy(pc.is_in(rows["cluster_id"], cluster_ids.value))


def _are_members(keys: Any, rows: pa.Table) -> Array:
    return to_numpy(pc.is_in(_keys(rows, "source", "record_id"), keys.value))


def _are_between(keys: Any, rows: pa.Table) -> Array:
    ends = pa.chunked_array([_keys(rows, f"{side}_source", f"{side}_id") for side in ("left", "right")])
    left, right = to_numpy(pc.is_in(ends, keys.value)).reshape(2, len(rows))
    return left & right


def _keys(rows: pa.Table, source: str, id: str) -> pa.Array:
    """One text for each source and id, which no other two give."""
    length = pc.binary_length(rows[source]).cast(pa.string())
    return contiguous(pc.binary_join_element_wise(length, rows[source], rows[id], ":", null_handling="replace"))
