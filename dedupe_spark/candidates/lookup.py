"""Search one shard of a stored table for the records that some new ones could be paired with."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, combine, distinct, is_in, rank_in_run, run_starts, spread, to_numpy
from dedupe_spark.candidates import buckets, fingerprints, traits
from dedupe_spark.candidates.lsh import traits_in
from dedupe_spark.candidates.search import Search
from dedupe_spark.candidates.sources import Rung, reaches, sources_of
from dedupe_spark.config.models import Config
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.table import NO_KEY, key_name, watched_keys

_PAIRS_AT_ONCE = 50_000


def bucket_entries(records: pa.Table, config: Config, frequencies: Frequencies) -> Iterator[tuple[Array, Array]]:
    """For each source that files records in buckets, and each watched key: some rows of FEATURES, and their buckets."""
    sources = [source for source in sources_of(config) if source.gives_one_bucket and not source.key]
    keys = [to_numpy(records[key_name(key)]) for key in watched_keys(config)]
    for position, hashes in enumerate([*(source.buckets(records) for source in sources), *keys]):
        is_filed = hashes != NO_KEY
        if position < len(sources) and sources[position].rung is Rung.GROUP:  # of which a large one gives no pairs
            _, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
            is_filed &= sizes[groups] <= reaches(config)[Rung.GROUP][1]
        yield np.flatnonzero(is_filed), combine(hashes[is_filed], position)
    if wanted := config.candidates.fingerprint:
        owners, rows = fingerprints.fingerprint_rows(records, wanted, config, frequencies)
        yield owners, to_numpy(rows["bucket"])


def alike_sketches(probes: pa.Table, stored: pa.Table, search: Search) -> tuple[Array, Array, Array]:
    """Pairs of a row of `probes` and a row of `stored` that are near in some band, and how far they agree.

    Both are SKETCHES. As in a full run, a probe meets only its nearest in a large bucket.
    """
    mine, theirs = as_matrix(probes["sketch"]), as_matrix(stored["sketch"])
    met = np.concatenate([_met_in_band(mine, theirs, band, search) for band in range(search.bands)])
    probe, row = np.divmod(distinct(met), 1 << 32)
    sources = to_numpy(probes["unique_source"])[probe]
    is_allowed = (sources == 0) | (sources != to_numpy(stored["unique_source"])[row])
    for own, other in zip(traits_in(probes, search), traits_in(stored, search), strict=True):
        is_allowed &= ~traits.differ(own[probe], other[row])
    probe, row = probe[is_allowed], row[is_allowed]
    agreed = np.zeros(len(probe), np.int16)
    for start in range(0, len(probe), _PAIRS_AT_ONCE):
        at = slice(start, start + _PAIRS_AT_ONCE)
        agreed[at] = (mine.take(probe[at], axis=0) == theirs.take(row[at], axis=0)).sum(axis=1, dtype=np.int16)
    is_alike = agreed >= search.least_agreement
    return probe[is_alike], row[is_alike], agreed[is_alike]


def best_of_each_probe(found: pa.Table, most: int, share_of_best: float) -> pa.Table:
    """From rows of `probe`, `record_hash`, `content` and `agreed`. Of several copies, only the first counts."""
    order = [("probe", "ascending"), ("agreed", "descending"), ("content", "ascending"), ("record_hash", "ascending")]
    found = found.sort_by(order)
    found = found.filter(run_starts(to_numpy(found["probe"]), to_numpy(found["content"])))
    ranks, agreed = rank_in_run(run_starts(to_numpy(found["probe"]))), to_numpy(found["agreed"])
    return found.filter((ranks < most) & (agreed >= share_of_best * agreed[np.arange(len(found)) - ranks]))


def _met_in_band(mine: Array, theirs: Array, band: int, search: Search) -> Array:
    """Each pair as one number: the probe's row, and then the stored one."""
    wanted, filed = (buckets.band_buckets(sketches, band, search.rows) for sketches in (mine, theirs))
    rows = np.flatnonzero(is_in(filed, wanted))
    keys = filed[rows] << np.uint64(32) | buckets.likeness_order(theirs.take(rows, axis=0), (band + 1) * search.rows)
    order = np.argsort(keys, kind="stable")
    rows, keys, first = rows[order], keys[order], wanted << np.uint64(32)
    places = np.searchsorted(keys, first | buckets.likeness_order(mine, (band + 1) * search.rows))
    starts = np.maximum(np.searchsorted(keys, first), places - search.window)
    ends = np.minimum(np.searchsorted(keys, first | np.uint64(0xFFFFFFFF), "right"), places + search.window)
    probes, at = spread(starts, ends - starts)
    return probes << 32 | rows[at]
