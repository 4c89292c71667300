"""The records that the review page may show: those of some clusters, and all that links connect with them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.display import as_texts
from dedupe_spark.pages.clusters import MEMBER_CHARACTERS, members_of, stored_member_columns
from dedupe_spark.publishing.run_folder import COMPONENTS_TABLE, RECORDS_TABLE
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.records.key import RecordKey

_MOST_MEMBERS, _MOST_CELLS = 200, 10_000  # of one cluster
_LARGEST_COMPONENT, _MOST_IN_COMPONENTS = 5_000, 50_000  # records
_RECORDS_AT_ONCE = 500


class Record(NamedTuple):
    key: RecordKey
    cluster_id: str
    component: int
    has_whole_component: bool  # in the cast


class Cast:
    """A record's number is its place in `records`. They are in hash order, by which the job breaks ties."""

    def __init__(self, run: RunReader, cluster_ids: Sequence[str], named: Collection[RecordKey]) -> None:
        """The most wanted clusters come first. Of one that is too large, the `named` records are shown first."""
        self._places = stored_member_columns(run)
        most = min(_MOST_MEMBERS, _MOST_CELLS // max(len(self._places), 1))
        members = members_of(run, set(cluster_ids))
        wanted = {key: each for each in cluster_ids for key in _first(members[each], named, most)}
        found = run.hashes_of({key.id for key in wanted})
        components, whole = _components(run, [found[key] for key in wanted if key in found])
        rows = run.rows_where(RECORDS_TABLE, "record_hash", components, ["record_hash", "source", "id", *self._places])
        self._rows = rows.sort_by("record_hash")
        self.record_hashes: Array = np.array(self._rows["record_hash"].to_pylist(), np.int64)
        keys = list(map(RecordKey, self._rows["source"].to_pylist(), self._rows["id"].to_pylist()))
        cluster_of = wanted | run.clusters_of(set(keys) - wanted.keys())
        self.records = [
            Record(key, cluster_of[key], components[each], components[each] in whole)
            for key, each in zip(keys, self.record_hashes.tolist(), strict=True)
        ]
        self.numbers = {key: number for number, key in enumerate(keys)}

        others = defaultdict(list)
        for key in sorted(keys, key=str):
            others[cluster_of[key]].append(key)
        members = others | members
        self.sizes = {each: len(some) for each, some in members.items()}
        self.shown = {
            each: [self.numbers[key] for key in _first(some, named, most) if key in self.numbers]
            for each, some in members.items()
        }
        # Few may fit in the page, so values become text a batch at a time, the most wanted first.
        ranks = {each: rank for rank, each in enumerate(dict.fromkeys(components.values()))}
        self._by_want = np.argsort([ranks[each.component] for each in self.records], kind="stable")
        self._turns, self._texts = np.argsort(self._by_want), dict[int, list[str | None]]()

    def values(self, number: int) -> list[str | None]:
        """Of the `member_columns`."""
        if number not in self._texts:
            start = self._turns[number] // _RECORDS_AT_ONCE * _RECORDS_AT_ONCE
            rows = self._rows.take(batch := self._by_want[start : start + _RECORDS_AT_ONCE])
            texts = [as_texts(rows[at], MEMBER_CHARACTERS) for at in self._places]
            self._texts |= {each: [column[row] for column in texts] for row, each in enumerate(batch.tolist())}
        return self._texts[number]


def _first(members: Sequence[RecordKey], named: Collection[RecordKey], most: int) -> Sequence[RecordKey]:
    if len(members) <= most:
        return members
    return [members[0], *sorted(members[1:], key=lambda key: key not in named)][:most]


def _components(run: RunReader, record_hashes: Sequence[int]) -> tuple[dict[int, int], set[int]]:
    """The component of these records, and then of the others in those that are taken whole; and which those are."""
    linked = _labels(run, "record_hash", record_hashes)
    components = {each: linked.get(each, each) for each in record_hashes}
    mates = _labels(run, "component", set(linked.values()))
    sizes, room, whole = Counter(mates.values()), _MOST_IN_COMPONENTS, set[int]()
    for component in dict.fromkeys(components.values()):
        if sizes[component] <= min(room, _LARGEST_COMPONENT):
            whole.add(component)
            room -= sizes[component]
    return components | {each: component for each, component in mates.items() if component in whole}, whole


def _labels(run: RunReader, column: str, values: Collection[int]) -> Mapping[int, int]:
    rows = run.rows_where(COMPONENTS_TABLE, column, values, ["record_hash", "component"])
    return dict(zip(rows["record_hash"].to_pylist(), rows["component"].to_pylist(), strict=True))
