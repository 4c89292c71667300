"""Estimate precision and recall at each threshold, for all of a run's candidates.

The labelled pairs were chosen for being doubtful, so their own precision says little. They tell instead how often
a pair is a match, given its held-out score and the untuned score: the two things by which pairs get chosen. That
rate is then added up over all the candidates.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dedupe_spark.arrays import Array, positions_in, ratio
from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.scoring.model.correction import log_odds
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.verdicts import Verdict, has_verdict, judge
from dedupe_spark.tuning.logistic import fit_logistic
from dedupe_spark.tuning.pool import Pool

THRESHOLDS = np.append(np.arange(5, 100) / 100, (0.995, 0.999))
_SURE = 2.0  # in log odds; each tail beyond it has a slope of its own
_PRIORS = np.array([0.3, 0.1, 0.1, 0.2, 0.2, 1.5])
_DRAWS = 60
_WIDEST_TOP = 0.1
_LEAST_GAIN = 0.0005  # of F1, for which the threshold leaves even odds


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


def held_out_view(pool: Pool, scores: Array, held_out: Array) -> tuple[Array, Array]:
    """From the candidates' tuned scores, and the labelled pairs' held-out log odds.

    Returns the scores, with no pair's own label behind its own; and each candidate's chance of being a match, as the
    best estimate in the first row and plausible ones below.
    """
    config, candidates, labelled = pool.matcher.config, pool.candidates, pool.labelled
    has_own_rules = config.has_duplicate_rules

    def inputs(odds: Array, signals: Signals) -> Array:
        tails = np.maximum(odds - _SURE, 0), np.minimum(odds + _SURE, 0)
        # A key, or a rule of the user's, may know what the score does not.
        vouched = (signals[Signal.KEY] >= 0) | (_joined(signals, config) & has_own_rules)
        return np.column_stack((np.ones(len(odds)), odds, log_odds(signals[Signal.SCORE]) - odds, *tails, vouched))

    fit = fit_logistic(inputs(held_out, labelled.signals), held_out, pool.is_match, _PRIORS)
    draws = np.random.default_rng(0).multivariate_normal(fit.weights, fit.covariance, _DRAWS, method="cholesky")
    odds = log_odds(scores)
    chances = expit(odds + np.vstack((fit.weights, draws)) @ inputs(odds, candidates.signals).T).astype(np.float32)
    at = positions_in(candidates.left << 32 | candidates.right, labelled.left << 32 | labelled.right)
    chances[:, at[at >= 0]], scores = pool.is_match[at >= 0], scores.copy()
    scores[at[at >= 0]] = expit(held_out[at >= 0])
    return scores, chances


def sweep(signals: Signals, config_at: Callable[[float], Config], chances: Array) -> list[Estimate]:
    """`config_at` gives the config under a threshold. Its keys and vetoes count, as they do in a run."""
    by_key, unless_low = _joined(signals, config_at(np.inf)), _joined(signals, config_at(0))
    # How many of the thresholds each pair passes.
    passed = np.searchsorted(THRESHOLDS.astype(np.float32), signals[Signal.SCORE], side="right") * unless_low
    passed[by_key] = len(THRESHOLDS)
    sums = np.array([np.bincount(passed, each, len(THRESHOLDS) + 1) for each in (None, *chances)])
    pairs, *right = np.cumsum(sums[:, ::-1], axis=1)[:, ::-1]
    of_threshold = np.array(right).T
    return [
        _estimate(threshold, int(pairs[at]), of_threshold[at], of_threshold[0])
        for at, threshold in enumerate(THRESHOLDS.tolist(), 1)
    ]


def estimate(signals: Signals, config: Config, chances: Array) -> Estimate:
    is_joined = _joined(signals, config)
    right, matches = chances[:, is_joined].sum(axis=1, dtype=float), chances.sum(axis=1, dtype=float)
    return _estimate(config.threshold or 0, int(is_joined.sum()), right, matches)


def choose_threshold(estimates: list[Estimate], precision: float | None) -> Estimate:
    """The best F1, or the lowest threshold that holds the precision."""
    if precision is None:
        best = max(estimates, key=lambda each: (round(each.f1, 6), -abs(each.threshold - 0.5)))
        # In large groups a lower threshold can join two of them, which no count of candidates shows.
        if (even := min(estimates, key=lambda each: abs(each.threshold - 0.5))).f1 > best.f1 - _LEAST_GAIN:
            return even
        # F1 is flat at its top. The low end is best, as consistency cuts wrong links but cannot add missing ones.
        level = (each for each in estimates if round(each.f1, 3) == round(best.f1, 3))
        return next(each for each in level if each.threshold >= best.threshold - _WIDEST_TOP)
    if holding := [each for each in estimates if each.pairs and each.precision >= precision]:
        # Of the thresholds that join the very same pairs, the one nearest even odds is the safest for new ones.
        same = (each for each in holding if each.pairs == holding[0].pairs)
        return min(same, key=lambda each: abs(each.threshold - 0.5))
    best = max(estimates, key=lambda each: each.precision)
    raise InputError(
        f"No threshold holds a precision of {precision:g}: the best is {best.precision:.3f}, at {best.threshold:g}. "
        "Ask for less, or label more pairs."
    )


def _joined(signals: Signals, config: Config) -> Array:
    return has_verdict(judge(signals, config), config, Verdict.DUPLICATE)


def _estimate(threshold: float, pairs: int, right: Array, matches: Array) -> Estimate:
    precision, recall = right / max(pairs, 1), ratio(right, matches, 0)
    errors = (1.96 * float(values[1:].std()) for values in (precision, recall))
    return Estimate(threshold, pairs, float(precision[0]), float(recall[0]), *errors)
