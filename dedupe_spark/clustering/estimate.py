"""The run's own estimate of its precision and recall, from the scores and the facts of the pairs that it compared."""

from dataclasses import dataclass

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.verdicts import CERTAIN

_FEW_PAIRS = 5  # imagined as found, so that a doubtful pair or two in a clean list are not "all of its duplicates"


@dataclass(frozen=True)
class Expected:
    """Counts that add up over the table. The last two are sums of `chances_of`."""

    joined: int  # the pairs within clusters
    joined_rightly: int
    found: int  # of those, only the ones that were compared

    @classmethod
    def of(cls, labels: Array, rows: Array, chances: Array) -> "Expected":
        """The compared pairs within a cluster stand for all of its pairs. `rows` has one end of each."""
        sizes = np.bincount(labels)
        pairs, compared = sizes * (sizes - 1) // 2, np.bincount(labels[rows], minlength=len(sizes))
        means = np.bincount(labels[rows], chances, len(sizes)).astype(np.int64) // np.maximum(compared, 1)
        return cls(int(pairs.sum()), int(pairs @ means), int(chances.sum()))

    def precision(self, fit: TableFit) -> float:
        """By the scores or by the facts, whichever is lower."""
        return min(self.joined_rightly / CERTAIN / self.joined, 1 - fit.doubted_merges) if self.joined else 1.0

    def recall(self, matches: int, fit: TableFit) -> float:
        """`matches` is the sum of the chances of all the compared pairs. What blocking missed is not in it."""
        missed = max(matches - self.found, 0) * (1 - fit.doubted_misses)
        return 1 - missed / (self.found + missed + _FEW_PAIRS * CERTAIN)
