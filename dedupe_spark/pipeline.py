"""The order of the stages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from dedupe_spark import continuity, reporting, tables
from dedupe_spark.blocks import Blocks, BlockTable, shuffled_bytes
from dedupe_spark.config.models import Config
from dedupe_spark.embeddings import embed
from dedupe_spark.errors import DedupeError
from dedupe_spark.io.parcel_files import as_stored
from dedupe_spark.io.state import CANDIDATES, FEATURES, FREQUENCIES, RECORDS, State, decisions_table, ends_of
from dedupe_spark.io.workspace import Folder, Rows, Store, Stored
from dedupe_spark.matching.decisions import Decision, Ruling
from dedupe_spark.matching.model import Model, default_model
from dedupe_spark.matching.pairs import Matcher
from dedupe_spark.matching.search import plan_search
from dedupe_spark.preparation import Prepared
from dedupe_spark.progress import Progress
from dedupe_spark.stages import changes, components, merge, rulings, score
from dedupe_spark.stages.candidates import find_candidates
from dedupe_spark.stages.consistency import Clustered, make_consistent
from dedupe_spark.stages.estimate import check_budget, estimate_sources
from dedupe_spark.stages.lineage import CHANGES, Lineage
from dedupe_spark.stages.normalise import Normalised, normalise
from dedupe_spark.stages.review import review_queue

ComponentMethod = Literal["auto", "graphframes", "driver"]


@dataclass(frozen=True)
class Options:
    keep_distinct: bool = False
    components: ComponentMethod = "auto"
    model: Model = field(default_factory=default_model)
    cache: Folder | None = None  # for what outlives the run


@dataclass(frozen=True)
class Matched:
    normalised: Normalised
    matcher: Matcher
    clustered: Clustered
    records: Blocks  # with their neighbourhoods
    candidates: Blocks
    decided: pa.Table | None  # the rulings, scored
    capped: list[str]


@dataclass(frozen=True)
class Deduplicated:
    tables: dict[str, Stored]
    report: dict[str, Any]
    state: State
    matched: Matched


def match(
    raw: Blocks,
    records: int,
    cores: int,
    config: Config,
    options: Options,
    progress: Progress,
    ruled: Sequence[Ruling] = (),
) -> Matched:
    raw = embed(raw, config, options.cache, progress)
    with progress.stage("normalise") as counts:
        normalised = normalise(raw, config, records)
        frequencies, model = raw.share(normalised.frequencies), options.model
        counts["values_set_aside"] = len(normalised.set_aside)
    with progress.stage("candidates") as counts:
        search = plan_search(config, records)
        if config.candidates.max_pairs:
            check_budget(estimate_sources(normalised.records, config, frequencies, search), records, config)
        candidates = find_candidates(normalised.records, config, frequencies, search, cores)
        crowded = candidates.collect("crowded")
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
            "histogram": judged.histogram,
        }
        compared.pairs.release()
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
    capped = reporting.capped(crowded, clustered, config)
    return Matched(normalised, matcher.value, clustered, around, judged.pairs.only("candidates"), decided, capped)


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
    with progress.stage("store"):
        stored = store({RECORDS: records.table, **_for_analysis(matched)})
    lineage = None
    if previous:
        with progress.stage("lineage") as counts:
            lineage = continuity.inherit_ids(prepared, stored[RECORDS].frame, matched.clustered.tables, previous)
            counts |= {change: lineage.counts[change] for change in CHANGES}
    queue = _queue(matched, recalled, lineage, options, progress)
    report = reporting.report_of(prepared, matched.normalised, matched.clustered, matched.matcher.fit)
    report |= reporting.since_previous(previous, lineage) if previous and lineage else {}
    report |= {"hot_values": matched.normalised.hot_values, "capped": matched.capped}
    report |= {"review_pairs": queue.review_pairs, "stages": progress.stages, "warnings": progress.warnings}
    merging = merge.Merging(config, reporting.warn_of_values(matched.normalised, progress), datetime.now(UTC))
    with progress.stage("merge") as counts:
        dates = continuity.dates_of(previous, records.blocks.count) if previous else None
        stored |= store(
            {
                **merge.merge(records, (lineage or matched.clustered).tables, dates, merging),
                "pairs": BlockTable(queue.tables, "pairs", tables.PAIRS),
                "review": review_queue(queue.tables, queue.review_pairs, records),
                "rejected": prepared.rejected,
            }
        )
        counts["rows"] = report["rows_out"]
    history = continuity.with_signals(recalled.history, matched.decided, config)
    with progress.stage("trace") as counts:
        has_series = "series" in (*(each.verdict for each in recalled.rulings), *progress.stages["score"])
        stored |= store(
            {"decisions": decisions_table(history), **_links_between_clusters(stored, previous, has_series)}
        )
        _check_nothing_is_lost(stored, report["rows_out"], records.count)
        counts["members"] = records.count
    report["shuffle_bytes"] = shuffled_bytes(records.blocks.spark)
    state = State(
        runs=previous.runs + 1 if previous else 1,
        identity=(config.id, config.source),
        columns=records.columns,
        record_count=records.count,
        records=stored[RECORDS],
        members=stored["members"],
        clusters=stored["clusters"],
        redirects=stored["redirects"],
        decisions=history,
        departed=list(map(ends_of, queue.departed)),
    )
    return Deduplicated({name: stored[name] for name in tables.TABLES}, report, state, matched)


def _for_analysis(matched: Matched) -> dict[str, Rows]:
    log_counts = matched.matcher.frequencies.log_counts
    slots = np.flatnonzero(log_counts).astype(np.int32)
    return {
        FEATURES: as_stored(matched.records.only("records", "around")),
        CANDIDATES: as_stored(matched.candidates),
        FREQUENCIES: pa.table({"slot": slots, "log_count": log_counts[slots]}),
    }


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


def _links_between_clusters(stored: dict[str, Stored], previous: State | None, has_series: bool) -> dict[str, Rows]:
    links: dict[str, Rows] = {"relations": tables.empty(tables.RELATIONS), "redirects": tables.empty(tables.REDIRECTS)}
    if has_series:
        links["relations"] = changes.relations_of(stored["pairs"].frame, stored["members"].frame)
    if previous:
        links["redirects"] = changes.redirects_of(previous.redirects.frame, stored["changes"].frame)
    return links


def _check_nothing_is_lost(stored: dict[str, Stored], clusters: int, records: int) -> None:
    found = stored["merged"].rows, stored["members"].rows
    if found != (clusters, records):
        raise DedupeError(
            f"Expected {records:,} records in {clusters:,} rows, but merging gave {found[1]:,} in {found[0]:,}."
        )
