"""Candidates by MinHash LSH: sketch each record, and pair the records that are near each other in a band."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import (
    Array,
    as_matrix,
    combine,
    contiguous,
    distinct,
    from_matrix,
    hash_strings,
    offsets_of,
    to_numpy,
)
from dedupe_spark.arrow_types import restored, with_columns
from dedupe_spark.candidates import buckets, minhash, traits
from dedupe_spark.candidates.search import CONFIRMING_ORDERS, FEWEST_HASHES, Search
from dedupe_spark.candidates.sketches import sketch
from dedupe_spark.candidates.sources import IDENTITY, partner_rows, without_copies
from dedupe_spark.config.models import Config, Key
from dedupe_spark.features.codes import rare_codes
from dedupe_spark.features.frequencies import STEPS_PER_BIT, Frequencies
from dedupe_spark.features.keys import as_features
from dedupe_spark.features.scope import groups_of
from dedupe_spark.features.table import token_fields, tokens_of, value_name
from dedupe_spark.values.tokens import Tokens

LONE_WORDS = "lone_words"  # a sketch gives no weight to a word that only its record has, so those are listed apart
RARE_CODES = "rare_codes"
_MOST_UNSORTED_PARTNERS = 12_000_000
_MOST_BITS = 10_000


def sketch_schema(search: Search) -> pa.Schema:
    """The columns that the search reads of each record."""
    sketch = {"sketch": pa.list_(pa.uint16(), search.coefficients.shape[1]), "bits": pa.int16()}
    return pa.schema(IDENTITY | sketch | {f"trait{number}": pa.uint32() for number in range(len(search.traits))})


def as_sketched(rows: pa.Table, search: Search) -> pa.Table:
    """As `as_features`, for features with their sketches."""
    return restored(as_features(rows), sketch_schema(search))


def is_of_sketch(column: str) -> bool:
    return column in ("sketch", "bits", LONE_WORDS, RARE_CODES) or column.startswith("trait")


def with_sketches(records: pa.Table, config: Config, frequencies: Frequencies, search: Search) -> pa.Table:
    """The features with their sketches, traits, lone words and rare codes, in place of any that they had."""
    records = as_features(records.drop_columns(list(filter(is_of_sketch, records.column_names))))
    tokens = tokens_of(records, similar := list(config.candidates.similar or ()), config)
    words = tokens.vocabulary.hashes
    lone = np.flatnonzero((frequencies.log_count(words) == 0)[tokens.ids] & tokens.is_first)
    lists = {LONE_WORDS: _by_record(tokens.records[lone], words[tokens.ids[lone]], len(records))}
    if holders := config.candidates.codes:
        fields = list(similar) if set(holders) <= set(similar) else token_fields(config)
        of_fields = tokens if fields == similar else tokens_of(records, fields, config)
        owners, codes = rare_codes(of_fields, fields, config, frequencies)
        if (title := config.main_title) in holders:  # which the other fields could drown in a sketch
            titles = hash_strings(contiguous(records[value_name(str(title))]))
            named = np.flatnonzero((titles != 0) & ~to_numpy(records["generic"]))
            order = np.argsort(owners := np.append(owners, named), kind="stable")
            owners, codes = owners[order], np.append(codes, titles[named])[order]
        lists[RARE_CODES] = _by_record(owners, combine(codes, groups_of(records)[owners]), len(records))
    rows = sketch_rows(records, tokens, config, frequencies, search)
    return with_columns(records, **dict(zip(rows.column_names, rows.columns, strict=True)), **lists)


def _by_record(owners: Array, hashes: Array, records: int) -> pa.Array:
    offsets = offsets_of(np.bincount(owners, minlength=records)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, hashes.view(np.int64))


def listed_in(rows: pa.Table, column: str) -> tuple[Array, Array]:
    """Each of the lone words or the rare codes, after its row."""
    lists = contiguous(rows[column])
    return to_numpy(lists.value_parent_indices()), to_numpy(lists.flatten()).view(np.uint64)


def sketch_rows(
    records: pa.Table, tokens: Tokens, config: Config, frequencies: Frequencies, search: Search
) -> pa.Table:
    """The columns of `sketch_schema` alone, from the tokens of the fields in `similar`."""
    fields = list(config.candidates.similar or ())
    sketches = sketch(tokens, frequencies if config.candidates.weighted else None, search.coefficients)
    if config.within:  # scrambled by group, so that sketches of two groups agree only by chance
        groups = groups_of(records)
        for place, column in enumerate(sketches.T):
            column ^= (combine(groups, place).astype(np.uint16) << 1) * (column != 0)
    rows = records.select(list(IDENTITY)).append_column("sketch", from_matrix(sketches))
    idfs = frequencies.idf(words := tokens.vocabulary.hashes) * (frequencies.log_count(words) > 0)
    bits = np.bincount(tokens.records, idfs[tokens.ids] * tokens.is_first, len(records)) // STEPS_PER_BIT
    rows = rows.append_column("bits", pa.array(np.minimum(bits, _MOST_BITS).astype(np.int16)))
    for position, trait in enumerate(search.traits):
        rows = rows.append_column(f"trait{position}", pa.array(trait(tokens, fields.index(str(config.main_title)))))
    return rows


class Sketched(NamedTuple):
    """What it takes to tell whether two sketched records are worth scoring, but for the sketches."""

    sources: Array
    bits: Array
    traits: list[Array]

    @classmethod
    def of(cls, rows: pa.Table, search: Search) -> "Sketched":
        of_title = [to_numpy(rows[f"trait{number}"]) for number in range(len(search.traits))]
        return cls(to_numpy(rows["unique_source"]), to_numpy(rows["bits"]), of_title)

    def worth_scoring(self, mine: Array, others: "Sketched", theirs: Array, agreed: Array, search: Search) -> Array:
        """The positions of those pairs, of one of these rows and one of the others, that are."""
        bits = self.bits[mine] + others.bits[theirs]
        at = np.flatnonzero(search.are_worth_scoring(agreed, bits))
        mine, theirs, are_siblings = mine[at], theirs[at], np.zeros(len(at), bool)
        for own, other in zip(self.traits, others.traits, strict=True):
            are_siblings |= traits.differ(own[mine], other[theirs])
        is_allowed = (self.sources[mine] == 0) | (self.sources[mine] != others.sources[theirs])
        return at[is_allowed & search.are_worth_scoring(agreed[at], bits[at], are_siblings)]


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


def minhash_partners(rows: pa.Table, search: Search, bands: Iterable[int], *, each_pair_once: bool = False) -> pa.Table:
    """The PARTNERS of some sketches, which must hold whole buckets of these bands.

    Most are mutual, so `each_pair_once` halves them. To offer a record a partner that it passed over does no harm.
    """
    rows = restored(rows, sketch_schema(search))
    sketches, rows = as_matrix(rows["sketch"]), with_columns(rows.drop_columns("sketch"), place=np.arange(len(rows)))
    rows = without_copies(rows, to_numpy(rows["content"]), sketches[:, 0] != 0)
    filings = _filings(search.bands_of(to_numpy(rows["bits"])), bands)
    record, partner, agreed = _similar_pairs(rows, sketches, to_numpy(rows["place"]), search, filings)
    if each_pair_once:
        record, partner = np.minimum(record, partner), np.maximum(record, partner)
        once = np.unique((record << 31 | partner) << 1 | (agreed < 0), return_index=True)[1]
        record, partner, agreed = record[once], partner[once], agreed[once]
    return partner_rows(rows, record, partner, agreed)


def similar_pairs(rows: pa.Table, search: Search, around: Array | None = None) -> tuple[Array, Array, Array]:
    """Each record, its best partners, and how far their sketches agree.

    The best partners of thousands of spellings of one thing lie in islands. Chains join those, and agree in -1 places.
    Given some rows to search `around`, those get the same partners, and the others meet only what stands near those.
    """
    sketches, depths = as_matrix(rows["sketch"]), search.bands_of(to_numpy(rows["bits"]))
    filings = _filings(depths, range(search.bands))
    if around is not None:
        near = buckets.near_in_bands(sketches[around], sketches, (depths[around], depths), search.rows, search.window)
        filings = enumerate(near)
    return _similar_pairs(rows, sketches, np.arange(len(rows)), search, filings)


def _filings(depths: Array, bands: Iterable[int]) -> Iterator[tuple[int, Array]]:
    """Each band, and the rows that are filed in it."""
    filed = np.arange(len(depths))
    for band in sorted(bands):
        yield band, (filed := filed[depths[filed] > band])


def _similar_pairs(
    rows: pa.Table, sketches: Array, places: Array, search: Search, filings: Iterable[tuple[int, Array]]
) -> tuple[Array, Array, Array]:
    """`places` says where among the sketches each row's is."""
    content, known = to_numpy(rows["content"]), Sketched.of(rows, search)
    best = np.zeros(len(rows), np.int16)
    found: list[Array] = []
    chains = [np.zeros((2, 0), np.int64)]
    for band, filed in filings:
        tiebreak = combine(content[filed], band)
        met = buckets.band_neighbours(sketches, places[filed], band, search.rows, tiebreak, search.window)
        for step, (*ends, agreed) in enumerate(met):
            left, right = filed[ends[0]], filed[ends[1]]
            kept = known.worth_scoring(left, known, right, agreed, search)
            left, right, agreed = left[kept], right[kept], agreed[kept]
            if step == 0 and band < search.chained_bands:
                chains.append(np.stack((left, right))[:, agreed >= search.alike * sketches.shape[1]])
            for side in (left, right):  # no record is twice on one side of a step
                best[side] = np.maximum(best[side], agreed)
            for one, other in ((left, right), (right, left)):
                hopeful = agreed >= search.share_of_best * best[one]
                found.append(buckets.pack_partners(one[hopeful], other[hopeful], agreed[hopeful]))
        if sum(map(len, found[1:])) > _MOST_UNSORTED_PARTNERS:
            found = [buckets.best_partners(np.concatenate(found), search.keep, search.share_of_best)]
    packed = np.concatenate([np.zeros(0, np.int64), *found])
    record, partner, agreed = buckets.unpack_partners(buckets.best_partners(packed, search.keep, search.share_of_best))
    chained = distinct(np.concatenate([np.append(a << 32 | b, b << 32 | a) for a, b in chains]))
    one, other = np.divmod(chained, 1 << 32)
    return np.append(record, one), np.append(partner, other), np.append(agreed, np.full(len(one), -1, np.int16))
