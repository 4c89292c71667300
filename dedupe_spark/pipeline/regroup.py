"""Cluster and merge again from a run's scored pairs: under another threshold, or after another run."""

from dataclasses import replace

from dedupe_spark.inference.notes import Notes, render
from dedupe_spark.pipeline import continuity, matching, report, tables
from dedupe_spark.pipeline.job import Context, Job
from dedupe_spark.pipeline.prepare import Prepared
from dedupe_spark.pipeline.stored_input import StoredInput
from dedupe_spark.publishing.finished import FinishedRun
from dedupe_spark.publishing.recipe import Recipe
from dedupe_spark.publishing.run_folder import CANDIDATES_TABLE, FEATURES_TABLE, NEIGHBOURS_TABLE
from dedupe_spark.publishing.state import State
from dedupe_spark.scoring.rejudging_stage import rejudge
from dedupe_spark.scoring.stage import compared_part, count_pairs


def regroup(earlier: FinishedRun, recipe: Recipe, previous: State | None, context: Context) -> FinishedRun:
    """What a run under this recipe would give after `previous`. It may differ from the earlier one in its threshold."""
    options = replace(context.options, keep_distinct=recipe.keep_distinct, model=recipe.model)
    context, given = replace(context, options=options, decisions=earlier.state.decisions), StoredInput.of(earlier)
    if (snapshot := earlier.snapshot) is None or snapshot.unsettled is not None:
        why = "records were erased from the run" if snapshot else "the run is of an earlier release"
        context.progress.warn(f"the whole table is matched again, since {why}.")
        return given.run_alike(recipe, context, previous)
    records, config, progress, notes = given.records, recipe.applied, context.progress, Notes(dict(recipe.comments))
    job = Job(
        context.work.sized(snapshot.partitions, records.row_bytes),
        config,
        records.count,
        options,
        progress,
        context.store,
    )
    prepared = Prepared(
        records, config, notes, given.rejected, given.rejected_count, recipe.given, recipe.resolved, snapshot.partitions
    )
    decisions = continuity.load_decisions(records, config, context.decisions, previous, progress)
    matcher = replace(snapshot.matcher, config=config)

    with progress.stage("verdicts"):
        features, neighbours = (job.keep(earlier.tables[name], name) for name in (FEATURES_TABLE, NEIGHBOURS_TABLE))
        pairs, ends = earlier.tables[CANDIDATES_TABLE], compared_part(features, neighbours)
        judged = job.keep(
            rejudge(job.work, pairs, ends, snapshot.matcher.config, matcher, keep_distinct=recipe.keep_distinct),
            CANDIDATES_TABLE,
        )
        scored = matching.Scored(matcher, features, neighbours, judged, count_pairs(judged, config), [])
    progress.stages["score"] = {"seconds": 0, **scored.counts.as_reported()}  # as the pages and `audit` read them
    linked = matching.link(scored, decisions.resolved, job)
    clustered = matching.make_consistent(scored, linked, job)
    continued = continuity.continue_from(previous, records, scored, linked, clustered, decisions, job)

    state, stored = tables.store_whole(prepared, scored, linked, continued, job)
    snapshot, findings = replace(snapshot, matcher=matcher), report.earlier_findings(earlier.report, progress)
    figures = report.report_of(findings, given.rejected_count, scored, linked, continued, snapshot, job)
    return FinishedRun(state, stored, figures, render(config, notes), recipe, snapshot, previous)
