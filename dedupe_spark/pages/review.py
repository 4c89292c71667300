"""What `review.html` holds: as many questions and clusters as fit, and the decisions that the run has taken."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import Decision
from dedupe_spark.display import as_texts, compared_columns
from dedupe_spark.pages.clusters import MEMBER_CHARACTERS
from dedupe_spark.pages.columns import columns_of_values, shown_columns
from dedupe_spark.pages.plain_words import brief_reason
from dedupe_spark.pages.questions import ENDS, Question, Queue
from dedupe_spark.pages.surroundings import LISTED_DECISIONS, Surroundings
from dedupe_spark.publishing.run_folder import read_manifest
from dedupe_spark.publishing.state import stored_decisions
from dedupe_spark.records.key import RecordKey, ends_of
from dedupe_spark.scoring.pair_rows import all_outcomes
from dedupe_spark.scoring.signals.declared import field_signal
from dedupe_spark.storage.folder import Folder
from dedupe_spark.values.text import clipped

_BYTES_WITH_DECISIONS, _BYTES_WITH_DECIDED, _BYTES_WITH_CHECKS, _MOST_BYTES = 800_000, 1_400_000, 2_700_000, 4_700_000
_MOST_CHARACTERS = 2_000
_PAIRS_AT_ONCE = 250


class Shown(NamedTuple):
    queue: Queue
    to_check: list[str]  # cluster ids
    surroundings: Surroundings | None  # None if there is no cluster to show


class _Entry(NamedTuple):
    value: Any
    cluster_ids: Sequence[str] = ()  # that it shows
    told: Collection[RecordKey] = ()  # the records whose values it holds


class _Contents:
    """The page's lists, as JSON that is safe in a script element."""

    def __init__(self, surroundings: Surroundings | None) -> None:
        names = "pairs", "checks", "decided", "clusters", "ties", "taken"
        self.lists: dict[str, dict[Markup, None]] = {name: {} for name in names}  # each entry once, in order
        self._surroundings, self._cluster_ids, self._size = surroundings, set[str](), 0

    def fill(self, name: str, entries: Iterable[_Entry], most_bytes: int) -> None:
        """Add entries, each with the surroundings of its clusters, until the page would be larger than that."""
        for entry in entries:
            cluster_ids, around = self._around(entry)
            texts = dict.fromkeys((into, _json(value)) for into, value in ((name, entry.value), *around))
            new = [(into, text) for into, text in texts if text not in self.lists[into]]
            if (size := self._size + sum(len(text.encode()) + 1 for _, text in new)) > most_bytes:
                return
            self._size = size
            self._cluster_ids.update(cluster_ids)
            for into, text in new:
                self.lists[into][text] = None

    def _around(self, entry: _Entry) -> tuple[Collection[str], list[tuple[str, Any]]]:
        """The clusters that the page lacks for this entry, and what they add to which list."""
        if (known := self._surroundings) is None:
            return (), []
        needed = (each for shown in entry.cluster_ids for each in known.clusters_around(shown))
        new, added = dict.fromkeys(each for each in needed if each not in self._cluster_ids), list[tuple[str, Any]]()
        for each in new:
            added.append(("clusters", known.entry_of(each, entry.told)))
            added += [("ties", tie) for tie, other in known.ties_of(each) if other in new or other in self._cluster_ids]
            added += [("taken", _decision(decision)) for decision in known.decisions_of(each)]
        return new, added


