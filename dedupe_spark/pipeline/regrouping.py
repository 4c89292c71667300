"""Cluster and merge again from a run's scored pairs: under another threshold, or after another run."""

from dataclasses import replace

from dedupe_spark.candidates.kinds import LONE_WORDS, SKETCHES
from dedupe_spark.features.kinds import FEATURES, JUNK, VOID_KEYS
from dedupe_spark.inference.notes import Notes, render
from dedupe_spark.pipeline import assembling, continuity, matching, reporting
from dedupe_spark.pipeline.matching import Grouped, Job
from dedupe_spark.pipeline.pipeline import Context
from dedupe_spark.pipeline.preparation import Prepared
from dedupe_spark.pipeline.rerunning import StoredInput
from dedupe_spark.pipeline.summary import Summary
from dedupe_spark.publishing.finished import FinishedRun, Snapshot
from dedupe_spark.publishing.index import IndexLayout, index_tables
from dedupe_spark.publishing.recipe import Recipe
from dedupe_spark.publishing.state import RECORDS_TABLE, State, matcher_tables
from dedupe_spark.records.identify_stage import row_columns
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records
from dedupe_spark.scoring.kinds import JUDGED, NEIGHBOURS, SCORED
from dedupe_spark.scoring.rejudging_stage import Rejudging, judged_from, rejudge
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.stored import Carried


def regroup(earlier: FinishedRun, recipe: Recipe, previous: State | None, context: Context) -> FinishedRun:
    """What a run under this recipe would give after `previous`. It may differ from the earlier one in its threshold."""
    options = replace(context.options, keep_distinct=recipe.keep_distinct, model=recipe.model)
    context, given = replace(context, options=options, decisions=earlier.state.decisions), StoredInput.of(earlier)
    if (snapshot := earlier.snapshot) is None:
        context.progress.warn("the whole table is matched again, since the run is of an earlier release.")
        return given.run_alike(recipe, context, previous)
    work, store, progress, config, state = context.work, context.store, context.progress, recipe.applied, earlier.state
    with progress.stage("load"):
        held = earlier.shards if earlier.shards and earlier.shards.work is work else _load(earlier, snapshot, work)
        index = held.only(FEATURES, NEIGHBOURS, JUNK, SCORED)
    records = Records(
        held.only(ROWS), state.columns, state.record_count, snapshot.salt, state.hashed_columns, state.has_float_keys
    )
    prepared = Prepared(records, config, Notes(), given.rejected, given.rejected_count, recipe.given, recipe.resolved)
    job, matcher = Job(config, records.count, options, progress), replace(snapshot.matcher, config=config)
    loaded = continuity.load_decisions(records, config, context.decisions, previous, progress)
    with progress.stage("verdicts"):
        rejudging = Rejudging(snapshot.matcher.config, index.share(matcher), recipe.keep_distinct)
        judged = rejudge(index + held.only(JUDGED), rejudging)
        scored = matching.with_decisions(
            index.only(FEATURES, NEIGHBOURS), judged, rejudging.matcher, [], loaded.resolved
        )
    progress.stages["score"] = {"seconds": 0, **judged.counts.as_reported()}  # as the pages and `audit` read them
    components = matching.components(scored, job)
    grouped = Grouped(scored, components, matching.consistency(scored, components, job))
    with progress.stage("store"):
        unchanged = held.only(SKETCHES, LONE_WORDS, VOID_KEYS)
        new = index_tables(scored.records + index.only(JUNK) + unchanged + judged.pairs + components)
        stored = store({RECORDS_TABLE: Carried(state.records), **new, **matcher_tables(matcher)})
    continued = continuity.continue_from(previous, stored[RECORDS_TABLE], prepared, grouped, loaded, job)
    summary = Summary.of(prepared, grouped, continued)
    merged = assembling.merge(prepared, grouped, index, continued, store, progress)
    tables = stored | assembling.trace(merged, summary, continued, store, progress)
    return FinishedRun(
        assembling.state_of(records, config, tables, continued),
        tables,
        reporting.regrouped_report(earlier.report, summary, grouped, continued, progress),
        render(config, Notes(dict(recipe.comments))),
        recipe,
        replace(snapshot, matcher=matcher, index=IndexLayout(index.count)),
        previous,
        held.only(ROWS, FEATURES, NEIGHBOURS, JUNK, SKETCHES, LONE_WORDS, VOID_KEYS) + judged.pairs,
    )


def _load(run: FinishedRun, snapshot: Snapshot, work: WorkArea) -> Shards:
    """What a run that is still in the work area has as its `shards`."""
    index = snapshot.index.keep(work, run.tables, (FEATURES, NEIGHBOURS, JUNK, SCORED))
    rows = run.state.records.frame.select(*row_columns(run.state.columns, snapshot.salt))
    return (
        index
        + snapshot.index.load(work, run.tables, SKETCHES, LONE_WORDS, VOID_KEYS)
        + Shards.from_frame(work, rows, ROWS, "record_hash", index.count)
        + judged_from(run.tables["pairs"].frame, snapshot.salt, snapshot.matcher.config, index)
    )
