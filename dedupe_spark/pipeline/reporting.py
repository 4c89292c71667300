"""The figures of a run's report, and its warnings about values."""

from dataclasses import asdict
from typing import Any

from dedupe_spark.clustering import large_components
from dedupe_spark.clustering.consistency import REPRESENTATIVES
from dedupe_spark.clustering.consistency_stage import Clustered
from dedupe_spark.config.models import Config
from dedupe_spark.features.normalise_stage import Normalised
from dedupe_spark.lineage.stage import CHANGES, Lineage
from dedupe_spark.pipeline.preparation import Prepared
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.state import State
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.spark.parcels import Inbox


def report_of(prepared: Prepared, normalised: Normalised, clustered: Clustered, fit: TableFit) -> dict[str, Any]:
    records, totals = prepared.records.count, clustered.counts
    return {
        "rows_in": records + prepared.rejected_count,
        "rows_out": records - totals["clustered_records"] + totals["clusters"],
        "members": records,
        "rejected": prepared.rejected_count,
        "clusters": totals["clusters"],
        "largest_cluster": totals["largest_cluster"],
        "cluster_sizes": clustered.sizes,
        "set_aside": normalised.set_aside,
        "unreadable": normalised.unreadable,
        "collections": normalised.collections,
        "excluded": normalised.excluded,
        "fit": asdict(fit),
    }


def since_previous(previous: State, lineage: Lineage) -> dict[str, Any]:
    return {
        "previous": {"members": previous.record_count, "kept_id": lineage.counts["kept_id"]},
        "changes": {change: lineage.counts[change] for change in CHANGES},
    }


def capped(crowded: Inbox, clustered: Clustered, config: Config) -> list[str]:
    """Wherever the size of a bucket or a cluster kept the run from looking at every pair."""
    notes = []
    if "crowded" in crowded:
        totals = crowded["crowded"].group_by(["rung", "over"]).aggregate([("buckets", "sum"), ("largest", "max")])
        for row in totals.sort_by("rung").to_pylist():
            buckets = "buckets of the first MinHash band" if row["rung"] == "minhash" else f"`{row['rung']}` buckets"
            notes.append(
                f"{buckets} with over {row['over']:,} records: {row['buckets_sum']:,}, the largest with "
                f"{row['largest_max']:,}. Each of their records was paired only with the most alike."
            )
    if config.consistency == "off":
        return notes
    if large := sum(count for size, count in clustered.sizes.items() if int(size) > REPRESENTATIVES):
        notes.append(
            f"clusters of over {REPRESENTATIVES} records: {large:,}, the largest with "
            f"{clustered.counts['largest_cluster']:,}. They were checked through their first members, not pair by pair."
        )
    components, records = clustered.large_components
    if components:
        notes.append(
            f"components of over {large_components.LARGE:,} linked records: {components:,}, with {records:,} in all. "
            f"Unless a constraint applied, {large_components.REPRESENTATIVES} members spoke for each group in them."
        )
    return notes


def warn_of_values(normalised: Normalised, progress: Progress) -> dict[str, list[str]]:
    """Returns the values set aside, by field."""
    by_field: dict[str, list[str]] = {}
    for entry in normalised.set_aside:
        by_field.setdefault(entry["field"], []).append(entry["value"])
    for field, values in by_field.items():
        shown = ", ".join(repr(value[:60]) for value in values[:3]) + (" and more" if len(values) > 3 else "")
        progress.warn(
            f"set aside as identifying nothing in {field}: {shown}. `max_count` sets how often a value may occur."
        )
    for entry in normalised.collections[:1]:
        progress.warn(
            f"identifiers that one source gives to several records name collections, and are no keys: such as "
            f"{entry['value'][:60]!r} in {entry['field']}. The report lists them under `collections`."
        )
    for entry in normalised.unreadable:
        progress.warn(
            f"{entry['rows']:,} values of {entry['field']} could not be read and count as unknown, "
            f"such as {entry['examples'][0][:60]!r}."
        )
    return by_field
