"""What a run takes over from people and from the previous run, and the tables that say what became of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import Decision, RecordKey, Ruling, extended, latest, rulings_of, with_sources
from dedupe_spark.lineage.stage import Lineage, cluster_number, facts_of, trace_lineage
from dedupe_spark.pipeline.preparation import Prepared
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.state import State, ends_of
from dedupe_spark.records.identify_stage import record_number
from dedupe_spark.records.records import Records
from dedupe_spark.scoring.pair_rows import scores_of, signals_of
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Blocks


@dataclass(frozen=True)
class Recalled:
    history: list[Decision] = field(default_factory=list)
    rulings: list[Ruling] = field(default_factory=list)
    departed: list[tuple[int, int]] = field(default_factory=list)


def recall(prepared: Prepared, given: Sequence[Decision], previous: State | None, progress: Progress) -> Recalled:
    """Add the given decisions to the stored ones, and find the records that they and the waiting pairs name."""
    config = prepared.config
    stored, departed = (previous.decisions, previous.departed) if previous else ([], [])
    if previous and previous.identity != (config.id, config.source):
        progress.warn(
            f"the previous run had the id and source columns {previous.identity}, and this one has "
            f"{(config.id, config.source)}. A record whose id or source differs counts as a new one."
        )
    named = {key.id for pair in [*(each.pair for each in (*stored, *given)), *departed] for key in pair}
    if not named:
        return Recalled()
    with progress.stage("decisions") as counts:
        numbers = _numbers_of(prepared.records, named)
        stored, given = (with_sources(some, numbers, has_sources=bool(config.source)) for some in (stored, given))
        history = extended(stored, given, datetime.now(UTC))
        rulings = rulings_of(history, numbers)
        counts |= {"new": len(history) - len(stored), "applied": len(rulings)}
    holding = [each for each in latest(history).values() if each.verdict != "undecided"]
    if absent := sorted({str(key) for each in holding for key in each.pair if key not in numbers}):
        shown = ", ".join(absent[:5]) + (f" and {len(absent) - 5:,} more" if len(absent) > 5 else "")
        progress.warn(f"decisions name records that are not in the input: {shown}. They are kept for later runs.")
    waiting = [(numbers[one], numbers[other]) for one, other in departed if one in numbers and other in numbers]
    return Recalled(history, rulings, waiting)


def with_signals(history: list[Decision], decided: pa.Table | None, config: Config) -> list[Decision]:
    """A decision keeps the score and signals of the first run that applied it."""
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


def inherit_ids(prepared: Prepared, stored: DataFrame, clustered: Blocks, previous: State) -> Lineage:
    """`stored` has today's records."""
    records, config = prepared.records, prepared.config
    compared = list(dict.fromkeys(column for name in config.compared for column in config.columns_of(name)))
    today, before = (stored, records.columns), (previous.records.frame, previous.columns)
    facts = facts_of(today, before, previous.members.frame, compared, record_number(records.salt))
    return trace_lineage(Blocks.from_frame(facts, "facts", "number", clustered.count), clustered, previous.runs)


def dates_of(previous: State, blocks: int) -> Blocks:
    dates = previous.clusters.frame.select(cluster_number().alias("cluster"), "decided_at")
    return Blocks.from_frame(dates, "since", "cluster", blocks)


def _numbers_of(records: Records, ids: set[str]) -> dict[RecordKey, int]:
    found = records.blocks.step(partial(_pick, records.blocks.share(pa.array(sorted(ids))))).collect("named")
    rows = found["named"].to_pylist() if "named" in found else []
    return {RecordKey(row["source"], row["id"]): row["number"] for row in rows}


def _pick(ids: Any, inbox: Inbox) -> Iterator[Parcel]:
    rows = pa.concat_tables(inbox.tables["rows"]).select(["source", "id", "number"])
    yield Parcel("named", rows.filter(pc.is_in(rows["id"], ids.value)))
