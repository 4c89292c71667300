"""The order of the stages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from dedupe_spark import schemas
from dedupe_spark.candidates.estimate_stage import check_budget, estimate_sources
from dedupe_spark.candidates.search import plan_search
from dedupe_spark.candidates.stage import find_candidates
from dedupe_spark.clustering.components_stage import by_graphframes, choose_method, on_driver
from dedupe_spark.clustering.consistency_stage import Clustered, make_consistent
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import Decision, Ruling
from dedupe_spark.decisions.review_stage import review_queue
from dedupe_spark.decisions.stage import Settled, score_rulings, settle_queue, with_decided
from dedupe_spark.embeddings import embed
from dedupe_spark.errors import DedupeError
from dedupe_spark.features.normalise_stage import Normalised, normalise
from dedupe_spark.lineage.redirects_stage import redirects_of, relations_of
from dedupe_spark.lineage.stage import CHANGES, Lineage
from dedupe_spark.merging.stage import Merging, merge
from dedupe_spark.pipeline import continuity, reporting
from dedupe_spark.pipeline.preparation import Prepared
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.state import CANDIDATES, FEATURES, FREQUENCIES, RECORDS, State, decisions_table, ends_of
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.score import Model, default_model
from dedupe_spark.scoring.stage import compare, fit_to_table, judge
from dedupe_spark.spark.shards import Blocks, BlockTable, shuffled_bytes
from dedupe_spark.storage.parcel_files import as_stored
from dedupe_spark.storage.workspace import Folder, Rows, Store, Stored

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
        compared = compare(normalised.records, candidates, config, frequencies, model)
        matcher = raw.share(
            Matcher(config, normalised.frequencies, model, fit_to_table(compared, config, model, records))
        )
        judged = judge(compared, matcher, keep_distinct=options.keep_distinct)
        counts |= {
            "pairs": sum(judged.by_verdict.values()),
            **judged.by_verdict,
            "by_rung": judged.by_rung,
            "by_reason": judged.by_reason,
            "histogram": judged.histogram,
        }
        compared.pairs.release()
        around = normalised.records + compared.around
        decided = score_rulings(around, ruled, matcher.value) if ruled else None
        pairs = with_decided(judged.pairs, decided, matcher.value) if ruled else judged.pairs
    with progress.stage("components") as counts:
        link_count = judged.by_verdict.get("duplicate", 0) + sum(ruling.verdict == "duplicate" for ruling in ruled)
        counts |= {"links": link_count, "method": choose_method(raw, options.components, link_count, progress)}
        is_distributed = counts["method"] == "graphframes" and link_count
        labels = by_graphframes(pairs) if is_distributed else on_driver(pairs)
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
    merging = Merging(config, reporting.warn_of_values(matched.normalised, progress), datetime.now(UTC))
    with progress.stage("merge") as counts:
        dates = continuity.dates_of(previous, records.blocks.count) if previous else None
        stored |= store(
            {
                **merge(records, (lineage or matched.clustered).tables, dates, merging),
                "pairs": BlockTable(queue.tables, "pairs", schemas.PAIRS),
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
    return Deduplicated({name: stored[name] for name in schemas.TABLES}, report, state, matched)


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
) -> Settled:
    found, departed = matched.clustered, [*recalled.departed, *(lineage.departed if lineage else ())]
    if not departed and all(ruling.verdict == "duplicate" for ruling in recalled.rulings):
        return Settled(found.tables, found.counts["review_pairs"], [])
    with progress.stage("queue") as counts:
        queue = settle_queue(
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
    links: dict[str, Rows] = {
        "relations": schemas.empty(schemas.RELATIONS),
        "redirects": schemas.empty(schemas.REDIRECTS),
    }
    if has_series:
        links["relations"] = relations_of(stored["pairs"].frame, stored["members"].frame)
    if previous:
        links["redirects"] = redirects_of(previous.redirects.frame, stored["changes"].frame)
    return links


def _check_nothing_is_lost(stored: dict[str, Stored], clusters: int, records: int) -> None:
    found = stored["merged"].rows, stored["members"].rows
    if found != (clusters, records):
        raise DedupeError(
            f"Expected {records:,} records in {clusters:,} rows, but merging gave {found[1]:,} in {found[0]:,}."
        )
