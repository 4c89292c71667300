"""The order of the stages in an update."""

from collections import Counter
from dataclasses import replace

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.arrays import Array
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.errors import ConfigError, InputError
from dedupe_spark.inference.notes import Notes
from dedupe_spark.inference.references import find_column
from dedupe_spark.pipeline import assembling, continuity, reporting
from dedupe_spark.pipeline.changes import Changes, Effects, effects_of
from dedupe_spark.pipeline.matching import Job
from dedupe_spark.pipeline.narrowing import Indexed
from dedupe_spark.pipeline.pipeline import Context
from dedupe_spark.pipeline.preparation import Prepared, raw_of
from dedupe_spark.pipeline.rematching import MOST_CHANGED, MOST_TOUCHED, Rematched, TooManyChanges, rematch
from dedupe_spark.pipeline.rerunning import StoredInput
from dedupe_spark.pipeline.summary import Summary
from dedupe_spark.publishing.finished import FinishedRun, Snapshot
from dedupe_spark.publishing.recipe import Recipe
from dedupe_spark.publishing.revising import Superseded, records_among, revised_records, superseded_by
from dedupe_spark.publishing.state import RECORDS_TABLE, matcher_tables
from dedupe_spark.publishing.stored_shards import records_to_store, stored_name
from dedupe_spark.records.identify_stage import row_columns
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records
from dedupe_spark.scoring.verdicts import RELATED
from dedupe_spark.spark.failures import reported_as
from dedupe_spark.spark.shards import Shards
from dedupe_spark.storage.stored import Stored


def update_run(earlier: FinishedRun, changes: Changes, context: Context) -> FinishedRun:
    """Apply the changes, and match again what they touch. Where that cannot be done, match the whole table."""
    recipe, snapshot, progress = earlier.recipe, earlier.snapshot, context.progress
    context = replace(context, options=replace(context.options, keep_distinct=recipe.keep_distinct))
    with progress.stage("changes") as counts, reported_as(InputError, "Could not read the changes"):
        effects = effects_of(context.work, changes, earlier, progress)
        counts |= effects.as_reported()
        given = StoredInput.of(earlier)
        given = given if effects.rejected is None else given.with_rejected(context.work, effects.rejected)
    marker = changes.deleted_when and find_column(changes.deleted_when.column, recipe.applied.compared_columns)
    if marker:
        recipe, why = _ignoring(recipe, marker), f"the column {marker!r} is no longer to be compared"
    elif snapshot is None:
        why = "the published run is of an earlier release"
    elif snapshot.index.superseded is not None and len(snapshot.index.superseded) > MOST_TOUCHED:
        why = "updates have reached too many records since the last full run"
    else:
        try:
            return _revise(earlier, snapshot, effects, given, context)
        except TooManyChanges:
            why = "the changes reach too many records"
    progress.warn(f"this update matches the whole table, since {why}.")
    result = replace(given, records=effects.applied_to(given.records)).run_alike(recipe, context)
    rematched = {"records_matched": result.state.record_count, "pairs_scored": progress.stages["score"]["pairs"]}
    result.report["update"] = effects.as_reported() | rematched
    return result


