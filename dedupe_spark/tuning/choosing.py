"""Choose the pairs whose labels would teach the most."""

import numpy as np

from dedupe_spark.arrays import Array, combine, is_in, to_numpy
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.correction import log_odds
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.tuning.pool import Pool

# Pairs are drawn by band of log odds, under a bell curve around even odds. A first round is wide, to show where
# the score is wrong, and to hold both verdicts. A model's rounds are narrow.
_BAND_EDGES = np.arange(-3.5, 4)
_WIDE, _NARROW = 3.0, 1.0
_FEWEST_IN_A_BAND = 20  # so that a band of three pairs is not asked in full, at the cost of the others
_KEYED_CHANCE = 0.2  # a key joins its pairs whatever the model learns


def choose_pairs(pool: Pool, matcher: Matcher, count: int) -> tuple[Array, Array]:
    """Positions among the pool's candidates, most useful first, and their scores by this matcher."""
    pairs, signals = pool.candidates, dict(pool.candidates.signals)
    matcher.decide(signals)
    bands = np.digitize(log_odds(signals[Signal.SCORE]), _BAND_EDGES)
    width = _NARROW if matcher.model.correction else _WIDE
    bell = np.exp(-0.5 * ((bands - len(_BAND_EDGES) / 2) / width) ** 2)
    chances = bell / np.maximum(np.bincount(bands), _FEWEST_IN_A_BAND)[bands]
    chances *= np.where(signals[Signal.KEY] >= 0, _KEYED_CHANCE, 1)
    record_hashes, content = (to_numpy(pool.records[name]) for name in ("record_hash", "content"))
    draws = combine(combine(record_hashes[pairs.left], record_hashes[pairs.right]), len(pool.labelled))
    # An exponential race draws without replacement, in proportion to the chances.
    order = np.argsort(-np.log((draws + 1.0) / 2.0**64) / chances, kind="stable")
    order = order[~is_in((pairs.left << 32 | pairs.right)[order], pool.labelled.left << 32 | pool.labelled.right)]
    chosen = _varied(order[: 4 * count], content[pairs.left], content[pairs.right])[:count]
    return chosen, signals[Signal.SCORE][chosen]


def _varied(order: Array, left: Array, right: Array) -> Array:
    """Pairs that show a record, or a copy of it, for the first time come before the others."""
    ends = np.column_stack((left[order], right[order])).ravel()
    _, firsts, of_end = np.unique(ends, return_index=True, return_inverse=True)
    is_new = (firsts[of_end] // 2 == np.arange(len(ends)) // 2).reshape(-1, 2).all(axis=1)
    return np.concatenate((order[is_new], order[~is_new]))
