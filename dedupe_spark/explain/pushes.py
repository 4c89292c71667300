"""How far each field moves a pair's score: its Shapley value, in log odds.

The pair is scored with some of its fields blanked in both records. A field's push is the mean of what it adds when
the fields become known one at a time, over many orders. The two records' other candidates stay as they were.
"""

from itertools import permutations

import numpy as np
import pyarrow as pa
from scipy.special import logit

from dedupe_spark.arrays import Array, to_numpy
from dedupe_spark.features.normal_forms import without
from dedupe_spark.features.table import detail_name, value_name, vector_name
from dedupe_spark.scoring.matcher import Matcher, with_context
from dedupe_spark.scoring.signals.declared import Signal

_ALL_ORDERS_UP_TO = 6  # fields
_MOST_ORDERS, _MOST_CELLS = 200, 200_000
_SUREST = 1e-7


def pushes_of(matcher: Matcher, records: pa.Table, ends: Array, context: Array) -> tuple[float, dict[str, float]]:
    """The log odds with no field known, and each field's push, the largest first.

    Together they are the score's, before it is held to what the shared values can bear.
    `ends` are the pair's two rows of `records`, and `context` the rows whose neighbourhoods it has.
    """
    pair = records.take(ends)
    fields = sorted(name for name in matcher.config.compared if pair[value_name(name)].null_count < 2)
    if not fields:
        return 0.0, {}
    orders = _orders(len(fields))
    ranks = np.argsort(orders, axis=1)
    is_known = (ranks[:, None, :] < np.arange(len(fields) + 1)[None, :, None]).reshape(-1, len(fields))
    subsets, subset_of = np.unique(is_known, axis=0, return_inverse=True)
    variants, left = (
        _variants(pair, dict(zip(fields, subsets.T, strict=True)), len(subsets), matcher),
        np.arange(len(subsets)) * 2,
    )
    signals = matcher.comparer(variants).compare(left, left + 1)
    signals[Signal.STRENGTH] = matcher.model.strength(signals, matcher.config)
    signals = with_context(signals, records, *(np.full(len(left), row) for row in context))
    scores = matcher.model.unsettled(signals, matcher.fit, matcher.config).astype(float)
    odds = logit(scores.clip(_SUREST, 1 - _SUREST))[subset_of].reshape(len(orders), -1)
    pushes = np.take_along_axis(np.diff(odds, axis=1), ranks, axis=1).mean(axis=0)
    ranked = sorted(zip(fields, pushes.tolist(), strict=True), key=lambda each: -abs(each[1]))
    return round(float(odds[0, 0]), 2), {name: round(push, 2) + 0 for name, push in ranked}


def _orders(fields: int) -> Array:
    """All of them for a few fields, and else a fixed sample, each order with its reverse."""
    if fields <= _ALL_ORDERS_UP_TO:
        return np.array(list(permutations(range(fields))), np.int64)
    count = int(np.clip(_MOST_CELLS // fields**2, 2, _MOST_ORDERS)) // 2
    some = np.random.default_rng(0).permuted(np.tile(np.arange(fields), (count, 1)), axis=1)
    return np.concatenate((some, some[:, ::-1]))


def _variants(pair: pa.Table, is_known: dict[str, Array], count: int, matcher: Matcher) -> pa.Table:
    """The two records, once for each subset of the fields."""
    rows = pair.take(np.tile([0, 1], count)).combine_chunks()
    columns = {name: rows[name].chunk(0) for name in rows.column_names}
    for field, known in is_known.items():
        for name in columns.keys() & {value_name(field), detail_name(field), vector_name(field)}:
            columns[name] = without(columns[name], ~known.repeat(2))
        if field == matcher.config.main_title:
            columns["generic"] = to_numpy(columns["generic"]) & known.repeat(2)
    return pa.table(columns)
