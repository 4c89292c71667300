"""How hard to look for candidates, and the pairs that one share of the buckets gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, combine, mix, order_by, run_starts, to_numpy
from dedupe_spark.candidates import buckets, minhash, traits
from dedupe_spark.candidates.sketches import sketch
from dedupe_spark.config.models import Bound, Config, Key
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.scope import groups_of
from dedupe_spark.features.table import block_buckets, key_name, token_fields, tokens_of
from dedupe_spark.values.tokens import Tokens

# A pair found by several keeps the first. Runs store positions in this list, so a new rung goes last.
RUNGS = ("identical", "exact", "normalised", "confirmed", "block", "fingerprint", "group", "hyperplane", "minhash")
# For each rung, how many neighbours a record of a large bucket meets, and the size up to which all pairs meet.
REACH = {"exact": (2, 6), "normalised": (2, 6), "confirmed": (3, 20), "block": (5, 20)}
CONFIRMING_ORDERS = 8
_SMALL_GROUP = 100
SMALL_TABLE = 100_000
_FEWEST_HASHES = 32
_VETOES = {traits.sole_sizes: ("size_conflict",), traits.sole_codes: ("code_conflict", "number_conflict")}
_MOST_UNSORTED_PARTNERS = 12_000_000


@dataclass(frozen=True)
class Search:
    bands: int
    rows: int
    window: int
    keep: int
    share_of_best: float
    least_agreement: int
    coefficients: Array
    traits: tuple[Callable[[Tokens, int], Array], ...]  # of the title; records that differ in one are not paired


def plan_search(config: Config, records: int) -> Search:
    """A small table can afford to look far down each record's list of partners; a large one cannot."""
    wanted, is_small = config.candidates, records <= SMALL_TABLE
    bands, rows = (128, 2) if is_small else (20, 2)
    if wanted.jaccard:
        bands, rows = minhash.bands_for(wanted.jaccard, bands * rows)
    bands, rows = wanted.bands or bands, wanted.rows or rows
    hashes = max(-(-bands * rows // 8) * 8, _FEWEST_HASHES)
    share_of_best = (0.3 if is_small else 0.5) if wanted.share_of_best is None else wanted.share_of_best
    window, keep = wanted.window or (4 if is_small else 2), wanted.keep or (10 if is_small else 5)
    # Chance agreements grow with the number of records, and so must the floor under them.
    least_agreement = 0 if share_of_best == 0 else round(hashes * (0.02 if is_small else 0.25))
    # A large table's short lists would fill up with a product's other sizes and models, which a veto then refuses.
    vetoes = [rule.distinct for rule in takewhile(lambda rule: rule.distinct, config.rules or ())]
    vetoed = (
        trait for trait, signals in _VETOES.items() if all({name: Bound(at_least=1)} in vetoes for name in signals)
    )
    heeded = tuple(vetoed) if not is_small and config.main_title in (wanted.similar or ()) else ()
    return Search(bands, rows, window, keep, share_of_best, least_agreement, minhash.permutations(hashes), heeded)


def reaches(config: Config) -> dict[str, tuple[int, int]]:
    """`REACH`, and the groups of `within`: in a large one, the other sources find the pairs."""
    wanted = config.candidates.all_pairs_up_to
    return REACH | {"group": (0, _SMALL_GROUP * bool(config.within) if wanted is None else wanted)}


def sketch_records(
    records: pa.Table, config: Config, frequencies: Frequencies, search: Search
) -> tuple[Array, list[Array]]:
    """Each record's sketch, and the traits that the search goes by."""
    fields = list(config.candidates.similar or ())
    tokens = tokens_of(records, fields)
    found = [trait(tokens, fields.index(str(config.main_title))) for trait in search.traits]
    sketches = sketch(tokens, frequencies if config.candidates.weighted else None, search.coefficients)
    if config.within:  # scrambled by group, so that sketches of two groups agree only by chance
        groups = groups_of(records)
        for place, column in enumerate(sketches.T):
            column ^= (combine(groups, place).astype(np.uint16) << 1) * (column != 0)
    return sketches, found


def confirming_orders(records: pa.Table, key: Key, config: Config, frequencies: Frequencies) -> list[Array]:
    """Several orders in which records sort near those that could confirm the key. Its buckets may be large."""
    fields = [name for name in token_fields(config) if any(signal.startswith(name) for signal in key.confirm)]
    coefficients = minhash.permutations(_FEWEST_HASHES)
    sketches = sketch(tokens_of(records, fields or token_fields(config)), frequencies, coefficients)
    step = _FEWEST_HASHES // CONFIRMING_ORDERS
    return [buckets.likeness_order(sketches, first) for first in range(0, _FEWEST_HASHES, step)]


def bucket_sources(records: pa.Table, config: Config) -> Iterator[tuple[str, tuple[str, ...], Array]]:
    """The rung, fields and each record's bucket, for the sources that give a record just one. Keys come second."""
    yield "identical", tuple(config.compared), to_numpy(records["content"])
    for key in config.keys or ():
        yield key.rung, key.fields, to_numpy(records[key_name(key)])
    for block in config.candidates.blocks or ():
        yield "block", tuple(part.field for part in block), block_buckets(records, block)
    if reaches(config)["group"][1]:
        yield "group", config.within, groups_of(records) * (to_numpy(records["content"]) != 0)


def first_copies(content: Array, numbers: Array) -> Array:
    """For each record, the position of the lowest-numbered record with the same content."""
    order = order_by(content, numbers)
    starts = run_starts(content[order])
    firsts = np.empty(len(order), np.int64)
    firsts[order] = order[starts][np.cumsum(starts) - 1]
    return firsts


def shard_of(sketches: Array, band: int, search: Search, shards: int) -> Array:
    return mix(buckets.band_buckets(sketches, band, search.rows)) % np.uint64(shards)


def similar_pairs(
    rows: pa.Table, search: Search, bands: Iterable[int], shard: int, shards: int
) -> tuple[Array, Array, Array]:
    """Each record, its best partners from these bands, and how far their sketches agree."""
    sketches = as_matrix(rows["sketch"])
    content, sources = (to_numpy(rows[name]) for name in ("content", "lone_source"))
    heeded = [to_numpy(rows[f"trait{number}"]) for number in range(len(search.traits))]
    best, has_lone_sources = np.zeros(len(sketches), np.int16), sources.any()
    found: list[Array] = []
    for band in bands:
        here = np.flatnonzero(shard_of(sketches, band, search, shards) == shard) if shards > 1 else None
        some, tiebreak = (sketches, content) if here is None else (sketches[here], content[here])
        met = buckets.band_neighbours(
            some, band, search.rows, combine(tiebreak, band), search.window, search.least_agreement
        )
        for left, right, agreed in met:
            left, right = (left, right) if here is None else (here[left], here[right])
            kept = (
                (sources[left] != sources[right]) | (sources[left] == 0)
                if has_lone_sources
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
