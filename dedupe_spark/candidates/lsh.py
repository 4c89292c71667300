"""Candidates by MinHash LSH: sketch each record, and pair the records that are near each other in a band."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, combine, from_matrix, mix, to_numpy
from dedupe_spark.candidates import buckets, minhash, traits
from dedupe_spark.candidates.kinds import IDENTITY
from dedupe_spark.candidates.search import CONFIRMING_ORDERS, FEWEST_HASHES, Search
from dedupe_spark.candidates.sketches import sketch
from dedupe_spark.config.models import Config, Key
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.scope import groups_of
from dedupe_spark.features.table import token_fields, tokens_of
from dedupe_spark.values.tokens import Tokens

_MOST_UNSORTED_PARTNERS = 12_000_000


def sketch_records(
    records: pa.Table, config: Config, frequencies: Frequencies, search: Search
) -> tuple[pa.Table, pa.Table]:
    """The records' SKETCHES, in their order, and their LONE_WORDS."""
    tokens = tokens_of(records, list(config.candidates.similar or ()), config)
    words = tokens.vocabulary.hashes
    lone = np.flatnonzero((frequencies.log_count(words) == 0)[tokens.ids] & tokens.is_first)
    lone_words = pa.table(
        {"record_hash": records["record_hash"].take(tokens.records[lone]), "word": words[tokens.ids[lone]]}
    )
    return sketch_rows(records, tokens, config, frequencies, search), lone_words


def sketch_rows(
    records: pa.Table, tokens: Tokens, config: Config, frequencies: Frequencies, search: Search
) -> pa.Table:
    """The SKETCHES alone, from the tokens of the fields in `similar`."""
    fields = list(config.candidates.similar or ())
    sketches = sketch(tokens, frequencies if config.candidates.weighted else None, search.coefficients)
    if config.within:  # scrambled by group, so that sketches of two groups agree only by chance
        groups = groups_of(records)
        for place, column in enumerate(sketches.T):
            column ^= (combine(groups, place).astype(np.uint16) << 1) * (column != 0)
    rows = records.select(list(IDENTITY)).append_column("sketch", from_matrix(sketches))
    for position, trait in enumerate(search.traits):
        rows = rows.append_column(f"trait{position}", pa.array(trait(tokens, fields.index(str(config.main_title)))))
    return rows


def traits_in(rows: pa.Table, search: Search) -> list[Array]:
    return [to_numpy(rows[f"trait{number}"]) for number in range(len(search.traits))]


def confirming_fields(key: Key, config: Config) -> list[str]:
    return [name for name in token_fields(config) if any(signal.startswith(name) for signal in key.confirm)]


def confirming_sketches(records: pa.Table, key: Key, config: Config, frequencies: Frequencies) -> Array:
    """Of the fields that could confirm the key. Its buckets may be large."""
    tokens = tokens_of(records, confirming_fields(key, config) or token_fields(config), config)
    return sketch(tokens, frequencies, minhash.permutations(FEWEST_HASHES))


def confirming_orders(sketches: Array) -> list[Array]:
    """Several orders in which records sort near those that could confirm the key."""
    step = FEWEST_HASHES // CONFIRMING_ORDERS
    return [buckets.likeness_order(sketches, first) for first in range(0, FEWEST_HASHES, step)]


def slice_of(sketches: Array, band: int, search: Search, slices: int) -> Array:
    return mix(buckets.band_buckets(sketches, band, search.rows)) % np.uint64(slices)


def similar_pairs(
    rows: pa.Table, search: Search, bands: Iterable[int], own_slice: int, slices: int
) -> tuple[Array, Array, Array]:
    """Each record, its best partners from these bands, and how far their sketches agree."""
    sketches = as_matrix(rows["sketch"])
    content, sources = (to_numpy(rows[name]) for name in ("content", "unique_source"))
    heeded = traits_in(rows, search)
    best, has_unique_sources = np.zeros(len(sketches), np.int16), sources.any()
    found: list[Array] = []
    for band in bands:
        here = np.flatnonzero(slice_of(sketches, band, search, slices) == own_slice) if slices > 1 else None
        some, tiebreak = (sketches, content) if here is None else (sketches[here], content[here])
        met = buckets.band_neighbours(
            some, band, search.rows, combine(tiebreak, band), search.window, search.least_agreement
        )
        for left, right, agreed in met:
            left, right = (left, right) if here is None else (here[left], here[right])
            kept = (
                (sources[left] != sources[right]) | (sources[left] == 0)
                if has_unique_sources
                else np.ones(len(left), bool)
            )
            for values in heeded:
                kept &= ~traits.differ(values[left], values[right])
            left, right, agreed = left[kept], right[kept], agreed[kept]
            for side in (left, right):  # no record is twice on one side of a step
                best[side] = np.maximum(best[side], agreed)
            for one, other in ((left, right), (right, left)):
                hopeful = agreed >= search.share_of_best * best[one]
                found.append(buckets.pack_partners(one[hopeful], other[hopeful], agreed[hopeful]))
        if sum(map(len, found[1:])) > _MOST_UNSORTED_PARTNERS:
            found = [buckets.best_partners(np.concatenate(found), search.keep, search.share_of_best)]
    packed = np.concatenate([np.zeros(0, np.int64), *found])
    return buckets.unpack_partners(buckets.best_partners(packed, search.keep, search.share_of_best))
