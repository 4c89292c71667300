"""What a run takes over from people and from the previous run, and the tables that say what became of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from dedupe_spark.arrays import matches
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import (
    Decision,
    ResolvedDecision,
    extended,
    latest,
    resolve_decisions,
    with_sources,
    with_spelling,
)
from dedupe_spark.decisions.stage import Settled, settle_queue
from dedupe_spark.errors import InputError
from dedupe_spark.lineage.spelling_stage import respelled, respellings
from dedupe_spark.lineage.stage import FACTS, Lineage, cluster_number, facts_of, trace_lineage
from dedupe_spark.merging.kinds import DECIDED_AT
from dedupe_spark.pipeline.matching import Grouped, Job
from dedupe_spark.pipeline.preparation import Prepared
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.state import State
from dedupe_spark.records.key import RecordKey, ends_of
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records, has_float_ids
from dedupe_spark.records.spelling import WITH_FRACTION, respeller, spellings
from dedupe_spark.scoring.pair_rows import scores_of, signals_of
from dedupe_spark.scoring.verdicts import Verdict
from dedupe_spark.spark.columns import record_hash_of
from dedupe_spark.spark.failures import reported_as
from dedupe_spark.spark.kinds import Kind, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally
from dedupe_spark.spark.shards import Shards
from dedupe_spark.storage.stored import Stored

_NAMED = Kind("named ids", ROWS.schema)
_TALLY = declare_tally("id tally", "fractions")


@dataclass(frozen=True)
class LoadedDecisions:
    """Every decision ever given, those that hold between today's records, and the pairs that an edit has parted."""

    history: list[Decision] = field(default_factory=list)
    resolved: list[ResolvedDecision] = field(default_factory=list)
    departed: list[tuple[int, int]] = field(default_factory=list)
    named: list[int] = field(default_factory=list)  # every record that any of them names


@dataclass(frozen=True)
class Continued:
    previous: State | None
    lineage: Lineage | None
    queue: Settled
    history: list[Decision]


def load_decisions(
    records: Records, config: Config, given: Sequence[Decision], previous: State | None, progress: Progress
) -> LoadedDecisions:
    """Add the given decisions to the stored ones, and find the records that they and the waiting pairs name."""
    stored, departed = (previous.decisions, previous.departed) if previous else ([], [])
    if previous and previous.identity != (config.id, config.source):
        progress.warn(
            f"the previous run had the id and source columns {previous.identity}, and this one has "
            f"{(config.id, config.source)}. A record whose id or source differs counts as a new one."
        )
    named = {key.id for pair in [*(each.pair for each in (*stored, *given)), *departed] for key in pair}
    if not named:
        return LoadedDecisions()
    with progress.stage("decisions") as counts:
        record_hashes, has_fractions = hashes_of(records, {each for one in named for each in spellings(one)})
        if has_float_ids(records.columns, config.id) or not has_fractions:
            respell = respeller(record_hashes)
            stored, given = (with_spelling(some, respell) for some in (stored, given))
            departed = [(respell(one), respell(other)) for one, other in departed]
        stored, given = (with_sources(some, record_hashes, has_sources=bool(config.source)) for some in (stored, given))
        history = extended(stored, given, datetime.now(UTC))
        resolved = resolve_decisions(history, record_hashes)
        counts |= {"new": len(history) - len(stored), "applied": len(resolved)}
    holding = [each for each in latest(history).values() if each.verdict != Verdict.UNDECIDED]
    if absent := sorted({str(key) for each in holding for key in each.pair if key not in record_hashes}):
        shown = ", ".join(absent[:5]) + (f" and {len(absent) - 5:,} more" if len(absent) > 5 else "")
        progress.warn(f"decisions name records that are not in the input: {shown}. They are kept for later runs.")
    waiting = [
        (record_hashes[one], record_hashes[other])
        for one, other in departed
        if one in record_hashes and other in record_hashes
    ]
    return LoadedDecisions(history, resolved, waiting, sorted(record_hashes.values()))


