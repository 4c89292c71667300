"""The clusters that are most worth a look: the weakest that no person has checked, and the largest."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.candidates.sources import Rung
from dedupe_spark.clustering.consistency import spanning_links
from dedupe_spark.pages.questions import ENDS
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.records.key import RecordKey
from dedupe_spark.scoring.verdicts import Verdict

_WEAKEST, _LARGEST = 100, 10


class WeakLink(NamedTuple):
    """The weakest link that a cluster cannot do without, of those that no person has made."""

    left: RecordKey
    right: RecordKey
    score: float
    reason: str


@dataclass(frozen=True)
class Notable:
    weakest: list[str]  # cluster ids
    largest: list[str]
    described: dict[str, WeakLink | None]  # both, in that order; None where people have confirmed every member


def notable_clusters(run: RunReader) -> Notable:
    """The table `clusters` does not tell a person's link from the job's, so those with one are looked into."""
    joined = {key for each in run.decisions() if each.verdict == Verdict.DUPLICATE for key in each.pair}
    decided = set(run.clusters_of(joined).values())
    weakest, largest = list[pa.Table](), list[pa.Table]()
    for clusters in run.batches("clusters", ["cluster_id", "cluster_size", "weakest_score"]):
        undecided = clusters.filter(pc.invert(pc.is_in(clusters["cluster_id"], pa.array(decided, pa.string()))))
        weakest = _best([*weakest, undecided], _WEAKEST, ("weakest_score", "ascending"))
        largest = _best([*largest, clusters], _LARGEST, ("cluster_size", "descending"))
    weak_ids, large_ids = (
        [each for rows in best for each in rows["cluster_id"].to_pylist()] for best in (weakest, largest)
    )
    members = run.rows_where("members", "cluster_id", {*weak_ids, *large_ids, *decided})
    links = _weak_links(run, members) if len(members) else {}
    weak_ids = sorted(links.keys() & {*weak_ids, *decided}, key=lambda each: (links[each].score, each))[:_WEAKEST]
    described = {each: links.get(each) for each in (*weak_ids, *large_ids)}
    return Notable(weak_ids, large_ids, described)


def _best(tables: Collection[pa.Table], count: int, order: tuple[str, str]) -> list[pa.Table]:
    rows = pa.concat_tables(tables).combine_chunks()
    return [rows.take(pc.select_k_unstable(rows, count, [order, ("cluster_id", "ascending")]))] if len(rows) else []


def _weak_links(run: RunReader, members: pa.Table) -> dict[str, WeakLink]:
    places = members.select(["source", "record_id", "cluster_id"]).to_pandas().reset_index(names="row")
    links = run.rows_where("pairs", "left_id", set(places.record_id), [*ENDS, "score", "rung", "verdict", "reason"])
    links = links.filter(pc.equal(links["verdict"], Verdict.DUPLICATE.value)).to_pandas()
    for side in ("left", "right"):
        names = {"source": f"{side}_source", "record_id": f"{side}_id", "row": side}
        links = links.merge(places.rename(columns=names))
    links = links.assign(is_automatic=links.rung != Rung.DECISION.value)
    links = links.sort_values(["is_automatic", "score", *ENDS], ascending=[True, False, *[True] * len(ENDS)])
    needed = links.iloc[spanning_links(len(places), links.left.to_numpy(np.int64), links.right.to_numpy(np.int64))]
    return {
        each.cluster_id: WeakLink(
            RecordKey(each.left_source, each.left_id),
            RecordKey(each.right_source, each.right_id),
            each.score,
            each.reason,
        )
        for each in needed[needed.is_automatic].drop_duplicates("cluster_id", keep="last").itertuples()
    }
