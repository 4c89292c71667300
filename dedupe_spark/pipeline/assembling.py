"""From clusters to the run's tables: store the state, merge, and trace the links between clusters."""

from collections.abc import Mapping
from datetime import UTC, datetime

from dedupe_spark import schemas
from dedupe_spark.clustering.kinds import PAIR_ROWS
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.review_stage import review_queue
from dedupe_spark.errors import DedupeError
from dedupe_spark.features.kinds import JUNK
from dedupe_spark.lineage.redirects_stage import redirects_of
from dedupe_spark.merging import stage as merging_stage
from dedupe_spark.merging.relations_stage import relations_of
from dedupe_spark.pipeline.continuity import Continued, dates_of
from dedupe_spark.pipeline.matching import Grouped, Matched
from dedupe_spark.pipeline.preparation import Prepared
from dedupe_spark.pipeline.summary import Summary
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.index import index_tables
from dedupe_spark.publishing.state import RECORDS_TABLE, State, decisions_table, matcher_tables
from dedupe_spark.publishing.stored_shards import records_table
from dedupe_spark.records.key import ends_of
from dedupe_spark.records.records import Records
from dedupe_spark.spark.shards import Shards, ShardTable
from dedupe_spark.storage.stored import Rows, Stored
from dedupe_spark.storage.workspace import Store


def store_state(records: Records, matched: Matched, store: Store, progress: Progress) -> dict[str, Stored]:
    """Store what later runs and the analysis commands read."""
    with progress.stage("store"):
        tables = index_tables(matched.index) | matcher_tables(matched.scored.matcher)
        return store({RECORDS_TABLE: records_table(records), **tables})


def merge(
    prepared: Prepared, grouped: Grouped, junk: Shards, continued: Continued, store: Store, progress: Progress
) -> dict[str, Stored]:
    """Build and store the tables that have a row for a cluster, a record or a pair."""
    records, queue, previous = prepared.records, continued.queue, continued.previous
    merging = merging_stage.Merging(prepared.config, datetime.now(UTC))
    with progress.stage("merge") as counts:
        counts["rows"] = records.count - grouped.clustered.clustered_records + grouped.clustered.clusters
        clustered = (continued.lineage or grouped.clustered).tables
        dates = dates_of(previous, records.shards) if previous else None
        return store(
            {
                **merging_stage.merge(records, junk.only(JUNK), clustered, dates, merging),
                "pairs": ShardTable(queue.tables, PAIR_ROWS, schemas.PAIRS),
                "review": review_queue(queue.tables, queue.review_pairs, records),
                "rejected": prepared.rejected,
            }
        )


def trace(
    merged: dict[str, Stored], summary: Summary, continued: Continued, store: Store, progress: Progress
) -> dict[str, Stored]:
    """Add the tables that link clusters and runs, and check that no record is lost."""
    with progress.stage("trace") as counts:
        links: dict[str, Rows] = {
            "decisions": decisions_table(continued.history),
            "relations": schemas.empty(schemas.RELATIONS),
            "redirects": schemas.empty(schemas.REDIRECTS),
        }
        if summary.has_relations:
            links["relations"] = relations_of(merged["pairs"].frame, merged["members"].frame)
        if continued.previous:
            links["redirects"] = redirects_of(continued.previous.redirects.frame, merged["changes"].frame)
        tables = merged | store(links)
        _check_nothing_is_lost(tables, summary.rows_out, summary.records)
        counts["members"] = summary.records
    return {name: tables[name] for name in schemas.TABLES}


def state_of(records: Records, config: Config, tables: Mapping[str, Stored], continued: Continued) -> State:
    """What the next run continues."""
    return State(
        runs=continued.previous.runs + 1 if continued.previous else 1,
        identity=(config.id, config.source),
        columns=records.columns,
        hashed_columns=records.hashed_columns,
        has_float_keys=records.has_float_keys,
        record_count=records.count,
        records=tables[RECORDS_TABLE],
        members=tables["members"],
        clusters=tables["clusters"],
        redirects=tables["redirects"],
        decisions=continued.history,
        departed=list(map(ends_of, continued.queue.departed)),
    )


def _check_nothing_is_lost(tables: dict[str, Stored], clusters: int, records: int) -> None:
    found = tables["merged"].count(), tables["members"].count()
    if found != (clusters, records):
        raise DedupeError(
            f"Expected {records:,} records in {clusters:,} rows, but merging gave {found[1]:,} in {found[0]:,}."
        )
