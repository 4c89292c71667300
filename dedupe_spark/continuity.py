"""What a run takes over from people and from the previous run, and the tables that say what became of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark import tables
from dedupe_spark.blocks import Blocks
from dedupe_spark.config.models import Config
from dedupe_spark.io.state import State, ends_of
from dedupe_spark.matching import decisions
from dedupe_spark.matching.decisions import Decision, RecordKey, Ruling
from dedupe_spark.matching.pair_rows import scores_of, signals_of
from dedupe_spark.preparation import Prepared
from dedupe_spark.progress import Progress
from dedupe_spark.records import Records
from dedupe_spark.stages.changes import changes_of
from dedupe_spark.stages.identify import record_number
from dedupe_spark.stages.lineage import Lineage, facts_of, trace_lineage
from dedupe_spark.stages.merge import cluster_id

_MOST_BROADCAST_ROWS = 1_000_000
_LINEAGE = tables.schema(
    change=T.StringType(),
    cluster=T.LongType(),
    previous=T.LongType(),
    previous_preferred_source=T.StringType(),
    previous_preferred_id=T.StringType(),
)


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
        stored, given = (
            decisions.with_sources(some, numbers, has_sources=bool(config.source)) for some in (stored, given)
        )
        history = decisions.extended(stored, given, datetime.now(UTC))
        rulings = decisions.rulings_of(history, numbers)
        counts |= {"new": len(history) - len(stored), "applied": len(rulings)}
    holding = [each for each in decisions.latest(history).values() if each.verdict != "undecided"]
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
    newest = decisions.latest(history)
    return [
        replace(each, signals=signals.get(each.pair)) if each.signals is None and newest[each.pair] is each else each
        for each in history
    ]


def inherit_ids(prepared: Prepared, clustered: Blocks, previous: State) -> Lineage:
    records, config = prepared.records, prepared.config
    compared = list(dict.fromkeys(column for name in config.compared for column in config.columns_of(name)))
    facts = facts_of(records, previous.records, previous.members, compared, record_number(records.salt))
    return trace_lineage(Blocks.from_frame(facts, "facts", "number", clustered.count), clustered, previous.runs)


def changes_table(lineage: Lineage, merged: DataFrame) -> DataFrame:
    def rows(kind: str) -> DataFrame:
        ids = {"cluster_id": cluster_id(F.col("cluster")), "previous_cluster_id": cluster_id(F.col("previous"))}
        return lineage.tables.to_frame(kind, _LINEAGE).withColumns(ids)

    living, gone = rows("lineage"), rows("gone")
    living = F.broadcast(living) if lineage.counts["lineage_rows"] <= _MOST_BROADCAST_ROWS else living
    return changes_of(living, gone if lineage.counts["gone"] else gone.limit(0), merged)


def _numbers_of(records: Records, ids: set[str]) -> dict[RecordKey, int]:
    wanted = records.frame.sparkSession.createDataFrame(pa.table({"id": sorted(ids)}))
    found = records.frame.join(F.broadcast(wanted), "id", "semi").select("source", "id", "number").collect()
    return {RecordKey(source, record_id): number for source, record_id, number in found}