def continue_from(
    previous: State | None,
    stored_records: Stored,
    prepared: Prepared,
    grouped: Grouped,
    loaded: LoadedDecisions,
    job: Job,
) -> Continued:
    """Give today's clusters the previous run's ids, if there is such a run, and settle the review queue."""
    lineage = None
    if previous:
        with job.progress.stage("lineage") as counts, reported_as(InputError, "Could not read the previous run"):
            lineage = _inherit_ids(prepared, stored_records.frame, grouped.clustered.tables, previous)
            counts |= lineage.changes
    history = _with_signals(loaded.history, grouped.scored.decided, job.config)
    return Continued(previous, lineage, _queue(grouped, loaded, lineage, job), history)


def warn_if_most_are_gone(continued: Continued, progress: Progress) -> None:
    if not (continued.previous and continued.lineage):
        return
    before = continued.previous.record_count
    if (withdrawn := before - continued.lineage.stayed) > before / 2:
        progress.warn(
            f"{withdrawn:,} of the previous run's {before:,} records are not in this input, and count as withdrawn. "
            "A run replaces the whole table: to give only the changes, use `update`. With `publish.max_row_drop` in "
            "the config, the command refuses to publish such a drop."
        )


def dates_of(previous: State, like: Shards) -> Shards:
    """The previous run's DECIDED_AT, in as many shards as `like` has."""
    dates = previous.clusters.frame.select(cluster_number().alias("cluster"), "decided_at")
    return Shards.from_frame(like.work, dates, DECIDED_AT, "cluster", like.count)


def _with_signals(history: list[Decision], decided: pa.Table | None, config: Config) -> list[Decision]:
    """Give each decision the score and signals of the first run that applied it."""
    if decided is None:
        return history
    rows = decided.select(["left_source", "left_id", "right_source", "right_id"]).to_pylist()
    measured = zip(rows, scores_of(decided).tolist(), signals_of(decided, config).to_pylist(), strict=True)
    signals = {frozenset(ends_of(row)): {"score": score, **dict(values)} for row, score, values in measured}
    newest = latest(history)
    return [
        replace(each, signals=signals.get(each.pair)) if each.signals is None and newest[each.pair] is each else each
        for each in history
    ]


def _inherit_ids(prepared: Prepared, stored: DataFrame, clustered: Shards, previous: State) -> Lineage:
    records, config = prepared.records, prepared.config
    earlier, members = previous.records.frame, previous.members.frame
    if records.has_float_keys or previous.has_float_keys:
        changes = clustered.work.materialise(respellings(earlier, stored), "respellings")
        earlier, members = respelled(earlier, "id", changes), respelled(members, "record_id", changes)
    today, before = (stored, records.columns), (earlier, previous.columns)
    facts = facts_of(today, before, members, config.compared_columns, record_hash_of(records.salt))
    by_record = Shards.from_frame(clustered.work, facts, FACTS, "record_hash", clustered.count)
    return trace_lineage(by_record, clustered, previous.runs)


def _queue(grouped: Grouped, loaded: LoadedDecisions, lineage: Lineage | None, job: Job) -> Settled:
    scored, clustered = grouped.scored, grouped.clustered
    departed = [*loaded.departed, *(lineage.departed if lineage else ())]
    if not departed and all(decision.verdict is Verdict.DUPLICATE for decision in loaded.resolved):
        return Settled(clustered.tables, clustered.review_pairs, [])
    with job.progress.stage("queue") as counts:
        queue = settle_queue(
            scored.records,
            clustered.tables,
            loaded.resolved,
            departed,
            scored.matcher,
            keep_distinct=job.options.keep_distinct,
        )
        counts |= {"parted_by_edits": len(queue.departed), "review_pairs": queue.review_pairs}
    return queue


def hashes_of(records: Records, ids: set[str]) -> tuple[dict[RecordKey, int], bool]:
    """The records that have these ids, and whether any record's id is a number with a fraction."""
    picked = records.shards.step_each(partial(_pick, records.shards.share(pa.array(sorted(ids)))))
    found = picked.collect(_NAMED, _TALLY)
    record_hashes = {RecordKey(row["source"], row["id"]): row["record_hash"] for row in found[_NAMED].to_pylist()}
    return record_hashes, found.totals(_TALLY)["fractions"] > 0


def _pick(ids: Any, inbox: Inbox) -> Iterator[Parcel]:
    rows = inbox.chunked(ROWS).select(["source", "id", "record_hash"])
    yield Parcel(_NAMED, rows.filter(pc.is_in(rows["id"], ids.value)))
    yield tally(_TALLY, fractions=matches(rows["id"], WITH_FRACTION).sum())
