"""The figures of a run's report, and its warnings about values."""

from dataclasses import asdict
from operator import itemgetter
from typing import Any

import pyarrow as pa

from dedupe_spark.candidates.sources import Rung
from dedupe_spark.clustering import large_components
from dedupe_spark.clustering.consistency import REPRESENTATIVES
from dedupe_spark.config.models import Config
from dedupe_spark.features.normalise_stage import Normalised
from dedupe_spark.pipeline.confidence import estimate_of
from dedupe_spark.pipeline.continuity import Continued
from dedupe_spark.pipeline.matching import Grouped, Matched
from dedupe_spark.pipeline.summary import Summary
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.finished import Snapshot
from dedupe_spark.spark.jvm import shuffled_bytes

_FULL_RUN_DUE = 0.2  # of the snapshot's records
_OF_THE_SNAPSHOT = ("estimate", "excluded", "hot_values")
_ADDED_TO = {
    "set_aside": ("field", "value"),
    "collections": ("field", "value"),
    "unreadable": ("field",),
    "doubted_keys": ("key",),
}


def report_of(
    summary: Summary, matched: Matched, continued: Continued, snapshot: Snapshot, progress: Progress
) -> dict[str, Any]:
    """The contents of `report.json`. Its stages and warnings go on growing until the run ends."""
    normalised, keyed, crowded = matched.normalised, matched.keyed, _crowded_buckets(matched.proposed.crowded)
    return _of_clusters(summary, matched, continued, crowded) | {
        "set_aside": [each._asdict() for each in keyed.set_aside],
        "unreadable": normalised.unreadable,
        "collections": [each._asdict() for each in keyed.collections],
        "doubted_keys": [
            {
                "key": str(each.key),
                "pairs": each.pairs,
                "values_set_aside": len(each.set_aside),
                "examples": each.examples,
            }
            for each in matched.scored.doubts
        ],
        "excluded": normalised.excluded,
        "fit": asdict(matched.scored.matcher.fit),
        "hot_values": normalised.hot_values,
        "crowded": crowded,
        "drift": drift_of(snapshot),
        "stages": progress.stages,
        "warnings": progress.warnings,
        "shuffle_bytes": shuffled_bytes(keyed.records.work.spark),
    }


def regrouped_report(
    earlier: dict[str, Any], summary: Summary, grouped: Grouped, continued: Continued, progress: Progress
) -> dict[str, Any]:
    """For a run that has only clustered again what an earlier one scored."""
    progress.warnings[:0] = [each for each in earlier["warnings"] if each not in progress.warnings]
    kept = {name: value for name, value in unpublished(earlier).items() if name not in ("previous", "changes")}
    own = {"stages": progress.stages, "warnings": progress.warnings}
    return kept | _of_clusters(summary, grouped, continued, earlier["crowded"]) | own


def unpublished(report: dict[str, Any]) -> dict[str, Any]:
    """Without what publishing adds."""
    return {name: value for name, value in report.items() if name not in ("run_id", "seconds", "refused", "worries")}


def _of_clusters(summary: Summary, grouped: Grouped, continued: Continued, crowded: list[str]) -> dict[str, Any]:
    report: dict[str, Any] = {
        "rows_in": summary.records + summary.rejected,
        "rows_out": summary.rows_out,
        "members": summary.records,
        "rejected": summary.rejected,
        "clusters": sum(summary.cluster_sizes.values()),
        "largest_cluster": max(summary.cluster_sizes, default=1),
        "cluster_sizes": {str(size): clusters for size, clusters in summary.cluster_sizes.items()},
        "review_pairs": summary.review_pairs,
        "estimate": estimate_of(grouped),
        "distinguishing": _distinguishing(grouped.scored.matcher.config),
        "capped": [*crowded, *large_clusters(grouped)],
    }
    if continued.lineage:
        report["previous"] = {"members": summary.previous_records, "kept_id": summary.kept_id}
        report["changes"] = continued.lineage.changes
    return report


def _distinguishing(config: Config) -> list[str] | None:
    """With the fields that identify. None if the config's own rules alone say what parts two records."""
    if config.distinguishing is None:
        return None
    named = {*config.with_role("identifies"), *(each.field for each in config.distinguishing if not each.same_origin)}
    in_part = {each.field for each in config.distinguishing}.difference(named)
    return [
        *(name for name in config.compared if name in named),
        *(f"{name} (within one {config.origin})" for name in config.compared if name in in_part),
    ]


