"""The blocking rules other than MinHash: each files records in buckets, and pairs the records of a bucket."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, combine, distinct, from_matrix, positions_in, to_numpy
from dedupe_spark.arrow_types import with_columns
from dedupe_spark.candidates import buckets, fingerprints, hyperplanes
from dedupe_spark.candidates.lsh import RARE_CODES, confirming_fields, confirming_orders, confirming_sketches, listed_in
from dedupe_spark.candidates.search import Search
from dedupe_spark.candidates.sources import (
    IDENTITY,
    PARTNERS,
    RUNGS,
    Rung,
    Source,
    first_copies,
    pair_table,
    partner_rows,
    reaches,
    sources_of,
    without_copies,
)
from dedupe_spark.config.models import Config
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.table import NO_KEY

_LEAST_TEXT_AGREEMENT, _SHARE_OF_BEST_TEXT = 6, 0.5  # the first of 32 hashes
_Core = Callable[[pa.Table], pa.Table]


@dataclass(frozen=True)
class BlockingRule:
    file: _Core  # from features with their sketches, to rows with a `bucket`
    pair: _Core  # from the rows of whole buckets to CANDIDATES, or to PARTNERS if there is a `best`
    best: _Core | None = None  # from all the PARTNERS of some records, to CANDIDATES
    windowed: tuple[Rung, ...] = ()  # the rungs in its rows that give only some of a large bucket's pairs


def blocking_rules(config: Config, frequencies: Frequencies, search: Search, shares: int = 1) -> Iterator[BlockingRule]:
    """The hyperplanes' bands are cut into `shares`, so that one huge group does not fall to one core."""
    sources = dict(enumerate(each for each in sources_of(config) if each.gives_one_bucket))
    texts = {at: each for at, each in sources.items() if _is_confirmed_by_text(each, config)}
    plain = {at: each for at, each in sources.items() if at not in texts}
    # The records of a key join through their neighbours.
    windowed = tuple({each.rung for each in plain.values()} - {Rung.IDENTICAL, Rung.EXACT, Rung.NORMALISED})
    yield BlockingRule(
        partial(_file_plain, plain, config, frequencies), partial(_pair_buckets, config), windowed=windowed
    )
    if texts:
        best = partial(best_pairs, Rung.CONFIRMED, search.keep, _SHARE_OF_BEST_TEXT)
        yield BlockingRule(
            partial(_file, texts, config, frequencies), partial(_pair_texts, config), best, (Rung.CONFIRMED,)
        )
    if config.candidates.fingerprint:
        yield fingerprint_rule(config, frequencies)
    shares = min(shares, hyperplanes.BANDS)  # a further share would get every signature, and no band
    for field in config.candidates.nearest or ():
        best = partial(best_pairs, Rung.HYPERPLANE, search.keep, 0)
        yield BlockingRule(
            partial(_file_signatures, field, shares), partial(_pair_signatures, shares, search.keep), best
        )


def fingerprint_rule(config: Config, frequencies: Frequencies) -> BlockingRule:
    return BlockingRule(partial(_file_fingerprints, config, frequencies), _pair_fingerprints)


def best_pairs(rung: Rung, keep: int, share_of_best: float, rows: pa.Table) -> pa.Table:
    is_ranked = to_numpy(rows["agreed"].is_valid())
    records, partners, agreed = map(to_numpy, rows.filter(is_ranked).select(PARTNERS.names).columns)
    record_hashes = distinct(np.concatenate((records, partners)))
    packed = buckets.pack_partners(positions_in(record_hashes, records), positions_in(record_hashes, partners), agreed)
    one, other, _ = buckets.unpack_partners(buckets.best_partners(packed, keep, share_of_best))
    sure = [to_numpy(rows[name])[~is_ranked] for name in ("record", "partner")]
    return pa.concat_tables(
        (pair_table(record_hashes[one], record_hashes[other], rung), pair_table(sure[0], sure[1], rung))
    )


def _is_confirmed_by_text(source: Source, config: Config) -> bool:
    fields = confirming_fields(source.key, config) if source.key else []
    return {config.fields[name].type for name in fields} == {"text"}


def _file(sources: dict[int, Source], config: Config, frequencies: Frequencies, records: pa.Table) -> pa.Table:
    filed, likeness = [], [buckets.likeness_order(as_matrix(records["sketch"]), 0)]
    for position, source in sources.items():
        hashes, orders = source.buckets(records), likeness
        rows = with_columns(
            records.select(list(IDENTITY)), rung=np.full(len(records), RUNGS.index(source.rung), np.int8)
        )
        if source.key and source.key.confirm:
            orders = confirming_orders(texts := confirming_sketches(records, source.key, config, frequencies))
            rows = with_columns(rows, sketch=from_matrix(texts)) if _is_confirmed_by_text(source, config) else rows
        for turn, order in enumerate(orders):
            filed.append(
                with_columns(rows, order=order, bucket=combine(hashes, turn << 32 | position)).filter(hashes != NO_KEY)
            )
    return pa.concat_tables(filed)


