"""The run's own estimate of its precision and recall, from the scores of the pairs that it joined and left."""

from dataclasses import dataclass

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.scoring.verdicts import CERTAIN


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

    @property
    def precision(self) -> float:
        return self.joined_rightly / CERTAIN / self.joined if self.joined else 1.0

    def recall(self, matches: int) -> float:
        """`matches` is the sum of the chances of all the compared pairs. What blocking missed is not in it."""
        return min(self.found / matches, 1.0) if matches else 1.0