def review_view(
    folder: Folder, config: Config, names: Sequence[str], report: dict[str, Any], shown: Shown
) -> dict[str, Any]:
    """`names` are the columns of the queue's records."""
    columns, compared = shown_columns(config, names), compared_columns(config)
    contents, is_link = _Contents(shown.surroundings), "pairing" in report
    decided = shown.surroundings.of_decisions if shown.surroundings else []
    contents.fill("taken", map(_Entry, _taken(stored_decisions(folder), is_link)), _BYTES_WITH_DECISIONS)
    contents.fill("decided", (_Entry(each, [each]) for each in decided), _BYTES_WITH_DECIDED)
    contents.fill("checks", (_Entry(each, [each]) for each in shown.to_check), _BYTES_WITH_CHECKS)
    contents.fill("pairs", _pairs(folder, shown.queue.questions, columns, config), _MOST_BYTES)
    lineage = read_manifest(folder)["runs"][0], is_link, config.id, config.source  # the same in every later run
    settings = {
        "key": f"dedupe-spark decisions {hashlib.sha256(ascii(lineage).encode()).hexdigest()[:32]}",
        "isLink": is_link,
        "runId": report["run_id"],
        "columns": [{"name": clipped(name, 100), "isCompared": name in compared} for name in columns],
        "reasons": [brief_reason(each.reason) for each in all_outcomes(config)],
        "onePerSource": config.one_per_source,
        "mostCharacters": _MOST_CHARACTERS,
        "memberCharacters": MEMBER_CHARACTERS,
        "listedDecisions": LISTED_DECISIONS,
    }
    return {
        "report": report,
        "settings": settings,
        "lists": contents.lists,
        "pairs_covered": sum(each.pairs for each in shown.queue.questions[: len(contents.lists["pairs"])]),
        "columns_left_out": len(columns_of_values(config, names)) - len(columns),
    }


def _json(value: Any) -> Markup:
    return htmlsafe_json_dumps(value, ensure_ascii=False, separators=(",", ":"))


def _taken(history: Sequence[Decision], is_link: bool) -> Iterator[dict[str, Any]]:
    """The newest decision on each pair, a withdrawal too, and the newest of those first."""
    newest = {((each.left, each.right) if is_link else each.pair): each for each in history}
    return map(_decision, sorted(newest.values(), key=lambda each: str(each.decided_at), reverse=True))


def _decision(decision: Decision) -> dict[str, Any]:
    ends = decision.left.id, decision.right.id, decision.left.source, decision.right.source
    time = round(decision.decided_at.timestamp() * 1000) if decision.decided_at else 0
    return {"ends": ends, "verdict": decision.verdict, "by": decision.decided_by, "time": time}


def _pairs(folder: Folder, questions: Sequence[Question], columns: list[str], config: Config) -> Iterator[_Entry]:
    """The likeliest pair of each question, with both records."""
    by_row, start = {each.row: each for each in questions}, 0
    signals = {config.columns_of(name)[0]: field_signal(name) for name in config.compared}
    for batch in folder.batches("review") if questions else ():
        wanted = [row for row in by_row if start <= row < start + len(batch)]
        for some in (wanted[at : at + _PAIRS_AT_ONCE] for at in range(0, len(wanted), _PAIRS_AT_ONCE)):
            rows = batch.take([row - start for row in some])
            sides = (_values(rows[f"{side}_record"], columns) for side in ("left", "right"))
            facts = rows.select([*ENDS, "score", "reason", "signals"]).to_pylist()
            for row, pair, left, right in zip(some, facts, *sides, strict=True):
                known = dict(pair["signals"])
                likeness = (known.get(signals.get(name)) for name in columns)
                value = {
                    "ends": [pair[name] for name in ENDS],
                    "clusters": by_row[row].cluster_ids,
                    "count": by_row[row].pairs,
                    "score": pair["score"],
                    "reason": brief_reason(pair["reason"]),
                    "likeness": {at: round(100 * value) for at, value in enumerate(likeness) if value is not None},
                    "left": left,
                    "right": right,
                }
                yield _Entry(value, by_row[row].cluster_ids, ends_of(pair))
        if (start := start + len(batch)) > questions[-1].row:
            return


def _values(records: pa.ChunkedArray, columns: list[str]) -> list[list[str | None]]:
    fields = (pc.struct_field(records, records.type.get_field_index(name)) for name in columns)
    texts = [as_texts(field, _MOST_CHARACTERS) for field in fields]
    return [[column[row] for column in texts] for row in range(len(records))]
