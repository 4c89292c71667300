"""Count what each candidate source would put in its buckets, without making the pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dedupe_spark.arrays import as_matrix, to_numpy
from dedupe_spark.arrow_types import HASH
from dedupe_spark.candidates import fingerprints
from dedupe_spark.candidates.blocking import fingerprint_rule
from dedupe_spark.candidates.buckets import band_buckets
from dedupe_spark.candidates.lsh import RARE_CODES, as_sketched, listed_in
from dedupe_spark.candidates.search import CONFIRMING_ORDERS, Search
from dedupe_spark.candidates.sources import Rung, reaches, sources_of
from dedupe_spark.candidates.stage import filed_by, pairs_by
from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.table import NO_KEY, value_name
from dedupe_spark.spark.arrow import map_batches
from dedupe_spark.spark.columns import chosen
from dedupe_spark.spark.work_area import WorkArea

_LARGEST_SHOWN = 3
_EXAMPLE_CHARACTERS = 60
_BUCKETS = pa.schema({"source": pa.int32(), "bucket": HASH, "example": pa.string()})  # a position in `sources_of`


@dataclass(frozen=True)
class SourceEstimate:
    source: str
    most_pairs: int
    largest: list[tuple[int, str]]  # each bucket's size, and one of its values


def estimate_sources(
    work: WorkArea, features: DataFrame, config: Config, frequencies: Frequencies, search: Search
) -> list[SourceEstimate]:
    """An upper bound on the pairs that each source would make from sketched features, with its largest buckets."""
    sources, most_partners = list(sources_of(config)), frequencies.records * search.keep
    rows = map_batches(features, partial(_buckets, config, frequencies, search), _BUCKETS, config.room)
    sizes = rows.groupBy("source", "bucket").agg(F.count("*").alias("size"), F.min("example").alias("example"))
    sizes, pairs = work.keep(sizes, "sizes"), chosen("source", (_pairs(each.rung, config, search) for each in sources))
    totals = {row.source: row.pairs for row in sizes.groupBy("source").agg(F.sum(pairs).alias("pairs")).collect()}
    place = F.row_number().over(Window.partitionBy("source").orderBy(F.desc("size"), F.desc("example")))
    large = sizes.withColumn("place", place).where(F.col("place") <= _LARGEST_SHOWN).collect()
    estimates = []
    for at, source in enumerate(sources):
        count, largest = totals.get(at, most_partners), [(row.size, row.example) for row in large if row.source == at]
        if source.rung is Rung.MINHASH:
            count = min(count * search.bands, most_partners)
        elif source.rung is Rung.FINGERPRINT:  # most pairs of such a bucket are turned down, so they are made
            rule = fingerprint_rule(config, frequencies)
            count = pairs_by(rule, *filed_by(rule, features, config, search), work.partitions).count()
        if at in totals or source.rung is Rung.HYPERPLANE:
            estimates.append(SourceEstimate(str(source), count, sorted(largest, reverse=True)))
    return estimates


def most_pairs(estimates: Sequence[SourceEstimate], records: int) -> int:
    return min(sum(estimate.most_pairs for estimate in estimates), records * (records - 1) // 2)


def check_budget(estimates: Sequence[SourceEstimate], records: int, config: Config) -> None:
    """Raise ConfigError if the estimates pass `candidates.max_pairs`."""
    if (budget := config.candidates.max_pairs) is None or (pairs := most_pairs(estimates, records)) <= budget:
        return
    lines = [f"The run could make {pairs:,} pairs, and candidates.max_pairs is {budget:,}. Most would come from:"]
    for estimate in sorted(estimates, key=lambda estimate: -estimate.most_pairs)[:_LARGEST_SHOWN]:
        buckets = ", ".join(f"{size:,} share {example.strip()!r}" for size, example in estimate.largest if size > 1)
        if estimate.most_pairs:
            lines.append(f"  {estimate.source}: {estimate.most_pairs:,} pairs" + (f" ({buckets})" if buckets else ""))
    raise ConfigError("\n".join([*lines, "Narrow or remove those, lower candidates.keep, or raise the budget."]))


def _buckets(config: Config, frequencies: Frequencies, search: Search, records: pa.Table) -> Iterator[pa.Table]:
    records = as_sketched(records, search)
    for position, source in enumerate(sources_of(config)):
        owners = np.arange(len(records))
        if source.gives_one_bucket:
            buckets = source.buckets(records)
        elif source.rung is Rung.MINHASH:  # the first band stands for all
            buckets = band_buckets(as_matrix(records["sketch"]), 0, search.rows)
        elif source.rung is Rung.CODE:
            owners, buckets = listed_in(records, RARE_CODES)
        elif source.rung is Rung.FINGERPRINT and (wanted := config.candidates.fingerprint):
            owners, prints = fingerprints.fingerprint_rows(records, wanted, config, frequencies)
            buckets = to_numpy(prints["bucket"])
        else:
            continue
        if (filled := buckets != NO_KEY).any():
            shown = source.fields or list(config.compared)[:1]
            values = (records[value_name(field)].take(owners[filled]).fill_null("") for field in shown)
            example = pc.utf8_slice_codeunits(pc.binary_join_element_wise(*values, " "), 0, _EXAMPLE_CHARACTERS)
            yield pa.table([np.full(len(example), position, np.int32), buckets[filled], example], schema=_BUCKETS)


def _pairs(rung: Rung, config: Config, search: Search) -> Column:
    """How many a bucket of some `size` gives."""
    window, whole_up_to = (reaches(config) | {Rung.MINHASH: (search.window, 0)}).get(rung, (1, 0))
    size, window = F.col("size"), window * (CONFIRMING_ORDERS if rung is Rung.CONFIRMED else 1)
    reach = F.least(size - 1, F.when(size <= whole_up_to, size).otherwise(window))
    return reach * size - F.shiftright(reach * (reach + 1), 1)
