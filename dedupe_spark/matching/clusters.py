"""Turn the duplicate links within some components into consistent clusters."""

from functools import cache

import numpy as np
import pyarrow as pa

from dedupe_spark.kernels.arrays import Array, to_numpy
from dedupe_spark.kernels.consistency import Constraints, Links, consistent_clusters
from dedupe_spark.matching.pairs import Matcher, with_context
from dedupe_spark.matching.signals import Comparer
from dedupe_spark.matching.verdicts import least_support, outcomes_of, support


def cluster_labels(
    records: pa.Table, left: Array, right: Array, outcomes: Array, scores: Array, matcher: Matcher
) -> Array:
    """The lowest row of each record's cluster. Records have their neighbourhoods, and are in order of number."""
    config = matcher.config
    content = to_numpy(records["content"])
    is_exact = np.array([outcome.rung == "exact" for outcome in outcomes_of(config)])[outcomes]
    order = np.lexsort((right, left, -scores, content[left] != content[right], ~is_exact))
    links = Links(left[order], right[order], support(outcomes, scores, config)[order], keyed=int(is_exact.sum()))
    # Only the first of several copies looked for partners, so the others borrow its neighbourhood. They do so only
    # if they are linked to it, since other components may or may not be in this table.
    stand_ins, copies = np.arange(len(records)), content[left] == content[right]
    stand_ins[right[copies]] = left[copies]

    @cache
    def comparer() -> Comparer:
        return Comparer(records, config, matcher.frequencies)

    def judge(one: Array, other: Array) -> Array:
        if config.consistency == "off" or not len(one):
            return np.ones(len(one))
        signals = comparer().compare(one, other)
        signals["_strength"] = matcher.model.strength(signals, config)
        signals = with_context(signals, records, stand_ins[one], stand_ins[other])
        return support(matcher.decide(signals), signals["score"], config)

    nobody = np.zeros(0, np.int64)
    sources = np.unique(np.append(np.uint64(0), to_numpy(records["lone_source"])), return_inverse=True)[1][1:] - 1
    return consistent_clusters(links, Constraints(sources, nobody, nobody), judge, least_support(config))