def _file_plain(sources: dict[int, Source], config: Config, frequencies: Frequencies, records: pa.Table) -> pa.Table:
    filed = _file(sources, config, frequencies, records)
    if not config.candidates.codes:
        return filed
    owners, codes = listed_in(records, RARE_CODES)
    by_code = with_columns(
        records.select(list(IDENTITY)).take(owners),
        rung=np.full(len(owners), RUNGS.index(Rung.CODE), np.int8),
        order=buckets.likeness_order(as_matrix(records["sketch"]), 0)[owners],
        bucket=codes,
    )
    return pa.concat_tables((filed, by_code))


def _pair_buckets(config: Config, rows: pa.Table) -> pa.Table:
    rungs = to_numpy(rows["rung"])
    record_hashes, content = (
        to_numpy(rows[name])[rungs == RUNGS.index(Rung.IDENTICAL)] for name in ("record_hash", "content")
    )
    firsts = record_hashes[first_copies(content, record_hashes)]
    found = [pair_table(firsts[firsts != record_hashes], record_hashes[firsts != record_hashes], Rung.IDENTICAL)]
    for rung, reach in reaches(config).items():
        some = _one_copy_a_bucket(rows.filter(rungs == RUNGS.index(rung)))
        found.append(_allowed_pairs(some, buckets.neighbours(*_bucket_order_and_hash(some), *reach), rung))
    return pa.concat_tables(found)


def _pair_texts(config: Config, rows: pa.Table) -> pa.Table:
    """Long texts are dear to compare, so in a large bucket only those with alike sketches go on."""
    rows, (window, whole_up_to) = _one_copy_a_bucket(rows), reaches(config)[Rung.CONFIRMED]
    _, numbers, sizes = np.unique(to_numpy(rows["bucket"]), return_inverse=True, return_counts=True)
    sketches, found = as_matrix(rows["sketch"]), [PARTNERS.empty_table()]
    for pairs in buckets.neighbours(*_bucket_order_and_hash(rows), window, whole_up_to):
        is_small = sizes[numbers[pairs[0]]] <= whole_up_to
        found.append(partner_rows(rows, *_allowed(rows, pairs[:, is_small])))
        left, right = _allowed(rows, pairs[:, ~is_small])
        agreed = (sketches[left] == sketches[right]).sum(axis=1, dtype=np.int16)
        left, right, agreed = (each[agreed >= _LEAST_TEXT_AGREEMENT] for each in (left, right, agreed))
        found.append(partner_rows(rows, np.append(left, right), np.append(right, left), np.tile(agreed, 2)))
    return pa.concat_tables(found)


def _file_fingerprints(config: Config, frequencies: Frequencies, records: pa.Table) -> pa.Table:
    assert config.candidates.fingerprint
    owners, rows = fingerprints.fingerprint_rows(records, config.candidates.fingerprint, config, frequencies)
    return with_columns(rows, **{name: records[name].take(owners) for name in IDENTITY})


def _pair_fingerprints(rows: pa.Table) -> pa.Table:
    rows = _one_copy_a_bucket(rows)
    return _allowed_pairs(rows, fingerprints.fingerprint_pairs(rows), Rung.FINGERPRINT)


def _file_signatures(field: str, shares: int, records: pa.Table) -> pa.Table:
    rows = hyperplanes.signature_rows(records, field)
    return pa.concat_tables(
        with_columns(rows, share=np.full(len(rows), share, np.int16), bucket=to_numpy(rows["group"]) // 2 + share)
        for share in range(shares)
    )


def _pair_signatures(shares: int, keep: int, rows: pa.Table) -> pa.Table:
    found = [PARTNERS.empty_table()]
    for share in rows["share"].unique().to_pylist():
        some = without_copies(own := rows.filter(to_numpy(rows["share"]) == share), to_numpy(own["content"]))
        found.append(
            partner_rows(some, *hyperplanes.nearest_pairs(some, range(share, hyperplanes.BANDS, shares), keep))
        )
    return pa.concat_tables(found)


def _one_copy_a_bucket(rows: pa.Table) -> pa.Table:
    return without_copies(rows, combine(to_numpy(rows["content"]), to_numpy(rows["bucket"])))


def _bucket_order_and_hash(rows: pa.Table) -> tuple[Array, Array, Array]:
    return to_numpy(rows["bucket"]), to_numpy(rows["order"]), to_numpy(rows["record_hash"])


def _allowed_pairs(rows: pa.Table, found: Iterable[Array], rung: Rung) -> pa.Table:
    one, other = to_numpy(rows["record_hash"])[_allowed(rows, np.hstack([np.zeros((2, 0), np.int64), *found]))]
    return pair_table(one, other, rung)


def _allowed(rows: pa.Table, pairs: Array) -> Array:
    one, other = to_numpy(rows["unique_source"])[pairs]
    return pairs[:, (one != other) | (one == 0)]
