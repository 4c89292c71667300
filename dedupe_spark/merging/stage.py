"""Bring each cluster's records to the shard that owns its id, and build there every table that has a row for it.

A record that is a cluster of its own is in that shard already, and crosses no shuffle.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import types as T

from dedupe_spark import schemas
from dedupe_spark.arrays import Array, is_in, positions_in, to_numpy
from dedupe_spark.clustering.kinds import MEMBERSHIP, WEAKEST_LINKS
from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError
from dedupe_spark.features.kinds import JUNK
from dedupe_spark.features.table import watched_keys, whole_column_of
from dedupe_spark.merging.kinds import CHANGED, DECIDED_AT, GONE
from dedupe_spark.merging.merged import Layout, cluster_ids, junk_name, merge_clusters
from dedupe_spark.merging.rules import time_column
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records, text_names
from dedupe_spark.spark.kinds import RECORD, TEXT, declare
from dedupe_spark.spark.parcels import Inbox, Parcel, to_owners
from dedupe_spark.spark.shards import Shards, ShardTable

_PREFERRED = ("preferred_source", "preferred_id")


_OWNERS = {MEMBERSHIP: "record_hash", WEAKEST_LINKS: "cluster", CHANGED: "cluster", GONE: "previous"}
_ARRIVED = declare("arrived rows", record_hash=RECORD, cluster=RECORD)  # and the rest of ROWS
# `schemas` has their other columns.
_PUBLISHED = {
    name: declare(name, cluster_id=TEXT) for name in ("merged", "members", "provenance", "clusters", "changes")
}


@dataclass(frozen=True)
class Merging:
    config: Config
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


def merge(
    records: Records, junk: Shards, clustered: Shards, dates: Shards | None, merging: Merging
) -> dict[str, ShardTable]:
    """Build `merged`, `members`, `provenance`, `clusters` and `changes`.

    `clustered` has MEMBERSHIP and WEAKEST_LINKS. After an earlier run it also has CHANGED and GONE, and `dates` has
    DECIDED_AT.
    """
    announced = clustered.only(*_OWNERS).step_each(to_owners(_OWNERS)).keep().deliver()
    arrived = (records.shards + junk + announced.only(MEMBERSHIP)).step(partial(_send_away, merging.config)).deliver()
    gathered = records.shards + junk + announced + arrived
    layout = Layout(text_names(records.columns), schemas.merged_names(records.columns.names))
    built = (gathered + dates if dates else gathered).step(partial(_build, layout, merging)).keep()
    published = schemas.published(records.columns, has_times=bool(merging.config.merge.seen_at))
    return {name: ShardTable(built, kind, published[name]) for name, kind in _PUBLISHED.items()}


def _own_rows(inbox: Inbox, config: Config) -> tuple[pa.Table, Array]:
    """This shard's rows with their clusters and their marks of JUNK, and whether each belongs here."""
    rows = inbox.chunked(ROWS)
    clusters = to_numpy(rows["record_hash"]).copy()
    for column in sorted({whole_column_of(key, config) or "" for key in watched_keys(config)} - {""}):
        holders = to_numpy(inbox[JUNK].filter(pc.equal(inbox[JUNK]["column"], column))["record_hash"])
        rows = rows.append_column(junk_name(column), pa.array(is_in(to_numpy(rows["record_hash"]), holders)))
    if MEMBERSHIP in inbox:
        membership = inbox[MEMBERSHIP]
        clusters[positions_in(clusters, membership["record_hash"])] = to_numpy(membership["cluster"])
    return rows.append_column("cluster", pa.array(clusters)), inbox.owner(clusters) == inbox.shard


def _send_away(config: Config, inbox: Inbox) -> Iterator[Parcel]:
    if MEMBERSHIP in inbox:
        rows, stays = _own_rows(inbox, config)
        leaving = rows.filter(~stays)
        yield from inbox.send(_ARRIVED, leaving, to_numpy(leaving["cluster"]))


def _build(layout: Layout, merging: Merging, inbox: Inbox) -> Iterator[Parcel]:
    if GONE in inbox:
        yield Parcel(_PUBLISHED["changes"], _changes(inbox[GONE], None))
    parts = list(inbox.tables.get(_ARRIVED.name, ()))
    if ROWS in inbox:
        rows, stays = _own_rows(inbox, merging.config)
        parts.append(rows.filter(stays))
    if not sum(map(len, parts)):
        return
    built = merge_clusters(pa.concat_tables(parts).combine_chunks(), layout, merging.config)
    yield from (Parcel(_PUBLISHED[name], getattr(built, name)) for name in ("merged", "members", "provenance"))
    changed = np.zeros(0, np.int64)
    if CHANGED in inbox:
        lineage = inbox[CHANGED]
        changes = _changes(lineage, built.preferred.take(positions_in(built.preferred["cluster"], lineage["cluster"])))
        is_news = to_numpy(pc.not_equal(changes["change"], "preferred")) | ~_has_same_preferred(changes)
        changed = to_numpy(lineage["cluster"])[is_news]
        yield Parcel(_PUBLISHED["changes"], changes.filter(is_news))
    if WEAKEST_LINKS in inbox:
        yield Parcel(_PUBLISHED["clusters"], _clusters(built.preferred, changed, merging.now, inbox))


def _changes(lineage: pa.Table, preferred: pa.Table | None) -> pa.Table:
    previous = pc.if_else(lineage["previous"].is_valid(), cluster_ids(to_numpy(lineage["previous"], 0)), None)
    today = {
        name: pa.nulls(len(lineage), pa.string()) if preferred is None else preferred[name]
        for name in ("cluster_id", *_PREFERRED)
    }
    earlier = {f"previous_{name}": lineage[f"previous_{name}"] for name in _PREFERRED}
    return pa.table({"change": lineage["change"], "previous_cluster_id": previous, **today, **earlier})


def _has_same_preferred(changes: pa.Table) -> Array:
    same = np.ones(len(changes), bool)
    for today, earlier in ((changes[name], changes[f"previous_{name}"]) for name in _PREFERRED):
        same &= to_numpy(pc.equal(today, earlier), False) | to_numpy(pc.and_(today.is_null(), earlier.is_null()))
    return same


def _clusters(preferred: pa.Table, changed: Array, now: datetime, inbox: Inbox) -> pa.Table:
    """The rows of `clusters`. One that has not changed keeps its `decided_at`."""
    weakest = inbox[WEAKEST_LINKS]
    clusters = to_numpy(weakest["cluster"])
    decided_at = pa.repeat(pa.scalar(now, pa.timestamp("us", "UTC")), len(clusters))
    if DECIDED_AT in inbox:
        since = inbox[DECIDED_AT]
        at = positions_in(since["cluster"], clusters)
        earlier = since["decided_at"].take(pa.array(at, mask=(at < 0) | is_in(clusters, changed)))
        decided_at = pc.coalesce(earlier.cast(decided_at.type), decided_at)
    preferred = preferred.take(positions_in(preferred["cluster"], clusters))
    columns = {name: table[name] for table in (preferred, weakest) for name in table.column_names}
    return pa.table(columns | {"decided_at": decided_at})
