"""Publish a deduplicated table in an output folder: for the commands, and for a result that is in a session."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import pyarrow as pa

from dedupe_spark import schemas
from dedupe_spark.config.models import Config
from dedupe_spark.pages import write_pages
from dedupe_spark.pipeline.attempt import Produced
from dedupe_spark.pipeline.pipeline import Context
from dedupe_spark.pipeline.regrouping import regroup
from dedupe_spark.pipeline.reporting import trend_entry, unpublished
from dedupe_spark.publishing.finished import FinishedRun, save_run
from dedupe_spark.publishing.gates import Totals, failed_gates
from dedupe_spark.publishing.health import worries_of
from dedupe_spark.publishing.index import INDEX_KINDS, SUPERSEDED_TABLE
from dedupe_spark.publishing.output import Output
from dedupe_spark.publishing.state import RECORDS_TABLE, decisions_table, load_state, matcher_tables, read_manifest
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.storage.stored import Carried, Rows
from dedupe_spark.storage.workspace import Folder

_EARLIER_RUNS = 60  # in the report's trend
Deduplicate = Callable[[Context, Folder | None], FinishedRun]  # given the folder of the published run


def produce_run(
    output: Output, run_id: str, config: Config, deduplicate: Deduplicate, context: Context, published: list[str]
) -> Produced:
    """Fill the run's folder. `published` has the ids of the runs so far."""
    folder, last = output.run(run_id), output.run(published[-1]) if published else None
    run, trend = deduplicate(context, last), read_manifest(last).get("trend", [])[-_EARLIER_RUNS:] if last else []
    # The manifest's trend outlasts pruned runs.
    save_run(folder, run, [*published, run_id], [*trend, trend_entry(run_id, run.report)])
    tables = {name: run.tables[name] for name in schemas.TABLES}
    report = run.report | {"worries": [each.text for each in worries_of(run.report, trend)]}
    refused = failed_gates(Totals.of(report), config.publish)
    return Produced(tables, tables, report, refused, lambda final: write_pages(StoredRun(folder), final, trend))


def stored_again(run: FinishedRun, context: Context, last: Folder | None) -> FinishedRun:
    """A finished run in the context's store: as it is, or else under the ids and decisions of the published one."""
    if last or run.snapshot is None:
        return regroup(run, run.recipe, load_state(last) if last else None, context)
    index, progress = run.snapshot.index, context.progress
    progress.stages |= run.report["stages"]
    progress.warnings[:0] = run.report["warnings"]
    large = (*schemas.TABLES, *(name for name, _ in index.tables_of(*INDEX_KINDS)))
    rows: dict[str, Rows] = {name: Carried(run.tables[name]) for name in large}
    rows |= {RECORDS_TABLE: Carried(run.state.records), **_small_tables(run)}
    with progress.stage("save"):
        tables = context.store(rows)
    report = unpublished(run.report) | {"stages": progress.stages, "warnings": progress.warnings}
    return replace(run, tables=tables, report=report)


def _small_tables(run: FinishedRun) -> Mapping[str, pa.Table]:
    """Those that are read without Spark, as one file."""
    assert run.snapshot
    tables = {"decisions": decisions_table(run.state.decisions), **matcher_tables(run.snapshot.matcher)}
    superseded = run.snapshot.index.superseded
    return tables if superseded is None else tables | {SUPERSEDED_TABLE: pa.table({"record_hash": superseded})}
