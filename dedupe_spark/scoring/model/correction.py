"""What labels add to the score: a weighted sum of a pair's inputs, in log odds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from dedupe_spark.arrays import Array
from dedupe_spark.scoring.signals.declared import Signals

_SUREST = 1e-4  # no score is so near 0 or 1 that labels cannot move it
_MOST_SPREADS = 3
# In log odds, but for the UNSEEN inputs. Labels are of doubtful pairs, and say little of the hopeless ones.
_MOST_LIFT = 3.0
TAG_PREFIX, OWN_PREFIX = "same:", "signal:"
UNSEEN = (TAG_PREFIX, OWN_PREFIX)  # of the inputs of which the uncorrected score knows nothing


@dataclass(frozen=True)
class Term:
    """`weight` is the log odds for each `spread` that an input lies above `centre`. An unknown input adds nothing."""

    weight: float
    centre: float
    spread: float

    def scaled(self, values: Array) -> Array:
        return np.nan_to_num(np.clip((values.astype(float) - self.centre) / self.spread, -_MOST_SPREADS, _MOST_SPREADS))


@dataclass(frozen=True)
class Correction:
    bias: float
    terms: dict[str, Term]

    def probability(self, scores: Array, inputs: Signals) -> Array:
        lift, by_unseen = np.full(len(scores), self.bias, float), np.zeros(len(scores))
        for name, term in self.terms.items():
            total = by_unseen if name.startswith(UNSEEN) else lift
            total += term.weight * term.scaled(inputs[name])
        return expit(log_odds(scores) + np.minimum(lift, _MOST_LIFT) + by_unseen)


def log_odds(scores: Array) -> Array:
    return logit(np.clip(scores.astype(float), _SUREST, 1 - _SUREST))
