"""Helpers for the tests that update a published run."""

import csv
import json

import pandas as pd

from dedupe_spark.cli import main
from tests.publishing.listings import Published


def update(folder, changes=None, *flags, deleted=(), decisions=()):
    return main(update_arguments(folder, changes, *flags, deleted=deleted, decisions=decisions))


def update_arguments(folder, changes=None, *flags, deleted=(), decisions=()):
    """Writes the files, and returns the command."""
    arguments = ["update", "--output", folder / "out", *flags]
    if changes is not None:
        changes.to_csv(folder / "changes.csv", index=False)
        arguments.append(folder / "changes.csv")
    if len(deleted):
        pd.DataFrame({"id": list(deleted)}).to_csv(folder / "deleted.csv", index=False)
        arguments += ["--deleted", folder / "deleted.csv"]
    if decisions:
        with (folder / "decisions.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("left_id", "right_id", "verdict", "decided_at"), *decisions])
        arguments += ["--decisions", folder / "decisions.csv"]
    return list(map(str, arguments))


def report_of(output):
    return json.loads((Published(output).path / "report.json").read_text())


def assert_is_whole(output, records):
    """The published run has just these records, its tables agree, and each merged value is its provenance's."""
    path, report = Published(output).path, report_of(output)
    merged, members, provenance, clusters, pairs, review = (
        pd.read_parquet(path / name) for name in ("merged", "members", "provenance", "clusters", "pairs", "review")
    )
    assert sorted(members.record_id) == sorted(records.id)
    assert members.cluster_id.value_counts().to_dict() == dict(zip(merged.cluster_id, merged.cluster_size, strict=True))
    assert sorted(clusters.cluster_id) == sorted(merged.cluster_id[merged.cluster_size > 1])
    assert sorted(members.cluster_id[members.is_preferred]) == sorted(merged.cluster_id)
    cluster_of, given, kept = (
        members.set_index("record_id").cluster_id,
        records.set_index("id", drop=False),
        merged.set_index("cluster_id"),
    )
    assert (provenance.record_id.map(cluster_of) == provenance.cluster_id).all()
    assert len(provenance) == kept[records.columns].notna().sum().sum()
    for field, rows in provenance.groupby("field"):
        assert list(kept[field][rows.cluster_id]) == list(given[field][rows.record_id])
    assert {*pairs.left_id, *pairs.right_id} <= set(records.id)
    assert not pairs.duplicated(["left_id", "right_id"]).any()
    waiting = pairs[(pairs.verdict == "review") & (pairs.left_id.map(cluster_of) != pairs.right_id.map(cluster_of))]
    assert sorted(zip(review.left_id, review.right_id, strict=True)) == sorted(
        zip(waiting.left_id, waiting.right_id, strict=True)
    )
    assert review.score.is_monotonic_decreasing
    assert [each["title"] for each in review.left_record] == list(given.title[review.left_id])
    counts = len(members), len(merged), len(clusters), len(review)
    assert counts == tuple(report[name] for name in ("members", "rows_out", "clusters", "review_pairs"))