def _revise(
    earlier: FinishedRun, snapshot: Snapshot, effects: Effects, given: StoredInput, context: Context
) -> FinishedRun:
    work, store, progress, config = context.work, context.store, context.progress, earlier.recipe.applied
    if effects.changed > MOST_CHANGED or effects.counts.total() > MOST_TOUCHED:
        raise TooManyChanges
    with progress.stage("load"):
        changed, index = effects.hashes(), snapshot.index.keep(work, earlier.tables)
        replaced = np.concatenate((changed.renewed, changed.restated, changed.deleted))
        stored = store(
            {RECORDS_TABLE: revised_records(work, earlier.state.records, replaced, records_to_store(effects.written))}
        )
        records = replace(effects.written, shards=_keys_of(stored[RECORDS_TABLE], index))

    def rows_of(record_hashes: Array, shards: int) -> Records:
        rows = records_among(work, stored[RECORDS_TABLE], record_hashes).select(
            *row_columns(records.columns, records.salt)
        )
        return replace(records, shards=Shards.from_frame(work, rows, ROWS, "record_hash", shards))

    job = Job(config, records.count, context.options, progress)
    loaded = continuity.load_decisions(records, config, context.decisions, earlier.state, progress)
    table = Indexed(index, earlier.state.record_count, snapshot.matcher, snapshot.limits)
    named = np.array(loaded.named, np.int64)
    rematched = rematch(table, changed, lambda *some: raw_of(rows_of(*some), config), named, loaded.resolved, job)
    matched, touched = rematched.matched, rematched.touched.everyone
    with progress.stage("gather"):
        state_tables = snapshot.index.revised(earlier.tables, rematched.touched, rematched.index)
        state_tables |= matcher_tables(matched.scored.matcher)
        superseded = superseded_by(work, earlier, touched)
        some = replace(rows_of(touched, matched.components.count), count=len(touched) - len(changed.deleted))
    prepared = Prepared(some, config, Notes(), given.rejected, given.rejected_count, config, config)
    continued = continuity.continue_from(
        superseded.state, Stored(lambda: records_to_store(some)), prepared, matched, loaded, job
    )
    reporting.warn_of_values(matched, progress)
    merged = assembling.merge(
        prepared,
        matched,
        matched.keyed.junk,
        continued,
        lambda tables: store(superseded.revise(tables) | state_tables),
        progress,
    )
    summary = _whole(Summary.of(prepared, matched, continued), superseded, rematched, merged["review"].frame)
    tables = stored | merged | assembling.trace(merged, summary, continued, store, progress)

    snapshot = snapshot.after_update(matched.scored.matcher, snapshot.index.after(rematched.touched), effects.changed)
    reporting.warn_of_drift(snapshot, progress)
    counts = effects.as_reported() | {"records_matched": some.count, "pairs_scored": rematched.pairs_scored}
    progress.stages["score"] |= rematched.pair_counts.as_reported()  # as the pages and `audit` read them
    report = reporting.report_of(summary, matched, continued, snapshot, progress)
    report = reporting.with_earlier_findings(report, earlier.report) | {"update": counts}
    state = assembling.state_of(records, config, tables, continued)
    return replace(
        earlier, state=state, tables=tables, report=report, snapshot=snapshot, previous=earlier.state, shards=None
    )


def _keys_of(records: Stored, like: Shards) -> Shards:
    """ROWS with only the ids, which are read only if a decision names one."""
    keys = records.frame.select(F.col(stored_name("record_hash")).alias("record_hash"), "source", "id")
    return Shards.scan_as(like.work, keys, ROWS, like.count)


def _whole(part: Summary, superseded: Superseded, rematched: Rematched, review: DataFrame) -> Summary:
    """The touched records' summary, with the rest of the earlier run."""
    before = superseded.run.state.record_count
    untouched = before - superseded.state.record_count
    sizes = Counter({int(size): clusters for size, clusters in superseded.run.report["cluster_sizes"].items()})
    return Summary(
        part.records + untouched,
        part.rejected,
        dict(sorted((sizes - superseded.cluster_sizes + Counter(part.cluster_sizes)).items())),
        review.count(),
        part.has_relations or any(each in rematched.pair_counts.by_verdict for each in RELATED),
        before,
        part.kept_id + untouched,
    )


def _ignoring(recipe: Recipe, column: str) -> Recipe:
    if recipe.is_tuned:
        raise ConfigError(f"--deleted-when: the run's model was tuned with {column!r} compared. Use --deleted instead.")
    given, wanted = recipe.given, recipe.given.candidates
    similar = wanted.similar and (tuple(name for name in wanted.similar if name != column) or None)
    blocks = wanted.blocks and tuple(block for block in wanted.blocks if all(part.field != column for part in block))
    candidates = wanted.model_copy(update={"similar": similar, "blocks": blocks})
    fields = given.fields | {column: FieldConfig(type="ignore")}
    return replace(recipe, given=given.model_copy(update={"fields": fields, "candidates": candidates}))
