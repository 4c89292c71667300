"""How far a run trusts its own result, and when it should say that it does not."""

from typing import Any

from dedupe_spark.pipeline.matching import Grouped
from dedupe_spark.progress import Progress
from dedupe_spark.scoring.model.networks import Networks

_ENOUGH_PAIRS = 100
_LOW_PRECISION, _LOW_RECALL = 0.8, 0.7
_ADVICE = "`dedupe-spark label` picks the pairs whose answers would fit it to this table."
UNSURE = f"the score is unsure of many pairs. {_ADVICE}"


def estimate_of(grouped: Grouped) -> dict[str, Any] | None:
    """None if the config's own rules say what a duplicate is, as the score then does not."""
    matcher, expected = grouped.scored.matcher, grouped.clustered.expected
    if matcher.config.threshold is None or matcher.config.has_duplicate_rules:
        return None
    base, recall = matcher.model.base, expected.recall(grouped.scored.judged.counts.expected_matches)
    unfamiliar = base.unfamiliar(matcher.fit) if isinstance(base, Networks) and not matcher.model.correction else []
    return {"precision": round(expected.precision, 2), "recall": round(recall, 2), "unfamiliar": unfamiliar}


def warn_if_unsure(grouped: Grouped, progress: Progress) -> None:
    if not (estimate := estimate_of(grouped)) or sum(grouped.scored.verdicts.values()) < _ENOUGH_PAIRS:
        return
    merges_much = grouped.clustered.expected.joined >= _ENOUGH_PAIRS
    if estimate["unfamiliar"]:
        progress.warn(
            f"this table is unlike any that the score knows, in {' and in '.join(estimate['unfamiliar'])}, so the "
            f"estimates may be far off. {_ADVICE}"
        )
    elif merges_much and (estimate["precision"] < _LOW_PRECISION or estimate["recall"] < _LOW_RECALL):
        progress.warn(UNSURE)
