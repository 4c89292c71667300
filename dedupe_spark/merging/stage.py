"""Bring each cluster's records to the block that owns its id, and build there every table that has a row for it.

A record that is a cluster of its own is in that block already, and crosses no shuffle.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from dedupe_spark import schemas
from dedupe_spark.arrays import Array, is_in, positions_in, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError
from dedupe_spark.merging.merged import Layout, cluster_ids, merge_clusters
from dedupe_spark.merging.rules import time_column
from dedupe_spark.records.records import Records, text_names
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Blocks, BlockTable

_PREFERRED = ("preferred_source", "preferred_id")


@dataclass(frozen=True)
class Merging:
    config: Config
    set_aside: Mapping[str, Sequence[str]]
    now: datetime


def check_rules(config: Config, columns: T.StructType) -> None:
    """Refuse before matching what merging could not do."""
    for name, rule in config.merge.fields.items():
        place, kind = f"merge.fields.{name}", columns[name].dataType
        if name in (config.id, config.source):
            raise ConfigError(f"{place}: this column names the preferred record, so it can have no rule")
        if rule.rule == "unite" and not isinstance(kind, T.StringType | T.ArrayType):
            raise ConfigError(f"{place}: only arrays and text can be united, and this column is {kind.simpleString()}")
        if rule.rule in ("newest", "oldest") and not time_column(rule, config):
            raise ConfigError(f"{place}: name the time column, as in {{rule: {rule.rule}, by: updated_at}}")
    if config.merge.sources and not config.source:
        raise ConfigError("merge.sources needs to know each record's source: name its column with --source")


def merge(records: Records, clustered: Blocks, dates: Blocks | None, merging: Merging) -> dict[str, BlockTable]:
    """`clustered` has "membership" and "weakest". After an earlier run it also has "lineage" and "gone", and `dates`
    has "since": when each of that run's clusters last changed."""
    announced = clustered.only("membership", "weakest", "lineage", "gone").step(_announce).deliver()
    arrived = (records.blocks + announced).step(_send_away).deliver()
    gathered = records.blocks + announced + arrived
    layout = Layout(text_names(records.columns), schemas.merged_names(records.columns.names))
    built = (gathered + dates if dates else gathered).step(partial(_build, layout, merging))
    published = {
        "merged": schemas.merged(records.columns, has_times=bool(merging.config.merge.seen_at)),
        "members": schemas.MEMBERS,
        "provenance": schemas.PROVENANCE,
        "clusters": schemas.CLUSTERS,
        "changes": schemas.CHANGES,
    }
    return {name: BlockTable(built, name, schema) for name, schema in published.items()}


def _announce(inbox: Inbox) -> Iterator[Parcel]:
    for kind, owner in {"membership": "number", "weakest": "cluster", "lineage": "cluster", "gone": "previous"}.items():
        if kind in inbox:
            rows = inbox[kind]
            yield from inbox.send(kind, rows, to_numpy(rows[owner]))


def _own_rows(inbox: Inbox) -> tuple[pa.Table, Array]:
    """With their clusters, and whether each belongs in this block."""
    rows = pa.concat_tables(inbox.tables["rows"])
    clusters = to_numpy(rows["number"]).copy()
    if "membership" in inbox:
        membership = inbox["membership"]
        clusters[positions_in(clusters, membership["number"])] = to_numpy(membership["cluster"])
    return rows.append_column("cluster", pa.array(clusters)), inbox.owner(clusters) == inbox.block


def _send_away(inbox: Inbox) -> Iterator[Parcel]:
    if "membership" in inbox:
        rows, stays = _own_rows(inbox)
        leaving = rows.filter(~stays)
        yield from inbox.send("arrived", leaving, to_numpy(leaving["cluster"]))


def _build(layout: Layout, merging: Merging, inbox: Inbox) -> Iterator[Parcel]:
    if "gone" in inbox:
        yield Parcel("changes", _changes(inbox["gone"], None))
    parts = list(inbox.tables.get("arrived", ()))
    if "rows" in inbox:
        rows, stays = _own_rows(inbox)
        parts.append(rows.filter(stays))
    if not sum(map(len, parts)):
        return
    built = merge_clusters(pa.concat_tables(parts).combine_chunks(), layout, merging.config, merging.set_aside)
    yield from (Parcel(name, getattr(built, name)) for name in ("merged", "members", "provenance"))
    changed = np.zeros(0, np.int64)
    if "lineage" in inbox:
        lineage = inbox["lineage"]
        changes = _changes(lineage, built.leaders.take(positions_in(built.leaders["cluster"], lineage["cluster"])))
        is_news = to_numpy(pc.not_equal(changes["change"], "preferred")) | ~_has_same_leader(changes)
        changed = to_numpy(lineage["cluster"])[is_news]
        yield Parcel("changes", changes.filter(is_news))
    if "weakest" in inbox:
        yield Parcel("clusters", _clusters(built.leaders, changed, merging.now, inbox))


def _changes(lineage: pa.Table, leaders: pa.Table | None) -> pa.Table:
    previous = pc.if_else(lineage["previous"].is_valid(), cluster_ids(to_numpy(lineage["previous"], 0)), None)
    today = {
        name: pa.nulls(len(lineage), pa.string()) if leaders is None else leaders[name]
        for name in ("cluster_id", *_PREFERRED)
    }
    earlier = {f"previous_{name}": lineage[f"previous_{name}"] for name in _PREFERRED}
    return pa.table({"change": lineage["change"], "previous_cluster_id": previous, **today, **earlier})


def _has_same_leader(changes: pa.Table) -> Array:
    same = np.ones(len(changes), bool)
    for today, earlier in ((changes[name], changes[f"previous_{name}"]) for name in _PREFERRED):
        same &= to_numpy(pc.equal(today, earlier), False) | to_numpy(pc.and_(today.is_null(), earlier.is_null()))
    return same


def _clusters(leaders: pa.Table, changed: Array, now: datetime, inbox: Inbox) -> pa.Table:
    """A cluster that has not changed keeps its `decided_at`."""
    weakest = inbox["weakest"]
    clusters = to_numpy(weakest["cluster"])
    decided_at = pa.repeat(pa.scalar(now, pa.timestamp("us", "UTC")), len(clusters))
    if "since" in inbox:
        since = inbox["since"]
        at = positions_in(since["cluster"], clusters)
        earlier = since["decided_at"].take(pa.array(at, mask=(at < 0) | is_in(clusters, changed)))
        decided_at = pc.coalesce(earlier.cast(decided_at.type), decided_at)
    leaders = leaders.take(positions_in(leaders["cluster"], clusters))
    columns = {name: table[name] for table in (leaders, weakest) for name in table.column_names}
    return pa.table(columns | {"decided_at": decided_at})
