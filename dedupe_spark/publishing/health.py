"""Whether a run looks healthy. The summary, the gate `require_healthy` and the pages all ask here."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

GROWING_RUNS = 3
_LOW_PRECISION, _LOW_RECALL = 0.8, 0.7
_GIANT, _TIMES_NEXT = 25, 3  # a cluster of that many records, and that many times the size of the next
_JUMP, _FEW_ROWS = 0.2, 20  # in the number of rows, since the last run

Report = Mapping[str, Any]


class Advice(NamedTuple):
    text: str
    link: str = ""  # within the pages


def worries_of(report: Report, earlier: Sequence[Report] = ()) -> Iterator[Advice]:
    """The signs that something is wrong, the gravest first. `earlier` has earlier runs' figures, oldest first."""
    if not report["members"]:
        yield Advice("It has no records.")
    if report["rejected"]:
        yield Advice(f"Rows left out: {report['rejected']:,}. The table `rejected` has each, with its reason.")
    if earlier and abs(report["rows_in"] - (before := earlier[-1]["rows_in"])) > _JUMP * max(before, _FEW_ROWS):
        yield Advice(f"It has {report['rows_in']:,} rows, where the last run had {before:,}.", "#changes")
    sizes = sorted(
        (int(size) for size, count in report["cluster_sizes"].items() for _ in range(min(count, 2))), reverse=True
    )
    if sizes and sizes[0] >= max(_GIANT, _TIMES_NEXT * max(sizes[1:], default=1)):
        yield Advice(f"One cluster has {sizes[0]:,} records, far more than any other.", "#largest")
    yield from doubts_of(report.get("estimate"))
    if is_queue_growing([*earlier, report]):
        yield Advice("More pairs wait for a decision after every run.", "#queue")


def doubts_of(estimate: Report | None) -> Iterator[Advice]:
    """Those that labels could settle."""
    if not estimate:
        return
    if estimate["unfamiliar"]:
        respects = " and in ".join(estimate["unfamiliar"])
        yield Advice(f"The table is unlike any that the score knows, in {respects}, so check its merges.", "#weakest")
    if estimate["precision"] < _LOW_PRECISION:
        yield Advice(f"By its own estimate, {1 - estimate['precision']:.0%} of its merges are wrong.", "#weakest")
    if estimate["recall"] < _LOW_RECALL:
        yield Advice(f"By its own estimate, it missed {1 - estimate['recall']:.0%} of the duplicates.", "review.html")


def is_queue_growing(runs: Sequence[Report]) -> bool:
    recent = [run["review_pairs"] for run in runs[-GROWING_RUNS - 1 :]]
    return len(recent) > GROWING_RUNS and all(before < after for before, after in pairwise(recent))
