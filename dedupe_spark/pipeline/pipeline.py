"""The order of the stages in a full run."""

from collections.abc import Sequence
from dataclasses import dataclass

from dedupe_spark.decisions.history import Decision, ResolvedDecision
from dedupe_spark.inference.notes import render
from dedupe_spark.pipeline import assembling, continuity, matching, reporting
from dedupe_spark.pipeline.matching import Job, Matched, Options
from dedupe_spark.pipeline.preparation import Prepared
from dedupe_spark.pipeline.summary import Summary
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.finished import FinishedRun, Snapshot
from dedupe_spark.publishing.index import IndexLayout
from dedupe_spark.publishing.recipe import Recipe
from dedupe_spark.publishing.state import RECORDS_TABLE, State
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.workspace import Store


@dataclass(frozen=True)
class Context:
    """What a run or an update is given besides its records."""

    work: WorkArea
    store: Store  # writes or keeps each table
    progress: Progress
    options: Options
    decisions: Sequence[Decision] = ()


def match(raw: Shards, job: Job, decided: Sequence[ResolvedDecision] = ()) -> Matched:
    """From the compared columns as text to clusters."""
    normalised = matching.normalise(raw, job)
    keyed = matching.keys(normalised, job)
    candidates = matching.candidates(normalised, keyed, job)
    scored = matching.score(normalised, keyed, candidates, decided, job)
    components = matching.components(scored, job)
    clustered = matching.consistency(scored, components, job)
    return Matched(scored, components, clustered, normalised, keyed, candidates)


def deduplicate_records(prepared: Prepared, context: Context, previous: State | None = None) -> FinishedRun:
    """From identified records to every table."""
    records, config, store, progress = prepared.records, prepared.config, context.store, context.progress
    job = Job(config, records.count, context.options, progress)
    loaded = continuity.load_decisions(records, config, context.decisions, previous, progress)
    matched = match(prepared.raw_shards(), job, loaded.resolved)
    stored = assembling.store_state(records, matched, store, progress)
    continued = continuity.continue_from(previous, stored[RECORDS_TABLE], prepared, matched, loaded, job)
    continuity.warn_if_most_are_gone(continued, progress)
    reporting.warn_of_values(matched, progress)
    summary = Summary.of(prepared, matched, continued)
    merged = assembling.merge(prepared, matched, matched.keyed.junk, continued, store, progress)
    tables = stored | assembling.trace(merged, summary, continued, store, progress)
    snapshot = Snapshot(matched.scored.matcher, IndexLayout(records.shards.count), matched.keyed.limits, records.salt)
    recipe = Recipe(
        prepared.given, prepared.untuned, config, job.options.model, job.options.keep_distinct, prepared.notes.comments
    )
    report = reporting.report_of(summary, matched, continued, snapshot, progress)
    state = assembling.state_of(records, config, tables, continued)
    shards = records.shards + matched.index
    return FinishedRun(state, tables, report, render(config, prepared.notes), recipe, snapshot, previous, shards)
