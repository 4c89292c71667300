"""The checks that keep a suspect run from being published."""

from typing import Any

from dedupe_spark.config.publishing import PublishConfig


def failed_gates(report: dict[str, Any], gates: PublishConfig) -> list[str]:
    """Why this run should not be published; empty if it should."""
    records, before = report["members"], report.get("previous", {}).get("members", 0)
    failures = []
    if before and not records and not gates.allow_empty:
        failures.append(f"the input is empty, and the published run has {before:,} records (publish.allow_empty)")
    if gates.max_cluster_size is not None and (largest := report["largest_cluster"]) > gates.max_cluster_size:
        failures.append(f"a cluster has {largest:,} records (publish.max_cluster_size is {gates.max_cluster_size})")
    kept_id = report.get("previous", {}).get("kept_id", 0)
    for gate, part, whole, what in (
        ("max_row_drop", before - records, before, "the record count fell by"),
        ("max_merged_share", records - report["rows_out"], records, "the records merged away are"),
        ("max_id_change", before - kept_id, before, "the previous records that lost their cluster id are"),
    ):
        if (limit := getattr(gates, gate)) is not None and whole and part / whole > limit:
            failures.append(f"{what} {part:,} of {whole:,}, or {part / whole:.1%} (publish.{gate} is {limit:g})")
    return failures
