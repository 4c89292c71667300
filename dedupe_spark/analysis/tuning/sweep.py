"""Estimate precision and recall at each threshold, for all of a run's candidates.

The labelled pairs were chosen for being doubtful, so their own precision says little. They tell instead how often
a pair is a match, given its held-out score and the untuned score: the two things by which pairs get chosen. That
rate is then added up over all the candidates.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dedupe_spark.analysis.tuning.pool import Pool
from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.kernels.arrays import Array, ratio
from dedupe_spark.kernels.logistic import fit_logistic
from dedupe_spark.matching.correction import log_odds
from dedupe_spark.matching.signals import Signals
from dedupe_spark.matching.verdicts import has_verdict, judge

THRESHOLDS = np.append(np.arange(5, 100) / 100, (0.995, 0.999))
_SURE = 2.0  # in log odds; each tail beyond it has a slope of its own
_PRIORS = np.array([0.3, 0.1, 0.1, 0.2, 0.2])
_DRAWS = 60


@dataclass(frozen=True)
class Estimate:
    threshold: float
    pairs: int  # how many of the pool's candidates it joins
    precision: float
    recall: float
    precision_error: float  # half the width of a 95% interval
    recall_error: float

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


def match_chances(pool: Pool, scores: Array, held_out: Array) -> Array:
    """For each candidate with these tuned scores: its best estimate in the first row, and plausible ones below."""

    def inputs(odds: Array, signals: Signals) -> Array:
        tails = np.maximum(odds - _SURE, 0), np.minimum(odds + _SURE, 0)
        return np.column_stack((np.ones(len(odds)), odds, log_odds(signals["score"]) - odds, *tails))

    fit = fit_logistic(inputs(held_out, pool.labelled.signals), held_out, pool.is_match, _PRIORS)
    draws = np.random.default_rng(0).multivariate_normal(fit.weights, fit.covariance, _DRAWS, method="cholesky")
    odds = log_odds(scores)
    return expit(odds + np.vstack((fit.weights, draws)) @ inputs(odds, pool.candidates.signals).T).astype(np.float32)


def sweep(signals: Signals, config: Config, chances: Array) -> list[Estimate]:
    """The config's keys and vetoes count, as they do in a run."""
    return [estimate(signals, config.model_copy(update={"threshold": at}), chances) for at in THRESHOLDS.tolist()]


def estimate(signals: Signals, config: Config, chances: Array) -> Estimate:
    is_joined = has_verdict(judge(signals, config), config, "duplicate")
    right, pairs = (chances @ is_joined.astype(np.float32)).astype(float), int(is_joined.sum())
    precision, recall = right / max(pairs, 1), ratio(right, chances.sum(axis=1), 0)
    errors = (1.96 * float(values[1:].std()) for values in (precision, recall))
    return Estimate(config.threshold or 0, pairs, float(precision[0]), float(recall[0]), *errors)


def choose_threshold(estimates: list[Estimate], precision: float | None) -> Estimate:
    """The best F1, or the lowest threshold that holds the precision."""
    if precision is None:
        return max(estimates, key=lambda each: (round(each.f1, 6), -abs(each.threshold - 0.5)))
    if holding := [each for each in estimates if each.pairs and each.precision >= precision]:
        # Of the thresholds that join the very same pairs, the one nearest even odds is the safest for new ones.
        same = (each for each in holding if each.pairs == holding[0].pairs)
        return min(same, key=lambda each: abs(each.threshold - 0.5))
    best = max(estimates, key=lambda each: each.precision)
    raise InputError(
        f"No threshold holds a precision of {precision:g}: the best is {best.precision:.3f}, at {best.threshold:g}. "
        "Ask for less, or label more pairs."
    )
