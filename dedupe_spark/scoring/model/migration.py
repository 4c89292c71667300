"""Read what earlier releases stored of the score as today's. No other code knows their formats.

Model files of version 1, and the runs that were made with them, correct a score of monotone curves. Their weights are
carried over to the inputs of the networks.
"""

import math
from collections.abc import Mapping
from typing import Any

from dedupe_spark.scoring.model.networks import is_logged

Stored = Mapping[str, Any]

_NETWORKS = "networks"
_GONE = ("expected_partner", "expected_favourite")
# Chosen on models that the first release tuned on the public sets. Part of a positive bias made up for the curves'
# caution, which the networks do not share.
_WEIGHT_SCALE, _LIFT_KEPT = 1.25, 0.8


def current_model_file(stored: Stored) -> dict[str, Any]:
    current = {name: value for name, value in stored.items() if name != "base"}
    if stored["version"] < 3 and stored.get("base") != _NETWORKS and isinstance(stored.get("weights"), Mapping):
        current["weights"] = _from_curves(stored["weights"])
        current |= {"bias": _bias_from_curves(bias)} if isinstance(bias := stored.get("bias"), int | float) else {}
    return current


def current_correction(stored: Stored, state_version: int) -> Stored | None:
    """From the `model` in a run's manifest."""
    if (correction := stored.get("correction")) and state_version < 4 and stored.get("base") != _NETWORKS:
        return {"bias": _bias_from_curves(correction["bias"]), "terms": _from_curves(correction["terms"])}
    return correction


def _from_curves(terms: Stored) -> dict[str, Any]:
    return {name: _on_todays_scale(name, term) for name, term in terms.items() if name not in _GONE}


def _bias_from_curves(bias: float) -> float:
    return min(bias, _LIFT_KEPT * bias)


def _on_todays_scale(name: str, term: Stored) -> Stored:
    """The curves took sums as they were, and the networks take their logarithms."""
    try:
        centre, spread = float(term["centre"]), float(term["spread"])
        if is_logged(name):
            low, high = math.log1p(max(centre - spread, 0)), math.log1p(centre + spread)
            centre, spread = math.log1p(centre), (high - low) * spread / (min(centre, spread) + spread)
        return {**term, "weight": _WEIGHT_SCALE * term["weight"], "centre": centre, "spread": spread}
    except (KeyError, TypeError, ValueError, ZeroDivisionError):  # the file's own check will name the damage
        return term
