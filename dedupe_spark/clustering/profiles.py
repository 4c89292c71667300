"""A cluster's profile: one record made of the facts that most of its members hold."""

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, contiguous, hash_strings, mix, rank_in_run, run_starts, to_numpy
from dedupe_spark.arrow_types import with_columns
from dedupe_spark.config.models import Config
from dedupe_spark.features.facts import fact_name
from dedupe_spark.features.normal_forms import without
from dedupe_spark.features.table import ORIGIN, detail_name, value_name, vector_name
from dedupe_spark.field_types.base import Trait
from dedupe_spark.values.words import joined, words_of

_AGREED = 0.75  # of the members that have a field. If fewer have one value, it is no fact of theirs


def profiles_of(members: pa.Table, clusters: Array, config: Config) -> pa.Table:
    """A row of features for each cluster. `clusters` numbers them from 0, and is in order."""
    firsts, columns = np.flatnonzero(run_starts(clusters)), {}
    for name, field in config.compared.items():
        values = contiguous(members[value_name(name)])
        hashes = hash_strings(values)
        holders = _holders_of_the_usual(hashes, clusters)
        for column in (value_name(name), detail_name(name), fact_name(name), vector_name(name)):
            if column in members.column_names:
                columns[column] = members[column].take(holders)
        is_held = np.bincount(clusters, hashes == hashes[holders][clusters]) > _AGREED * np.bincount(
            clusters, hashes != 0
        )
        columns[value_name(name)] = without(contiguous(columns[value_name(name)]), ~is_held)
        if field.is_of(Trait.TITLE):
            columns[value_name(name)] = _words_of_most(values, clusters, len(firsts))
    columns |= {ORIGIN: np.zeros(len(firsts), np.uint64)} if config.origin else {}
    return with_columns(members.take(firsts), **columns, content=mix(np.arange(1, len(firsts) + 1)))


def _holders_of_the_usual(hashes: Array, clusters: Array) -> Array:
    """For each cluster, the first member with its commonest value that is not blank."""
    order = np.lexsort((hashes, clusters))
    starts = np.flatnonzero(run_starts(clusters[order], hashes[order]))
    rows, counts = order[starts], np.diff(starts, append=len(order))
    rows = rows[np.lexsort((rows, -counts * (hashes[rows] != 0), clusters[rows]))]
    return rows[run_starts(clusters[rows])]


def _words_of_most(titles: pa.Array, clusters: Array, count: int) -> pa.Array:
    """In the order in which they usually stand."""
    words, rows = words_of(titles)
    hashes, places = hash_strings(words), rank_in_run(run_starts(rows))
    order = np.lexsort((rows, hashes, clusters[rows]))
    order = order[run_starts(hashes[order], rows[order])]
    starts = np.flatnonzero(is_first := run_starts(clusters[rows[order]], hashes[order]))
    holders, at = np.diff(starts, append=len(order)), order[starts]
    owners, usual_places = clusters[rows[at]], np.bincount(np.cumsum(is_first) - 1, places[order]) / holders
    kept = np.flatnonzero(holders > 0.5 * np.bincount(clusters, to_numpy(titles.is_valid()))[owners])
    kept = kept[np.lexsort((hashes[at[kept]], usual_places[kept], owners[kept]))]
    return joined(words.take(at[kept]), owners[kept], count)
