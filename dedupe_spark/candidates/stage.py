"""Find the pairs worth scoring: copies, records that share a key, block, fingerprint or group, and LSH neighbours."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.arrow_types import restored
from dedupe_spark.candidates import lsh
from dedupe_spark.candidates.blocking import BlockingRule, blocking_rules
from dedupe_spark.candidates.lsh_stage import best_of, minhash_pairs, tasks_for_bands
from dedupe_spark.candidates.search import Search
from dedupe_spark.candidates.sources import CANDIDATES, PARTNERS, RUNGS, Rung, filing_columns, reaches
from dedupe_spark.config.models import Config
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.table import token_fields, value_name
from dedupe_spark.spark.arrow import cogroup, map_rows, partitioned
from dedupe_spark.spark.columns import chosen, stacked
from dedupe_spark.spark.work_area import WorkArea

_CROWDED_BAND = 1000


class Crowded(NamedTuple):
    """A rung's buckets that were too large for all their pairs to be made."""

    rung: Rung
    over: int
    buckets: int
    largest: int


class Proposed(NamedTuple):
    pairs: DataFrame  # CANDIDATES
    crowded: list[Crowded]


def sketching(config: Config, frequencies: Frequencies, search: Search) -> Callable[[pa.Table], pa.Table]:
    return partial(lsh.with_sketches, config=config, frequencies=frequencies, search=search)


def with_sketches(features: DataFrame, config: Config, frequencies: Frequencies, search: Search) -> DataFrame:
    return map_rows(features, sketching(config, frequencies, search), config.room)[0]


def find_candidates(
    work: WorkArea, features: DataFrame, records: int, config: Config, frequencies: Frequencies, search: Search
) -> Proposed:
    """Among that many features, with their sketches. A pair that several rules find keeps the first of their rungs."""
    with work.interim() as interim:
        pairs, crowded = _propose(interim, features, records, config, frequencies, search)
        return Proposed(work.keep(pairs, "proposed"), crowded)


def _propose(
    work: WorkArea, features: DataFrame, records: int, config: Config, frequencies: Frequencies, search: Search
) -> Proposed:
    found, sizes = [], []
    for rule in blocking_rules(config, frequencies, search, tasks_for_bands(work, records, config)):
        rows, schema = filed_by(rule, features, config, search)
        if rule.windowed:
            rows = work.keep(rows, "buckets")
            sizes.append(
                rows.where(F.col("rung").isin(*map(RUNGS.index, rule.windowed))).select("rung", "bucket", "content")
            )
        found.append(pairs_by(rule, rows, schema, work.partitions))
    if config.candidates.similar:
        found.append(minhash_pairs(work, features, records, config, search))
    pairs = stacked(found).groupBy("left", "right").agg(F.min("rung").alias("rung"))
    if config.candidates.similar and records > _CROWDED_BAND:
        band = F.substring(F.hex("sketch"), 1, 4 * search.rows)  # the first stands for all
        first_band = features.where(band != "0000" * search.rows)
        sizes.append(
            first_band.select(
                F.lit(RUNGS.index(Rung.MINHASH)).alias("rung"), F.xxhash64(band).alias("bucket"), "content"
            )
        )
    return Proposed(pairs, _crowded(stacked(sizes), config) if sizes else [])


def filed_by(rule: BlockingRule, features: DataFrame, config: Config, search: Search) -> tuple[DataFrame, pa.Schema]:
    """A row for each bucket that a record is in, and the schema that the rule knows those rows by."""
    confirming = map(value_name, token_fields(config)) if any(key.confirm for key in config.keys or ()) else ()
    read = sorted({"sketch", lsh.RARE_CODES, *filing_columns(config), *confirming} & set(features.columns))
    return map_rows(features.select(*read), lambda rows: rule.file(lsh.as_sketched(rows, search)), config.room)


def pairs_by(rule: BlockingRule, filed: DataFrame, schema: pa.Schema, partitions: int) -> DataFrame:
    def pair_buckets(rows: pa.Table) -> pa.Table:
        return rule.pair(restored(rows, schema))

    rows = partitioned(filed, "bucket", partitions)
    found = cogroup(pair_buckets, PARTNERS if rule.best else CANDIDATES, partitions, rows=rows)
    return best_of(found, rule.best, partitions) if rule.best else found


def _crowded(filed: DataFrame, config: Config) -> list[Crowded]:
    limits = {rung: most for rung, (_, most) in reaches(config).items()} | {Rung.MINHASH: _CROWDED_BAND}
    over = chosen("rung", map(limits.get, RUNGS))
    sizes = filed.repartition("rung", "bucket").groupBy("rung", "bucket").agg(F.count_distinct("content").alias("size"))
    found = sizes.where(F.col("size") > over).groupBy("rung").agg(F.count("*"), F.max("size")).collect()
    return sorted(Crowded(RUNGS[at], limits[RUNGS[at]], buckets, largest) for at, buckets, largest in found)
