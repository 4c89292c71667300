"""The order of the stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark import continuity, reporting, tables
from dedupe_spark.blocks import Blocks
from dedupe_spark.config.models import Config
from dedupe_spark.errors import DedupeError
from dedupe_spark.io.state import State, decisions_table, ends_of
from dedupe_spark.io.workspace import Store
from dedupe_spark.matching.decisions import Decision, Ruling
from dedupe_spark.matching.model import default_model
from dedupe_spark.matching.pairs import Matcher
from dedupe_spark.matching.search import plan_search
from dedupe_spark.preparation import Prepared
from dedupe_spark.progress import Progress
from dedupe_spark.stages import changes, components, merge, rulings, score
from dedupe_spark.stages.candidates import find_candidates
from dedupe_spark.stages.consistency import Clustered, make_consistent
from dedupe_spark.stages.lineage import CHANGES, Lineage
from dedupe_spark.stages.normalise import Normalised, normalise
from dedupe_spark.stages.review import review_queue

ComponentMethod = Literal["auto", "graphframes", "driver"]
_MOST_BROADCAST_MEMBERS = 3_000_000
_MEMBERSHIP = tables.schema(number=T.LongType(), cluster=T.LongType())
_WEAKEST = tables.schema(
    cluster=T.LongType(), weakest_score=T.DoubleType(), signals=tables.SIGNALS, decided_by=T.StringType()
)
_UNDECIDED = T.StructType([*tables.schema(left=T.LongType(), right=T.LongType()), *tables.PAIRS])


@dataclass(frozen=True)
class Options:
    keep_distinct: bool = False
    components: ComponentMethod = "auto"


@dataclass(frozen=True)
class Matched:
    normalised: Normalised
    matcher: Matcher
    clustered: Clustered
    records: Blocks  # with their neighbourhoods
    decided: pa.Table | None  # the rulings, scored


@dataclass(frozen=True)
class Deduplicated:
    tables: dict[str, DataFrame]
    report: dict[str, Any]
    state: State


def match(
    raw: Blocks,
    records: int,
    cores: int,
    config: Config,
    options: Options,
    progress: Progress,
    ruled: Sequence[Ruling] = (),
) -> Matched:
    with progress.stage("normalise") as counts:
        normalised = normalise(raw, config, records)
        frequencies, model = raw.share(normalised.frequencies), default_model()
        counts["values_set_aside"] = len(normalised.set_aside)
    with progress.stage("candidates") as counts:
        search = plan_search(config, records)
        candidates = find_candidates(normalised.records, config, frequencies, search, cores)
        candidates.collect()
        counts |= {"bands": search.bands, "rows": search.rows}
    with progress.stage("score") as counts:
        compared = score.compare(normalised.records, candidates, config, frequencies, model)
        matcher = raw.share(
            Matcher(config, normalised.frequencies, model, score.fit_to_table(compared, config, model, records))
        )
        judged = score.judge(compared, matcher, keep_distinct=options.keep_distinct)
        counts |= {
            "pairs": sum(judged.by_verdict.values()),
            **judged.by_verdict,
            "by_rung": judged.by_rung,
            "by_reason": judged.by_reason,
        }
        around = normalised.records + compared.around
        decided = rulings.score_rulings(around, ruled, matcher.value) if ruled else None
        pairs = rulings.with_decided(judged.pairs, decided, matcher.value) if ruled else judged.pairs
    with progress.stage("components") as counts:
        links = judged.by_verdict.get("duplicate", 0) + sum(ruling.verdict == "duplicate" for ruling in ruled)
        counts |= {"links": links, "method": components.choose_method(raw, options.components, links, progress)}
        by_graphframes = counts["method"] == "graphframes" and links
        labels = components.by_graphframes(pairs) if by_graphframes else components.on_driver(pairs)
    with progress.stage("consistency") as counts:
        clustered = make_consistent(around, pairs, labels, matcher, keep_distinct=options.keep_distinct)
        counts |= clustered.counts
    return Matched(normalised, matcher.value, clustered, around, decided)


def deduplicate_records(
    prepared: Prepared,
    options: Options,
    store: Store,
    progress: Progress,
    decisions: Sequence[Decision] = (),
    previous: State | None = None,
) -> Deduplicated:
    records, config = prepared.records, prepared.config
    recalled = continuity.recall(prepared, decisions, previous, progress)
    matched = match(prepared.raw_blocks(), records.count, prepared.cores, config, options, progress, recalled.rulings)
    lineage = None
    if previous:
        with progress.stage("lineage") as counts:
            lineage = continuity.inherit_ids(prepared, matched.clustered.tables, previous)
            counts |= {change: lineage.counts[change] for change in CHANGES}
    queue = _queue(matched, recalled, lineage, options, progress)
    report = reporting.report_of(prepared, matched.normalised, matched.clustered, matched.matcher.fit)
    report |= reporting.since_previous(previous, lineage) if previous and lineage else {}
    report |= {"review_pairs": queue.review_pairs, "stages": progress.stages, "warnings": progress.warnings}
    stored = _merge(prepared, matched, queue, lineage, store, progress)
    history = continuity.with_signals(recalled.history, matched.decided, config)
    with progress.stage("trace") as counts:
        stored |= store({"decisions": decisions_table(history)})
        stored |= _trace(stored, matched, recalled, lineage, previous, store)
        _check_nothing_is_lost(stored["merged"], report["rows_out"], records.count)
        counts["members"] = records.count
    state = State(
        runs=previous.runs + 1 if previous else 1,
        identity=(config.id, config.source),
        records=records,
        members=stored["members"],
        clusters=stored["clusters"],
        redirects=stored["redirects"],
        decisions=history,
        departed=list(map(ends_of, queue.departed)),
    )
    return Deduplicated({name: stored[name] for name in tables.TABLES}, report, state)


def _queue(
    matched: Matched, recalled: continuity.Recalled, lineage: Lineage | None, options: Options, progress: Progress
) -> rulings.Settled:
    found, departed = matched.clustered, [*recalled.departed, *(lineage.departed if lineage else ())]
    if not departed and all(ruling.verdict == "duplicate" for ruling in recalled.rulings):
        return rulings.Settled(found.tables, found.counts["review_pairs"], [])
    with progress.stage("queue") as counts:
        queue = rulings.settle_queue(
            matched.records,
            found.tables,
            recalled.rulings,
            departed,
            matched.matcher,
            keep_distinct=options.keep_distinct,
        )
        counts |= {"parted_by_edits": len(queue.departed), "review_pairs": queue.review_pairs}
    return queue


def _merge(
    prepared: Prepared,
    matched: Matched,
    queue: rulings.Settled,
    lineage: Lineage | None,
    store: Store,
    progress: Progress,
) -> dict[str, DataFrame]:
    records, totals = prepared.records, matched.clustered.counts
    set_aside = reporting.warn_of_values(matched.normalised, progress)
    with progress.stage("merge") as counts:
        membership = (lineage or matched.clustered).tables.to_frame("membership", _MEMBERSHIP)
        members = lineage.counts["membership_rows"] if lineage else totals["clustered_records"]
        membership = F.broadcast(membership) if members <= _MOST_BROADCAST_MEMBERS else membership
        counts["rows"] = records.count - totals["clustered_records"] + totals["clusters"]
        return store(
            {
                "merged": merge.merge(records, membership, prepared.config, set_aside),
                "pairs": queue.tables.to_frame("pairs", tables.PAIRS),
                "review": review_queue(queue.tables.to_frame("undecided", _UNDECIDED), queue.review_pairs, records),
                "rejected": prepared.rejected,
            }
        )


def _trace(
    stored: dict[str, DataFrame],
    matched: Matched,
    recalled: continuity.Recalled,
    lineage: Lineage | None,
    previous: State | None,
    store: Store,
) -> dict[str, DataFrame]:
    """The tables that follow from `merged`."""
    merged, weakest = stored["merged"], (lineage or matched.clustered).tables.to_frame("weakest", _WEAKEST)
    members, clusters = merge.members_of(merged), merge.clusters_of(merged, weakest, F.lit(datetime.now(UTC)))
    has_series = any(ruling.verdict == "series" for ruling in recalled.rulings)
    traced = {
        "members": members,
        "provenance": merge.provenance_of(merged),
        "relations": changes.relations_of(stored["pairs"], members) if has_series else tables.empty(tables.RELATIONS),
    }
    if not (lineage and previous):
        unchanged = {"changes": tables.empty(tables.CHANGES), "redirects": tables.empty(tables.REDIRECTS)}
        return store({**traced, "clusters": clusters, **unchanged})
    traced = store({"changes": continuity.changes_table(lineage, merged), **traced})
    return traced | store(
        {
            "clusters": changes.with_earlier_dates(clusters, previous.clusters, traced["changes"]),
            "redirects": changes.redirects_of(previous.redirects, traced["changes"]),
        }
    )


def _check_nothing_is_lost(merged: DataFrame, clusters: int, records: int) -> None:
    found = tuple(merged.agg(F.count("*"), F.coalesce(F.sum("cluster_size"), F.lit(0))).first() or ())
    if found != (clusters, records):
        raise DedupeError(
            f"Expected {records:,} records in {clusters:,} rows, but merging gave {found[1]:,} in {found[0]:,}."
        )
