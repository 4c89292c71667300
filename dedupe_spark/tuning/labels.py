"""People's verdicts on pairs of a run's records, by hash."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.decisions.history import Decision, with_sources
from dedupe_spark.errors import InputError
from dedupe_spark.progress import log
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.records.key import RecordKey
from dedupe_spark.records.spelling import plain_number, spellings
from dedupe_spark.scoring.verdicts import Verdict

_WHOLE_NUMBER = re.compile(r"(\d+)(?:[.,]0+)?")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
_MOST_DIGITS = 20


@dataclass(frozen=True)
class Labels:
    """Each pair once, in order, with the lower hash on the left."""

    left: Array
    right: Array
    is_match: Array

    def __len__(self) -> int:
        return len(self.left)


def labels_of(run: RunReader, given: Sequence[Decision]) -> Labels:
    """The run's own decisions, and over them the given ones. Of two lines on one pair, the later holds."""
    stored = run.decisions()
    ids = {key.id for decision in (*stored, *given) for key in decision.pair}
    record_hashes = run.hashes_of(ids)
    if unknown := ids - {key.id for key in record_hashes}:
        record_hashes |= run.hashes_of({spelling for each in unknown for spelling in _spellings(each)})
        given = _respelled(given, unknown, {key.id for key in record_hashes})
    verdicts: dict[tuple[int, int], Decision] = {}
    for decision in (*stored, *with_sources(given, record_hashes, has_sources=run.config.source is not None)):
        if absent := [key for key in (decision.left, decision.right) if key not in record_hashes]:
            if decision.origin:
                raise _unknown(decision, absent[0])
            continue
        one, other = sorted(record_hashes[key] for key in decision.pair)
        earlier = verdicts.get((one, other))
        if earlier and earlier.origin and earlier.verdict != decision.verdict:
            log.warning("warning: %s replaces the verdict %s of %s.", decision, earlier.verdict, earlier.origin)
        verdicts[one, other] = decision
    pairs = sorted(pair for pair, decision in verdicts.items() if decision.verdict != Verdict.UNDECIDED)
    left, right = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
    return Labels(left, right, np.array([verdicts[pair].verdict == Verdict.DUPLICATE for pair in pairs], bool))


def _spellings(written: str) -> list[str]:
    """The ids that a spreadsheet, which reads them as numbers, would save like this."""
    if not (number := _WHOLE_NUMBER.fullmatch(plain := plain_number(written.strip()))):
        return [*spellings(written.strip())]
    return [*spellings(plain), *(number[1].zfill(width) for width in range(len(number[1]), _MOST_DIGITS + 1))]


def _respelled(given: Iterable[Decision], unknown: set[str], present: set[str]) -> list[Decision]:
    found = {written: present.intersection(_spellings(written)) for written in unknown}

    def mended(key: RecordKey) -> RecordKey:
        return RecordKey(key.source, *found[key.id]) if len(found.get(key.id, ())) == 1 else key

    return [replace(decision, left=mended(decision.left), right=mended(decision.right)) for decision in given]


def _unknown(decision: Decision, key: RecordKey) -> InputError:
    cause = (
        "A spreadsheet has rounded it: import the id columns as text."
        if _ROUNDED.fullmatch(key.id)
        else "Are these labels for another table?"
    )
    return InputError(f"{decision.origin}: the run has no record with the id {key}. {cause}")
