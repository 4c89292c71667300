"""People's verdicts on links. The left record is the feed's and the right the master's, even if their ids are equal."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pyarrow as pa

from dedupe_spark.decisions.history import Decision, ResolvedDecision, extended, latest
from dedupe_spark.errors import InputError
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.state import decisions_table
from dedupe_spark.records.key import RecordKey
from dedupe_spark.records.spelling import respeller, spellings
from dedupe_spark.scoring.verdicts import Verdict

Finder = Callable[[set[str]], Mapping[RecordKey, int]]  # the hashes of the records that have some ids
_FEED, _MASTER = "feed ", "master "


@dataclass(frozen=True)
class LinkDecisions:
    resolved: list[ResolvedDecision]  # with the feed's hashes as `as_feed` gives them
    table: pa.Table  # all that were ever given, as published


def load_link_decisions(
    stored: Sequence[Decision], given: Sequence[Decision], feed: Finder, master: Finder, progress: Progress
) -> LinkDecisions:
    """A decision that names its records the other way round is turned, if only that way finds both."""
    ids = {each for decision in (*stored, *given) for key in decision.pair for each in spellings(key.id)}
    sides = [_Side(find(ids) if ids else {}) for find in (feed, master)]

    def completed(decision: Decision) -> Decision:
        ends = decision.left, decision.right
        if decision.origin and not all(map(_Side.has, sides, ends)) and all(map(_Side.has, sides, ends[::-1])):
            ends = ends[1], ends[0]
        left, right = (side.completed(key, decision.origin) for side, key in zip(sides, ends, strict=True))
        return replace(decision, left=_marked(_FEED, left), right=_marked(_MASTER, right))

    history = extended(list(map(completed, stored)), map(completed, given), datetime.now(UTC))
    resolved, absent = [], 0
    for decision in (each for each in latest(history).values() if each.verdict != Verdict.UNDECIDED):
        left, right = (
            side.hashes.get(_unmarked(key)) for side, key in zip(sides, (decision.left, decision.right), strict=True)
        )
        if left is None or right is None:
            absent += decision.origin is not None
        else:
            resolved.append(ResolvedDecision(~left, right, decision.verdict, decision.decided_by))
    if absent:
        progress.warn(
            f"{absent:,} new decisions name records that are not in the feed or the master. They are kept for later."
        )
    table = decisions_table(history)
    for side in ("left", "right"):
        ids_alone = pa.array([_unmarked(getattr(each, side)).id for each in history], pa.string())
        table = table.set_column(table.column_names.index(f"{side}_id"), f"{side}_id", ids_alone)
    return LinkDecisions(sorted(resolved), table)


class _Side:
    def __init__(self, hashes: Mapping[RecordKey, int]) -> None:
        self.hashes, self._respell, self._by_id = hashes, respeller(hashes), defaultdict(list)
        for key in hashes:
            self._by_id[key.id].append(key)

    def has(self, key: RecordKey) -> bool:
        return bool(self._matches(key))

    def completed(self, key: RecordKey, origin: str | None) -> RecordKey:
        if len(found := self._matches(key)) > 1 and origin:
            raise InputError(f"{origin}: the id {key} is in several sources. Give left_source and right_source.")
        return found[0] if len(found) == 1 else key

    def _matches(self, key: RecordKey) -> list[RecordKey]:
        if (key := self._respell(key)) in self.hashes:
            return [key]
        return [each for each in self._by_id.get(key.id, ()) if None in (key.source, each.source)]


def _marked(side: str, key: RecordKey) -> RecordKey:
    return RecordKey(key.source, side + key.id)


def _unmarked(key: RecordKey) -> RecordKey:
    return RecordKey(key.source, key.id.partition(" ")[2])
