"""The order of the stages."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark import tables
from dedupe_spark.blocks import Blocks
from dedupe_spark.config.models import Config
from dedupe_spark.errors import DedupeError
from dedupe_spark.io.session import GRAPHFRAMES_PACKAGE
from dedupe_spark.matching.model import default_model
from dedupe_spark.matching.pairs import Matcher
from dedupe_spark.matching.search import plan_search
from dedupe_spark.preparation import Prepared
from dedupe_spark.progress import Progress
from dedupe_spark.stages import components, merge, score
from dedupe_spark.stages.candidates import find_candidates
from dedupe_spark.stages.consistency import Clustered, make_consistent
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


def match(raw: Blocks, records: int, cores: int, config: Config, options: Options, progress: Progress) -> Matched:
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
    with progress.stage("components") as counts:
        links = judged.by_verdict.get("duplicate", 0)
        counts |= {"links": links, "method": _component_method(raw, options.components, links)}
        labels = (components.by_graphframes if counts["method"] == "graphframes" and links else components.on_driver)(
            judged.pairs
        )
    with progress.stage("consistency") as counts:
        around = normalised.records + compared.around
        clustered = make_consistent(around, judged.pairs, labels, matcher, keep_distinct=options.keep_distinct)
        counts |= clustered.counts
    return Matched(normalised, matcher.value, clustered)


def deduplicate_records(
    prepared: Prepared,
    options: Options,
    store: Callable[[dict[str, DataFrame]], dict[str, DataFrame]],
    progress: Progress,
) -> tuple[dict[str, DataFrame], dict[str, Any]]:
    """The tables and the report. `store` materialises some tables, and returns them as stored."""
    records, config = prepared.records, prepared.config
    matched = match(prepared.raw_blocks(), records.count, prepared.cores, config, options, progress)
    found, totals = matched.clustered.tables, matched.clustered.counts
    set_aside = _warn_of_values(matched.normalised, progress)
    with progress.stage("merge") as counts:
        membership = found.to_frame("membership", _MEMBERSHIP)
        membership = F.broadcast(membership) if totals["clustered_records"] <= _MOST_BROADCAST_MEMBERS else membership
        stored = store(
            {
                "merged": merge.merge(records, membership, config, set_aside),
                "pairs": found.to_frame("pairs", tables.PAIRS),
                "review": review_queue(found.to_frame("undecided", _UNDECIDED), totals["review_pairs"], records),
                "rejected": prepared.rejected,
            }
        )
        counts["rows"] = rows_out = records.count - totals["clustered_records"] + totals["clusters"]
    with progress.stage("trace") as counts:
        merged, now = stored["merged"], F.lit(datetime.now(UTC))
        clusters = merge.clusters_of(merged, found.to_frame("weakest", _WEAKEST), now)
        stored |= store(
            {"members": merge.members_of(merged), "provenance": merge.provenance_of(merged), "clusters": clusters}
        )
        _check_nothing_is_lost(merged, rows_out, records.count)
        counts["members"] = records.count
    report = {
        "rows_in": records.count + prepared.rejected_count,
        "rows_out": rows_out,
        "members": records.count,
        "rejected": prepared.rejected_count,
        "clusters": totals["clusters"],
        "review_pairs": totals["review_pairs"],
        "set_aside": matched.normalised.set_aside,
        "unreadable": matched.normalised.unreadable,
        "fit": asdict(matched.matcher.fit),
        "stages": progress.stages,
        "warnings": progress.warnings,
    }
    return {name: stored[name] for name in tables.TABLES}, report


def _component_method(blocks: Blocks, asked: ComponentMethod, links: int) -> str:
    method = asked if asked != "auto" else "driver" if links <= components.MOST_DRIVER_LINKS else "graphframes"
    if method == "graphframes":
        components.require_graphframes(blocks.spark, GRAPHFRAMES_PACKAGE)
    return method


def _warn_of_values(normalised: Normalised, progress: Progress) -> dict[str, list[str]]:
    """Returns the values set aside, by field."""
    by_field: dict[str, list[str]] = {}
    for entry in normalised.set_aside:
        by_field.setdefault(entry["field"], []).append(entry["value"])
    for field, values in by_field.items():
        shown = ", ".join(repr(value[:60]) for value in values[:3]) + (" and more" if len(values) > 3 else "")
        progress.warn(
            f"set aside as identifying nothing in {field}: {shown}. `max_count` sets how often a value may occur."
        )
    for entry in normalised.unreadable:
        progress.warn(
            f"{entry['rows']:,} values of {entry['field']} could not be read and count as unknown, "
            f"such as {entry['examples'][0][:60]!r}."
        )
    return by_field


def _check_nothing_is_lost(merged: DataFrame, clusters: int, records: int) -> None:
    found = tuple(merged.agg(F.count("*"), F.coalesce(F.sum("cluster_size"), F.lit(0))).first() or ())
    if found != (clusters, records):
        raise DedupeError(
            f"Expected {records:,} records in {clusters:,} rows, but merging gave {found[1]:,} in {found[0]:,}."
        )
