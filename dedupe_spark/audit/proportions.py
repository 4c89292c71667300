"""A share of pairs, estimated from a sample of records."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from dedupe_spark.arrays import Array

_TAIL = 0.025
_ENOUGH_FOR_A_VARIANCE = 10


class Share(NamedTuple):
    estimate: float
    low: float
    high: float


def share_of_pairs(hits: Array, totals: Array, pairs: int) -> Share:
    """With a 95% interval, from each drawn record's pairs and the hits among them. `pairs` of them are distinct.

    A record's pairs tend to be hit or missed together, so they count for fewer than they are. This is Korn and
    Graubard's interval: Clopper and Pearson's, on the number of independent pairs that would vary as much.
    """
    total, records = totals.sum(), np.count_nonzero(totals)
    share = float(hits.sum() / total)
    variance = ((hits - share * totals) ** 2).sum() / total**2 * records / max(records - 1, 1)
    independent = min(pairs, share * (1 - share) / variance) if variance > 1e-15 else pairs
    if min(np.count_nonzero(hits), np.count_nonzero(hits < totals)) < _ENOUGH_FOR_A_VARIANCE:
        # Too few to show how they go together, so each record is taken to be hit or missed as a whole.
        independent = min(independent, total**2 / (totals**2).sum())
    successes, failures = share * independent, (1 - share) * independent
    low = betaincinv(successes, failures + 1, _TAIL) if successes > 0 else 0
    high = betaincinv(successes + 1, failures, 1 - _TAIL) if failures > 0 else 1
    return Share(share, float(low), float(high))
