"""Fit the judge of fields to its examples: a logistic regression in which each trait keeps its direction."""

import json

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.judge_examples import INVENTED
from dedupe_spark.inference.field_traits import SIGNS_OF_VARYING
from dedupe_spark.inference.judge import BIAS, JUDGE_FILE, LOWERING, RAISING, Judge

_LEAST_STAKE, _MOST_STAKE = 0.003, 0.4  # of the F-measure
_REAL, _WHOLE = 4, 3  # how much more a labelled set counts, and one as it was published
_PRECAUTION = 0.03
_BLIND, _SPLITTING = 0.1, 2
_DECAY = 2e-4


def fit_judge(examples: pd.DataFrame) -> Judge:
    return Judge({str(question): _fit(own) for question, own in examples.groupby("question")})


def write_judge(judge: Judge) -> None:
    JUDGE_FILE.write_text(json.dumps(judge.weights, indent=1) + "\n")


def _fit(examples: pd.DataFrame) -> dict[str, float]:
    """Each example weighs what a wrong answer would cost. Where that is nothing, only another value distinguishes."""
    # A harmless kind is worth having for the pairs that show it, even if today's score happens to part them.
    gains = examples.gain + _PRECAUTION * examples.exposed * (examples.gain >= 0)
    truth, is_invented = ((gains > 0) | ((gains == 0) & ~examples.added)).to_numpy(), examples.set == INVENTED
    stakes = np.clip(gains.abs(), _LEAST_STAKE, _MOST_STAKE).to_numpy()
    stakes *= np.where(is_invented, 1, np.where(examples.variant == "whole", _REAL * _WHOLE, _REAL))
    # The gains count pairs, but a wrong veto also splits the rest of a large cluster, which only real sets have.
    stakes *= np.where((examples.variant == "whole") & ~truth, _SPLITTING, 1)
    # Copies that give no sign of it look just like siblings, and a wrong merge is the worse mistake.
    stakes *= np.where(is_invented & ~truth & (examples[list(SIGNS_OF_VARYING)].sum(axis=1) < 0.1), _BLIND, 1)
    stakes /= stakes.sum()
    names = [*RAISING, *LOWERING, BIAS]
    traits, decay = examples.assign(**{BIAS: 1})[names].to_numpy(float), _DECAY * (np.array(names) != BIAS)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = traits @ weights
        cost = stakes @ (np.logaddexp(0, odds) - truth * odds) + decay @ weights**2
        return cost, traits.T @ (stakes * (expit(odds) - truth)) + 2 * decay * weights

    bounds = [(0 if name in RAISING else None, 0 if name in LOWERING else None) for name in names]
    fitted = minimize(loss, np.zeros(len(names)), jac=True, bounds=bounds, method="L-BFGS-B").x.round(2)
    return {name: float(weight) for name, weight in zip(names, fitted, strict=True) if weight}
