"""The pairs that the score learns a table from. They are drawn by hash, and so are the same in every run."""

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import to_numpy

# A weaker pair says nothing of a table, which has the more of them the more unrelated rows it holds.
PLAUSIBLE = -3.0  # in log odds
SAMPLED_PAIRS = 100_000
LOTS = 1_000_003


def lots_drawn(pairs: int) -> int:
    """How many of the lots to draw from that many pairs. All the pairs of one `left` record are in one lot."""
    return -(-LOTS * SAMPLED_PAIRS // max(pairs, SAMPLED_PAIRS))


def drawn(pairs: pa.Table) -> pa.Table:
    return pairs.filter(to_numpy(pairs["left"]) % LOTS < np.int64(lots_drawn(len(pairs))))
