"""Fit a correction to the score. Where the labels agree with the score as it is, the correction stays near nothing."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from dedupe_spark.arrays import Array, mix, to_numpy
from dedupe_spark.scoring.model.correction import TAG_PREFIX, UNSEEN, Correction, Term, log_odds
from dedupe_spark.scoring.model.inputs import own_inputs
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.tuning.logistic import Posterior, fit_logistic
from dedupe_spark.tuning.pool import Pairs, Pool

FOLDS = 5
# How far the weights may stray, in log odds for each spread of an input. Each of these priors counts as much as it
# explains the labels, and each wider one must explain them better by a factor e.
_PRIORS = (0.0, 0.05, 0.1, 0.2, 0.35, 0.6)
_BIAS_PRIOR = 0.5
_TAG_PRIOR = 5.0  # a tag is no part of the untuned score, so it may tell a great deal...
_TAG_EVIDENCE = 3.0  # ...but a table has many spare columns, so the labels must show that it does
_LEAST_SPREAD, _LEAST_SPREAD_OF_FLAGS = 0.05, 0.3


@dataclass(frozen=True)
class Fitted:
    correction: Correction
    held_out: Array  # the log odds of each labelled pair, by a correction that was fitted without it


def fit_correction(pool: Pool) -> Fitted:
    terms, labelled = _terms(pool), _inputs(pool.labelled, pool)
    columns = [term.scaled(labelled[name]) for name, term in terms.items()]
    inputs = np.column_stack([*columns, np.ones(len(pool.labelled))])
    is_unseen = np.array([*(name.startswith(UNSEEN) for name in terms), False])
    offsets, held_out = log_odds(pool.labelled.signals[Signal.SCORE]), np.zeros(len(inputs))
    folds = mix(to_numpy(pool.records["record_hash"])[pool.labelled.left]) % np.uint64(FOLDS)
    for fold in range(FOLDS):
        held = folds == fold
        weights = _weights(inputs[~held], offsets[~held], pool.is_match[~held], is_unseen)
        held_out[held] = offsets[held] + inputs[held] @ weights
    *slopes, bias = _weights(inputs, offsets, pool.is_match, is_unseen).round(4).tolist()
    weighed = {name: replace(terms[name], weight=slope) for name, slope in zip(terms, slopes, strict=True) if slope}
    return Fitted(Correction(bias, dict(sorted(weighed.items(), key=lambda entry: -abs(entry[1].weight)))), held_out)


def _weights(inputs: Array, offsets: Array, is_match: Array, is_unseen: Array) -> Array:
    tag_priors = np.zeros(len(is_unseen))

    def fit(prior: float, of_tags: Array) -> Posterior:
        spreads = np.where(is_unseen, of_tags, prior)
        spreads[-1] = _BIAS_PRIOR if spreads.any() else _BIAS_PRIOR / 4
        return fit_logistic(inputs, offsets, is_match, spreads)

    usual = _PRIORS[len(_PRIORS) // 2]
    best = fit(usual, tag_priors).evidence
    for tag in np.flatnonzero(is_unseen):
        trial = np.where(np.arange(len(is_unseen)) == tag, _TAG_PRIOR, tag_priors)
        if (evidence := fit(usual, trial).evidence) > best + _TAG_EVIDENCE:
            best, tag_priors = evidence, trial
    fits = [fit(prior, tag_priors) for prior in _PRIORS]
    shares = softmax([each.evidence - rank for rank, each in enumerate(fits)])
    return shares @ np.array([each.weights for each in fits])


def _inputs(pairs: Pairs, pool: Pool) -> dict[str, Array]:
    signals, matcher = pairs.signals, pool.matcher
    return matcher.model.base.inputs(signals, matcher.fit, matcher.config) | own_inputs(
        signals, signals[Signal.SCORE], matcher.config
    )


def _terms(pool: Pool) -> dict[str, Term]:
    """The inputs that vary, each scaled as it is among the doubtful pairs. No label is used."""
    scores = pool.candidates.signals[Signal.SCORE].astype(float)
    doubt, terms = np.sqrt(scores * (1 - scores)) + 0.01, {}
    for name, values in _inputs(pool.candidates, pool).items():
        is_known = ~np.isnan(values)
        known = values[is_known].astype(float)
        if not len(known) or known.min() == known.max():
            continue
        centre = np.average(known, weights=doubt[is_known])
        spread = np.sqrt(np.average((known - centre) ** 2, weights=doubt[is_known]))
        spread = max(spread, _LEAST_SPREAD_OF_FLAGS if ((known == 0) | (known == 1)).all() else _LEAST_SPREAD)
        terms[name] = Term(0, round(float(centre), 4), 1.0 if name.startswith(TAG_PREFIX) else round(float(spread), 4))
    return terms
