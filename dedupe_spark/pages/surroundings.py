"""What the review page must hold around a cluster, in order to foresee what decisions do to it."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from dedupe_spark.clustering.consistency import component_labels
from dedupe_spark.decisions.history import Decision
from dedupe_spark.pages.cast import Cast
from dedupe_spark.pages.clusters import Cluster
from dedupe_spark.pages.evidence import Tie, evidence_among
from dedupe_spark.pages.plain_words import brief_reason
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.records.key import RecordKey
from dedupe_spark.scoring.verdicts import Verdict

LISTED_DECISIONS = 300  # the newest, which the page shows with their records
_Node = TypeVar("_Node", bound=Hashable)


class Surroundings:
    """Of the clusters that are described, asked about, or named by a listed decision."""

    def __init__(self, run: StoredRun, described: Mapping[str, Cluster], asked: Sequence[str]) -> None:
        holding = sorted(run.decisions(), key=lambda each: str(each.decided_at), reverse=True)
        decided = {key for each in holding for key in each.pair}
        listed = [key for each in holding[:LISTED_DECISIONS] for key in (each.left, each.right)]
        cluster_of = run.clusters_of(set(listed))
        self.of_decisions = list(dict.fromkeys(cluster_of[key] for key in listed if key in cluster_of))
        weak = {key for each in described.values() if each.weak_link for key in each.weak_link[:2]}
        wanted = list(dict.fromkeys((*self.of_decisions, *described, *asked)))
        self._cast = cast = Cast(run, wanted, decided | weak)
        self._described, self._evidence = described, evidence_among(run, cast, decided)

        self._homes = homes = {number: each for each, numbers in cast.shown.items() for number in numbers}
        self._ties, self._linked = defaultdict[str, list[Tie]](list), defaultdict[str, set[str]](set)
        for tie in (each for each in self._evidence.ties if each.left in homes and each.right in homes):
            ends = {homes[tie.left], homes[tie.right]}
            for each in ends:
                self._ties[each].append(tie)
                self._linked[each] |= set() if tie.turn is None else ends
        self._families = _connected((each, self._evidence.bases[number]) for number, each in homes.items())
        self._decisions = _by_cluster(holding, {cast.records[number].key: each for number, each in homes.items()})

    def clusters_around(self, cluster_id: str) -> list[str]:
        """It, those that it has a link with, and those that decisions have cut from any of them."""
        near = (cluster_id, *sorted(self._linked[cluster_id]))
        return [each for one in near for each in self._families.get(one, [one]) if isinstance(each, str)]

    def ties_of(self, cluster_id: str) -> list[tuple[Tie, str]]:
        """Each with the cluster at its other end."""
        homes = self._homes
        return [
            (tie, homes[tie.right if homes[tie.left] == cluster_id else tie.left]) for tie in self._ties[cluster_id]
        ]

    def decisions_of(self, cluster_id: str) -> list[Decision]:
        return self._decisions.get(cluster_id, [])

    def entry_of(self, cluster_id: str, told: Collection[RecordKey]) -> dict[str, Any]:
        """The cluster as the page reads it. It has the values of the `told` records from elsewhere."""
        cast, evidence, numbers = self._cast, self._evidence, self._cast.shown[cluster_id]
        members = [
            (key, at, evidence.bases[at], evidence.first_copies[at], None if key in told else cast.values(at))
            for at, key in ((at, cast.records[at].key) for at in numbers)
        ]
        entry: dict[str, Any] = {"id": cluster_id, "size": cast.sizes[cluster_id], "members": members}
        if self.decisions_of(cluster_id) and not all(cast.records[at].has_whole_component for at in numbers):
            entry["isRough"] = True
        if cluster := self._described.get(cluster_id):
            link = cluster.weak_link
            entry["weakLink"] = link and link._asdict() | {"reason": brief_reason(link.reason)}
            entry["merged"] = cluster.merged
        return entry


def _by_cluster(holding: Sequence[Decision], cluster_of: Mapping[RecordKey, str]) -> dict[str, list[Decision]]:
    """The decisions between these records. An absent record counts as one of those that people have tied it to."""
    tied = _connected((each.left, each.right) for each in holding if each.verdict == Verdict.DUPLICATE)
    homes, found = dict(cluster_of), defaultdict(list)
    for group in {group[0]: group for key, group in tied.items() if key in cluster_of}.values():
        homes |= dict.fromkeys(group, next(cluster_of[key] for key in group if key in cluster_of))
    for each in (each for each in holding if each.left in homes and each.right in homes):
        for cluster_id in {homes[each.left], homes[each.right]}:
            found[cluster_id].append(each)
    return found


def _connected(pairs: Iterable[tuple[_Node, _Node]]) -> dict[_Node, list[_Node]]:
    """Each end of these pairs, with all that they connect it to."""
    numbers: dict[_Node, int] = {}
    ends = np.array([numbers.setdefault(end, len(numbers)) for pair in pairs for end in pair], np.int64)
    labels = component_labels(len(numbers), ends[::2], ends[1::2]).tolist() if numbers else []
    groups = defaultdict(list)
    for node, label in zip(numbers, labels, strict=True):
        groups[label].append(node)
    return {node: groups[label] for node, label in zip(numbers, labels, strict=True)}
