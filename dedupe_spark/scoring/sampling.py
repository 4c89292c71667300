"""The records whose pairs the score is fitted to. They are drawn by hash, and so are the same in every run."""

import numpy as np

from dedupe_spark.arrays import Array, mix

_SAMPLED_RECORDS = 20_000


def share_drawn(records: int) -> float:
    return min(_SAMPLED_RECORDS / max(records, 1), 1.0)


def is_drawn(record_hashes: Array, share: float) -> Array:
    return (mix(record_hashes) >> np.uint64(32)) < share * 2**32
