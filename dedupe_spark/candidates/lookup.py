"""Search one shard of a table for the records that some others, the probes, could be paired with."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, combine, distinct, is_in, order_by, rank_in_run, run_starts, to_numpy
from dedupe_spark.candidates import buckets, fingerprints, traits
from dedupe_spark.candidates.lsh import traits_in
from dedupe_spark.candidates.search import Search
from dedupe_spark.candidates.sources import Rung, sources_of
from dedupe_spark.config.models import Config
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.table import NO_KEY, key_name, watched_keys

_PAIRS_AT_ONCE = 50_000
_HALF = np.uint64(32)


class Filed(NamedTuple):
    """Some rows of a table, each with a bucket that it is in."""

    rows: Array
    buckets: Array


def filings(records: pa.Table, config: Config, frequencies: Frequencies) -> Iterator[tuple[Rung, Filed]]:
    """FEATURES as filed by each source that has buckets, and by each watched key."""
    by_source = [
        (source.rung, source.buckets(records))
        for source in sources_of(config)
        if source.gives_one_bucket and not source.key
    ]
    by_key = [(Rung(key.rung), to_numpy(records[key_name(key)])) for key in watched_keys(config)]
    for position, (rung, hashes) in enumerate([*by_source, *by_key]):
        is_filed = hashes != NO_KEY
        yield rung, Filed(np.flatnonzero(is_filed), combine(hashes[is_filed], position))
    if wanted := config.candidates.fingerprint:
        owners, rows = fingerprints.fingerprint_rows(records, wanted, config, frequencies)
        yield Rung.FINGERPRINT, Filed(owners, to_numpy(rows["bucket"]))


def alike_sketches(probes: pa.Table, stored: pa.Table, search: Search) -> tuple[Array, Array, Array]:
    """Pairs of a row of `probes` and a row of `stored` that are near in some band, and how far they agree.

    Both are SKETCHES. As in a full run, a probe meets only its nearest in a large bucket.
    """
    mine, theirs = as_matrix(probes["sketch"]), as_matrix(stored["sketch"])
    met = []
    for band in range(search.bands):
        wanted, filed = (
            Filed(np.arange(len(each)), buckets.band_buckets(each, band, search.rows)) for each in (mine, theirs)
        )
        met.append(_nearest(wanted, mine, filed, theirs, (band + 1) * search.rows, search.window))
    probe, row = np.divmod(distinct(np.concatenate(met)), 1 << 32)
    sources = to_numpy(probes["unique_source"])[probe]
    is_allowed = (sources == 0) | (sources != to_numpy(stored["unique_source"])[row])
    for own, other in zip(traits_in(probes, search), traits_in(stored, search), strict=True):
        is_allowed &= ~traits.differ(own[probe], other[row])
    probe, row = probe[is_allowed], row[is_allowed]
    is_alike = (agreed := _agreement(mine, theirs, probe, row)) >= search.least_agreement
    return probe[is_alike], row[is_alike], agreed[is_alike]


def in_one_bucket(
    wanted: Filed, probes: pa.Table, filed: Filed, stored: pa.Table, window: int
) -> tuple[Array, Array, Array]:
    """The same for rows that share one of these buckets."""
    mine, theirs, is_wanted = (
        as_matrix(probes["sketch"]),
        as_matrix(stored["sketch"]),
        is_in(filed.buckets, wanted.buckets),
    )
    known = distinct(wanted.buckets)  # numbered, to fit in 32 bits
    wanted = Filed(wanted.rows, np.searchsorted(known, wanted.buckets).astype(np.uint64))
    filed = Filed(filed.rows[is_wanted], np.searchsorted(known, filed.buckets[is_wanted]).astype(np.uint64))
    probe, row = np.divmod(distinct(_nearest(wanted, mine, filed, theirs, 0, window)), 1 << 32)
    return probe, row, _agreement(mine, theirs, probe, row)


def best_of_each_probe(found: pa.Table, most: int, share_of_best: float, copies: int) -> pa.Table:
    """From rows of `probe`, `record_hash`, `content` and `agreed`. Of several copies, only the first few count."""
    order = [("probe", "ascending"), ("agreed", "descending"), ("content", "ascending"), ("record_hash", "ascending")]
    found = found.sort_by(order)
    found = found.filter(rank_in_run(run_starts(to_numpy(found["probe"]), to_numpy(found["content"]))) < copies)
    ranks, agreed = rank_in_run(run_starts(to_numpy(found["probe"]))), to_numpy(found["agreed"])
    return found.filter((ranks < most) & (agreed >= share_of_best * agreed[np.arange(len(found)) - ranks]))


def with_few_copies(rows: pa.Table, copies: int) -> pa.Table:
    """The first few of each set of copies, in an order that only their content and hashes decide."""
    content = to_numpy(rows["content"])
    order = order_by(content, to_numpy(rows["record_hash"]))
    return rows.take(order[rank_in_run(run_starts(content[order])) < copies])


def _nearest(wanted: Filed, mine: Array, filed: Filed, theirs: Array, order_from: int, window: int) -> Array:
    """Each pair as one number: the probe's row, and then the stored one. Buckets have 32 bits."""
    at = np.flatnonzero(is_in(filed.buckets, wanted.buckets))
    keys = filed.buckets[at] << _HALF | buckets.likeness_order(theirs.take(filed.rows[at], axis=0), order_from)
    own = wanted.buckets << _HALF | buckets.likeness_order(mine.take(wanted.rows, axis=0), order_from)
    probes, found = buckets.neighbours_of(own, keys, window)
    return wanted.rows[probes] << 32 | filed.rows[at[found]]


def _agreement(mine: Array, theirs: Array, probe: Array, row: Array) -> Array:
    agreed = np.zeros(len(probe), np.int16)
    for start in range(0, len(probe), _PAIRS_AT_ONCE):
        at = slice(start, start + _PAIRS_AT_ONCE)
        agreed[at] = (mine.take(probe[at], axis=0) == theirs.take(row[at], axis=0)).sum(axis=1, dtype=np.int16)
    return agreed
