"""A record that fits two siblings equally well, as one with no size fits both sizes, joins neither."""

import numpy as np

from dedupe_spark.arrays import Array, is_in, rank_in_run, run_starts
from dedupe_spark.clustering.consistency import Judge
from dedupe_spark.scoring.model.correction import log_odds

_EQUALLY = 0.5  # in log odds
_MOST_RIVALS = 4


def links_of_torn_records(left: Array, right: Array, scores: Array, judge: Judge) -> Array:
    """Which of these links a record owes to chance: its best partner is vetoed with most that are as good."""

    links = np.tile(np.arange(len(left)), 2)
    owners, partners, odds = np.append(left, right), np.append(right, left), np.tile(log_odds(scores), 2)
    order = np.lexsort((partners, -odds, owners))
    links, owners, partners, odds = links[order], owners[order], partners[order], odds[order]
    ranks = rank_in_run(run_starts(owners))
    bests = np.arange(len(ranks)) - ranks
    rivals = np.flatnonzero((ranks > 0) & (ranks <= _MOST_RIVALS) & (odds >= odds[bests] - _EQUALLY))
    ends = np.sort((partners[bests[rivals]], partners[rivals]), axis=0)
    is_open = ~is_in(ends[0] << 32 | ends[1], np.minimum(left, right) << 32 | np.maximum(left, right))
    vetoed = rivals[is_open][judge(*ends[:, is_open]) < 0]
    against, everyone = (np.bincount(bests[each], minlength=len(ranks))[bests] for each in (vetoed, rivals))
    return np.bincount(links[2 * against > everyone], minlength=len(left)) > 0
