"""What `report.html` shows. Tables are read a part at a time, and only a few rows of each are kept."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.candidates.sources import RUNGS
from dedupe_spark.display import caption_columns, captions_of
from dedupe_spark.pages import charts
from dedupe_spark.publishing.state import RECORDS_TABLE
from dedupe_spark.publishing.stored_run import StoredRun

_CLUSTERS_SHOWN = 10
_MEMBERS_READ = 50
_CAPTIONS_SHOWN = 3
_CLUSTER_ORDERS = {"largest": ("cluster_size", "descending"), "weakest": ("weakest_score", "ascending")}


def report_view(run: StoredRun, report: dict[str, Any], earlier: Sequence[dict[str, Any]]) -> dict[str, Any]:
    scoring = report["stages"]["score"]
    clusters = _notable_clusters(run)
    return {
        "report": report,
        "before": earlier[-1] if earlier else None,
        "scoring": scoring,
        "funnel": _funnel(run, scoring["by_rung"]),
        "histogram": charts.score_histogram(scoring["histogram"], run.config),
        "sizes": charts.size_classes(report["cluster_sizes"], report["rows_out"]),
        "trend": charts.queue_trend([*earlier, report]),
        "captions": _captions(run, [row["cluster_id"] for rows in clusters.values() for row in rows]),
        **clusters,
    }


def _funnel(run: StoredRun, candidates: dict[str, int]) -> list[dict[str, Any]]:
    """For each rung, the pairs that it proposed and what became of them in the end."""
    verdicts = Counter[tuple[str, str]]()
    for pairs in run.batches("pairs", ["rung", "verdict"]):
        for row in pairs.group_by(["rung", "verdict"], use_threads=False).aggregate([([], "count_all")]).to_pylist():
            verdicts[row["rung"], row["verdict"]] += row["count_all"]
    rungs, funnel = {*candidates, *(rung for rung, _ in verdicts)}, []
    for rung in (rung.value for rung in RUNGS if rung in rungs):
        kept = {verdict: verdicts[rung, verdict] for verdict in ("duplicate", "series", "review")}
        pairs = max(candidates.get(rung, 0), sum(kept.values()) + verdicts[rung, "distinct"])
        funnel.append({"rung": rung, "pairs": pairs, **kept, "distinct": pairs - sum(kept.values())})
    return funnel


def _notable_clusters(run: StoredRun) -> dict[str, list[dict[str, Any]]]:
    best: dict[str, list[pa.Table]] = {name: [] for name in _CLUSTER_ORDERS}
    for clusters in run.batches("clusters", ["cluster_id", "cluster_size", "weakest_score", "decided_by"]):
        for name, order in _CLUSTER_ORDERS.items() if len(clusters) else ():
            rows = pa.concat_tables([*best[name], clusters]).combine_chunks()
            best[name] = [rows.take(pc.select_k_unstable(rows, _CLUSTERS_SHOWN, [order, ("cluster_id", "ascending")]))]
    return {name: [row for rows in found for row in rows.to_pylist()] for name, found in best.items()}


def _captions(run: StoredRun, cluster_ids: list[str]) -> dict[str, list[str]]:
    """A few different captions from each cluster, the preferred record's first."""
    if not cluster_ids:
        return {}
    members = run.rows_where("members", "cluster_id", cluster_ids)
    members = members.sort_by([("is_preferred", "descending"), ("record_id", "ascending"), ("source", "ascending")])
    read = {
        cluster: members.filter(pc.equal(members["cluster_id"], cluster)).slice(0, _MEMBERS_READ).to_pylist()
        for cluster in cluster_ids
    }
    columns = caption_columns(run.config, run.columns.names)
    ids = {member["record_id"] for some in read.values() for member in some}
    records = run.rows_where(RECORDS_TABLE, "id", ids, ["source", "id", *columns])
    keys = zip(records["source"].to_pylist(), records["id"].to_pylist(), strict=True)
    captions = dict(zip(keys, captions_of(records, columns), strict=True))
    return {
        cluster: list(dict.fromkeys(captions[each["source"], each["record_id"]] for each in some))[:_CAPTIONS_SHOWN]
        for cluster, some in read.items()
    }
