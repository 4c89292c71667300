"""The checks that keep a suspect run from being published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from dedupe_spark.config.publishing import PublishConfig


@dataclass(frozen=True)
class Totals:
    """The figures of a run that the gates judge."""

    records: int
    rows_out: int
    largest_cluster: int
    previous_records: int = 0
    kept_id: int = 0  # how many of the previous records are still under their cluster id
    worries: Sequence[str] = ()

    @classmethod
    def of(cls, report: Mapping[str, Any]) -> Self:
        previous = report.get("previous", {"members": 0, "kept_id": 0})
        own = report["members"], report["rows_out"], report["largest_cluster"]
        return cls(*own, previous["members"], previous["kept_id"], report["worries"])


def failed_gates(totals: Totals, gates: PublishConfig) -> list[str]:
    """Why this run should not be published; empty if it should."""
    records, before, failures = totals.records, totals.previous_records, []
    if before and not records and not gates.allow_empty:
        failures.append(f"the input is empty, and the published run has {before:,} records (publish.allow_empty)")
    if gates.max_cluster_size is not None and (largest := totals.largest_cluster) > gates.max_cluster_size:
        failures.append(f"a cluster has {largest:,} records (publish.max_cluster_size is {gates.max_cluster_size})")
    for gate, part, whole, what in (
        ("max_row_drop", before - records, before, "the record count fell by"),
        ("max_merged_share", records - totals.rows_out, records, "the records merged away are"),
        ("max_id_change", before - totals.kept_id, before, "the previous records that lost their cluster id are"),
    ):
        if (limit := getattr(gates, gate)) is not None and whole and part / whole > limit:
            failures.append(f"{what} {part:,} of {whole:,}, or {part / whole:.1%} (publish.{gate} is {limit:g})")
    if gates.require_healthy and totals.worries:
        failures.append(f"the run needs a look (publish.require_healthy): {' '.join(totals.worries).rstrip('.')}")
    return failures
