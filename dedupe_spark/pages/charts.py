"""The figures of the report's charts. Heights and positions are shares, from 0 to 1."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

from dedupe_spark.config.models import Bound, Config
from dedupe_spark.publishing.health import GROWING_RUNS, is_queue_growing
from dedupe_spark.scoring.verdicts import Verdict, rules_of

_VERDICTS = (Verdict.DISTINCT, Verdict.SIBLING, Verdict.REVIEW, Verdict.SERIES, Verdict.DUPLICATE)
_SIZE_CLASSES = (1, 2, 3, 4, 5, 6, 11, 21, 51, 101, 1_001, 10_001)  # where each begins


def score_histogram(counts: Mapping[str, Sequence[int]], config: Config) -> dict[str, Any]:
    """On a log scale, since the doubtful pairs are few beside the sure ones."""
    verdicts = [verdict for verdict in _VERDICTS if any(counts.get(verdict, ()))]
    decades = len(str(max((max(counts[verdict]) for verdict in verdicts), default=0)))

    def height(count: int) -> float:
        return (math.log10(count) + 0.3) / (decades + 0.3) if count else 0

    columns = list(zip(*(counts[verdict] for verdict in verdicts), strict=True))
    bins = [
        {
            "start": at / len(columns),
            "end": (at + 1) / len(columns),
            "bars": [(verdict, count, height(count)) for verdict, count in zip(verdicts, column, strict=True)],
        }
        for at, column in enumerate(columns)
    ]
    ticks = [(10**power, height(10**power)) for power in range(decades + 1)]
    return {"verdicts": verdicts, "bins": bins, "ticks": ticks, **_score_bands(config)}


def size_classes(sizes: Mapping[Any, int], rows_out: int) -> list[dict[str, Any]]:
    counts = {int(size): count for size, count in sizes.items() if int(size) > 1}
    counts[1] = rows_out - sum(counts.values())
    classes = []
    for start, end in pairwise((*_SIZE_CLASSES, math.inf)):
        if held := {size: count for size, count in counts.items() if start <= size < end and count}:
            span = "" if end == start + 1 else " or more" if end == math.inf else f" to {end - 1:,}"
            records = sum(size * count for size, count in held.items())
            classes.append({"label": f"{start:,}{span}", "clusters": sum(held.values()), "records": records})
    return classes


def queue_trend(runs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    most = max(run["review_pairs"] for run in runs)
    return {"runs": runs, "most": most, "is_growing": is_queue_growing(runs), "growing_runs": GROWING_RUNS}


def _score_bands(config: Config) -> dict[str, Any]:
    """The `bands` that the score alone decides, and the `marks` of rules that also ask for something else."""
    rules = [rule for rule in rules_of(config) if "score" in rule.bounds]
    plain = [rule for rule in rules if len(rule.bounds) == 1]

    def verdict_at(score: float) -> str:
        verdict = next((rule.choice for rule in plain if _admits(rule.bounds["score"], score)), Verdict.DISTINCT)
        return Verdict.REVIEW if verdict == Verdict.DUPLICATE and score < (config.threshold or 0) else verdict

    edges = {0, 1, config.threshold or 0, *(limit for rule in plain for limit in _limits(rule.bounds["score"]))}
    bands = []
    for verdict, group in groupby(pairwise(sorted(edges)), lambda span: verdict_at(sum(span) / 2)):
        spans = list(group)
        bands.append({"verdict": verdict, "start": spans[0][0], "end": spans[-1][1]})
    marks = {limit for rule in rules if len(rule.bounds) > 1 for limit in _limits(rule.bounds["score"])}
    return {"bands": bands, "marks": sorted(marks)}


def _limits(bound: Bound) -> list[float]:
    return [limit for limit in (bound.at_least, bound.at_most, bound.below) if limit is not None and 0 < limit < 1]


def _admits(bound: Bound, score: float) -> bool:
    ceilings = (limit for limit in (bound.at_most, bound.below) if limit is not None)
    return (bound.at_least or 0) <= score < min(ceilings, default=math.inf)
