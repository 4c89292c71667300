"""What the reader of a report should look at first."""

from collections.abc import Iterator
from typing import Any

from dedupe_spark.pages.notable import Notable
from dedupe_spark.pages.questions import Queue
from dedupe_spark.publishing.health import Advice

_DOUBTFUL_SCORE = 0.9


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
