"""Bayesian logistic regression with an offset, by Laplace's approximation.

The offset is the opinion held before any label, and each weight's prior says how far labels may move it.
scikit-learn's regression has neither, and gives no evidence by which to compare priors.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dedupe_spark.arrays import Array

_MOST_STEPS = 50
_SETTLED = 1e-5


@dataclass(frozen=True)
class Posterior:
    weights: Array
    covariance: Array
    evidence: float  # the log probability of the labels under this prior


def fit_logistic(inputs: Array, offsets: Array, labels: Array, spreads: Array) -> Posterior:
    """`inputs` has a column for each weight, whose prior is normal around 0 with that standard deviation."""
    scaled, weights = inputs * spreads, np.zeros(len(spreads))

    def cost(trial: Array) -> float:
        odds = offsets + scaled @ trial
        return float((np.logaddexp(0, odds) - labels * odds).sum() + trial @ trial / 2)

    for _ in range(_MOST_STEPS):
        estimates = expit(offsets + scaled @ weights)
        curvature = (scaled.T * (estimates * (1 - estimates))) @ scaled + np.eye(len(spreads))
        step, before = np.linalg.solve(curvature, scaled.T @ (estimates - labels) + weights), cost(weights)
        while np.abs(step).max() > _SETTLED and cost(weights - step) > before:
            step /= 2
        weights = weights - step
        if np.abs(step).max() <= _SETTLED:
            break
    evidence = -cost(weights) - np.linalg.slogdet(curvature)[1] / 2
    return Posterior(weights * spreads, np.linalg.inv(curvature) * np.outer(spreads, spreads), float(evidence))
