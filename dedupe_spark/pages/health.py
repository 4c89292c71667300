"""Whether a run looks healthy, and what a reader should look at first."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from dedupe_spark.pages.notable import Notable
from dedupe_spark.pages.questions import Queue

_LOW_PRECISION, _LOW_RECALL = 0.8, 0.7
_ENOUGH_CLUSTERS = 20  # to judge an estimate or a size by
_GIANT, _TIMES_NEXT = 25, 3  # a cluster of that many records, and that many times the size of the next
_JUMP = 0.2  # in the number of rows, since the last run
_DOUBTFUL_SCORE = 0.9


class Advice(NamedTuple):
    text: str
    link: str = ""


def worries_of(report: dict[str, Any], before: dict[str, Any] | None, *, is_queue_growing: bool) -> Iterator[Advice]:
    """The signs that something is wrong, the gravest first."""
    for reason in report.get("refused", ()):
        yield Advice(f"It was not published: {reason}.")
    if not report["members"]:
        yield Advice("It has no records.")
    if report["rejected"]:
        yield Advice(f"Rows left out: {report['rejected']:,}. The table `rejected` has each, with its reason.")
    if before and abs(report["rows_in"] - before["rows_in"]) > _JUMP * max(before["rows_in"], _ENOUGH_CLUSTERS):
        yield Advice(f"It has {report['rows_in']:,} rows, where the last run had {before['rows_in']:,}.", "#changes")
    sizes = sorted(
        (int(size) for size, count in report["cluster_sizes"].items() for _ in range(min(count, 2))), reverse=True
    )
    if sizes and sizes[0] >= max(_GIANT, _TIMES_NEXT * max(sizes[1:], default=1)):
        yield Advice(f"One cluster has {sizes[0]:,} records, far more than any other.", "#largest")
    if (estimate := report.get("estimate")) and report["clusters"] >= _ENOUGH_CLUSTERS:
        if estimate["unfamiliar"]:
            yield Advice(
                "The table is unlike any that the score was fitted on, so its merges need checking.", "#weakest"
            )
        if estimate["precision"] < _LOW_PRECISION:
            yield Advice(f"By its own estimate, {1 - estimate['precision']:.0%} of its merges are wrong.", "#weakest")
        if estimate["recall"] < _LOW_RECALL:
            yield Advice(
                f"By its own estimate, it missed {1 - estimate['recall']:.0%} of the duplicates.", "review.html"
            )
    if is_queue_growing:
        yield Advice("More pairs wait for a decision after every run.", "#queue")


def next_steps(report: dict[str, Any], queue: Queue, notable: Notable) -> Iterator[Advice]:
    links = [link for each in notable.weakest if (link := notable.described[each])]
    if links and (lowest := links[0].score) < _DOUBTFUL_SCORE:
        yield Advice(f"Check the weakest merges, starting with one that rests on a score of {lowest:.2f}.", "#weakest")
    if pairs := report["review_pairs"]:
        some = (
            "one question settles" if queue.total == 1 else f"{queue.total:,} questions settle" if queue.total else ""
        )
        text = f"Decide the doubtful pairs: {some} {'it' if pairs == 1 else f'all {pairs:,}'}." if some else None
        yield Advice(text or f"Decide the likeliest of the {pairs:,} doubtful pairs.", "review.html#pairs")
    if notes := len({*report["warnings"], *report.get("capped", ())}):
        yield Advice("Read the run's warning." if notes == 1 else f"Read the run's {notes:,} warnings.", "#warnings")
