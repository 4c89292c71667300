"""How the run found its pairs, and what became of them. Each pair counts once."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow.compute as pc

from dedupe_spark.arrays import to_numpy
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.pages.questions import ENDS
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.records.key import ends_of
from dedupe_spark.scoring.pair_rows import are_among
from dedupe_spark.scoring.verdicts import Verdict

_KEPT = (Verdict.DUPLICATE.value, Verdict.SERIES.value, Verdict.SIBLING.value, Verdict.REVIEW.value)


def funnel_of(run: RunReader, candidates: dict[str, int]) -> list[dict[str, Any]]:
    """`candidates` has how many pairs each rung proposed. One that a person or an edit has named counts only there."""
    verdicts, decisions = Counter[tuple[str, str]](), run.resolved_decisions()
    for pairs in run.batches("pairs", ["rung", "verdict"]):
        pairs = pairs.filter(pc.not_equal(pairs["rung"], Rung.DECISION.value))
        for row in pairs.group_by(["rung", "verdict"], use_threads=False).aggregate([([], "count_all")]).to_pylist():
            verdicts[row["rung"], row["verdict"]] += row["count_all"]
    verdicts.update((Rung.DECISION.value, each.verdict.value) for each in decisions)
    named = {(each.left, each.right) for each in decisions}
    named |= _parted_by_edits(run) if verdicts[Rung.PREVIOUS_RUN, Verdict.REVIEW] else set()
    proposed, funnel = Counter(candidates) - _rungs_of(run, named), []
    for rung in RUNGS:
        kept = {verdict: verdicts[rung, verdict] for verdict in _KEPT}
        if pairs := max(proposed[rung], sum(kept.values()) + verdicts[rung, Verdict.DISTINCT]):
            funnel.append({"found_by": rung.meaning, "pairs": pairs, **kept, "distinct": pairs - sum(kept.values())})
    return funnel


def _parted_by_edits(run: RunReader) -> set[tuple[int, int]]:
    ends = list(map(ends_of, run.rows_where("pairs", "rung", [Rung.PREVIOUS_RUN.value], ENDS).to_pylist()))
    record_hashes = run.hashes_of({key.id for pair in ends for key in pair})
    return {(min(pair), max(pair)) for pair in ([record_hashes[key] for key in keys] for keys in ends)}


def _rungs_of(run: RunReader, pairs: set[tuple[int, int]]) -> Counter[str]:
    """How many of these pairs each rung proposed."""
    if not pairs:
        return Counter()
    found = run.candidates_among(np.unique(list(pairs)))
    found = found.filter(are_among(to_numpy(found["left"]), to_numpy(found["right"]), pairs))
    return Counter((run.outcomes[row["outcome"]].rung or RUNGS[row["rung"]]).value for row in found.to_pylist())
