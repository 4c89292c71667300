"""How far a run trusts its own result."""

from typing import Any

from dedupe_spark.pipeline.matching import Grouped


def estimate_of(grouped: Grouped) -> dict[str, Any] | None:
    """None if the config's own rules say what a duplicate is, as the score then does not."""
    matcher, expected = grouped.scored.matcher, grouped.clustered.expected
    if matcher.config.threshold is None or matcher.config.has_duplicate_rules:
        return None
    base, recall = matcher.model.base, expected.recall(grouped.scored.judged.counts.expected_matches, matcher.fit)
    unfamiliar = [] if matcher.model.correction else base.unfamiliar(matcher.fit)
    return {
        "precision": round(expected.precision(matcher.fit), 2),
        "recall": round(recall, 2),
        "unfamiliar": unfamiliar,
    }
