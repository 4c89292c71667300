"""Choose each cluster's value of a column, and say which records gave it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, hash_strings, run_starts
from dedupe_spark.config.merging import ColumnRule
from dedupe_spark.config.models import Config
from dedupe_spark.merging.columns import Column, SortKey
from dedupe_spark.merging.lists import unite
from dedupe_spark.merging.ranking import Ranked, by_source

_DEFAULT_RULE = ColumnRule(rule="fill_blank")


@dataclass(frozen=True)
class Chosen:
    values: pa.Array  # for each cluster
    givers: Array  # for each cluster, the row that gave its value, or the first of those that did
    further_givers: Array  # the other rows that added to a list
    rule: str


def time_column(rule: ColumnRule, config: Config) -> str | None:
    """What says which record is the newest."""
    preferred = (each.newest or each.oldest for each in config.merge.prefer or ())
    return next(filter(None, (rule.by, config.merge.seen_at, config.newest_copy, *preferred)), None)


def choose(name: str, records: pa.Table, columns: Mapping[str, Column], ranked: Ranked, config: Config) -> Chosen:
    rule, column = config.merge.fields.get(name, _DEFAULT_RULE), columns[name]
    if rule.rule not in ("fill_blank", "preferred_only", "unite"):
        ranked = ranked.reordered(_keys(rule, column, records, columns, ranked, config))
    givers = ranked.preferred
    if rule.rule != "preferred_only":
        filled = np.flatnonzero(~column.is_blank[ranked.rows])
        firsts = filled[run_starts(ranked.clusters[filled])]
        givers[ranked.clusters[firsts]] = ranked.rows[firsts]
    if rule.rule == "unite":
        return _united(column, ranked, givers, rule)
    return Chosen(column.values.take(givers), givers, givers[:0], rule.rule)


def _keys(
    rule: ColumnRule, column: Column, records: pa.Table, columns: Mapping[str, Column], ranked: Ranked, config: Config
) -> list[SortKey]:
    rows = ranked.rows[ranked.has_rivals]
    if rule.rule == "source_priority":
        return [by_source(records, config, rows)]
    if rule.rule == "most_common":
        spellings = hash_strings(pc.utf8_trim_whitespace(column.text.take(rows)))
        keys = combine(spellings, ranked.clusters[ranked.has_rivals])
        _, kinds, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return [(pa.array(counts[kinds]), True)]
    ordering = columns[str(time_column(rule, config))] if rule.rule in ("newest", "oldest") else column
    return ordering.sort_keys(rule.rule, rows)


def _united(column: Column, ranked: Ranked, givers: Array, rule: ColumnRule) -> Chosen:
    """A list that is its cluster's only one stays as it was written."""
    filled = ~column.is_blank[ranked.rows]
    is_shared = np.bincount(ranked.clusters[filled], minlength=len(givers)) > 1
    at = np.flatnonzero(filled & is_shared[ranked.clusters])
    rows, groups = ranked.rows[at], np.cumsum(run_starts(ranked.clusters[at])) - 1
    lists, added = unite(column.values.take(rows), groups, rule.separator, column.lexicon)
    is_first = run_starts(groups[added])
    united = ranked.clusters[at[added[is_first]]]
    givers[united] = rows[added[is_first]]
    positions = givers.copy()
    positions[united] = len(column.values) + groups[added[is_first]]
    values = pa.concat_arrays([column.values, lists]).take(positions)
    return Chosen(values, givers, rows[added[~is_first]], rule.rule)