def with_earlier_findings(report: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    """For an update, which has seen too little of the table to say what its values are like."""
    report = report | {name: earlier[name] for name in _OF_THE_SNAPSHOT}
    for name, identity in _ADDED_TO.items():
        known = set(map(itemgetter(*identity), earlier[name]))
        report[name] = [*earlier[name], *(each for each in report[name] if itemgetter(*identity)(each) not in known)]
    return report


def drift_of(snapshot: Snapshot) -> dict[str, Any]:
    """How far the table has moved from the one that the last full run learnt from."""
    share = snapshot.changed / max(snapshot.records, 1)
    return {
        "snapshot_records": snapshot.records,
        "updates": snapshot.updates,
        "changed_records": snapshot.changed,
        "share": round(share, 4),
        "full_run_due": share > _FULL_RUN_DUE,
    }


def warn_of_drift(snapshot: Snapshot, progress: Progress) -> None:
    if (drift := drift_of(snapshot))["full_run_due"]:
        progress.warn(
            f"a full run is due: the table has drifted by {snapshot.changed:,} changed records, "
            f"{drift['share']:.0%} of those that its weights were learnt on. `dedupe-spark run --output DIR`, with no "
            "input, makes one from the stored records."
        )


def _crowded_buckets(crowded: pa.Table) -> list[str]:
    """A sentence for each way of finding candidates that met buckets too large to look at every pair."""
    totals = crowded.group_by(["rung", "over"]).aggregate([("buckets", "sum"), ("largest", "max")])
    return [
        f"groups of over {row['over']:,} records found by {Rung(row['rung']).meaning}: {row['buckets_sum']:,}, the "
        f"largest with {row['largest_max']:,}. Each of their records was paired only with the most alike."
        for row in totals.sort_by("rung").to_pylist()
    ]


def large_clusters(grouped: Grouped) -> list[str]:
    """The same for clusters and components."""
    clustered, notes = grouped.clustered, list[str]()
    if grouped.scored.matcher.config.consistency == "off":
        return notes
    if large := sum(count for size, count in clustered.sizes.items() if size > REPRESENTATIVES):
        notes.append(
            f"clusters of over {REPRESENTATIVES} records: {large:,}, the largest with "
            f"{clustered.largest_cluster:,}. They were checked through their first members, not pair by pair."
        )
    if clustered.large_components:
        notes.append(
            f"components of over {large_components.LARGE:,} linked records: {clustered.large_components:,}, with "
            f"{clustered.in_large_components:,} in all. Unless a constraint applied, "
            f"{large_components.REPRESENTATIVES} members spoke for each group in them."
        )
    return notes


def warn_of_values(matched: Matched, progress: Progress) -> None:
    """Tell the user of the values that matching could not use."""
    for field, values in matched.keyed.set_aside_by_field.items():
        shown = ", ".join(repr(value[:60]) for value in values[:3]) + (" and more" if len(values) > 3 else "")
        progress.warn(
            f"set aside as identifying nothing in {field}: {shown}. `max_count` sets how often a value may occur."
        )
    for each in matched.keyed.collections[:1]:
        progress.warn(
            f"identifiers that one source gives to several records name collections, and are no keys: such as "
            f"{each.value[:60]!r} in {each.field}. The report lists them under `collections`."
        )
    for doubt in matched.scored.doubts:
        shown = ", ".join(repr(value[:60]) for value in doubt.examples)
        progress.warn(
            f"values of the {doubt.key} whose records contradict each other join nothing: {len(doubt.set_aside):,}, "
            f"such as {shown}."
            if doubt.set_aside
            else f"the {doubt.key} joins records that are plainly unlike, under values such as {shown}. To set such "
            f"values aside, give the key `unless: {{plainly_unlike: 1}}`."
        )
    warn_of_unreadable(matched.normalised, progress)


def warn_of_unreadable(normalised: Normalised, progress: Progress) -> None:
    for entry in normalised.unreadable:
        progress.warn(
            f"{entry['rows']:,} values of {entry['field']} could not be read and count as unknown, "
            f"such as {entry['examples'][0][:60]!r}."
        )


def trend_entry(run_id: str, report: dict[str, Any]) -> dict[str, Any]:
    """What the reports of later runs show of this one."""
    return {"run_id": run_id, **{name: report[name] for name in ("rows_in", "rows_out", "review_pairs")}}
