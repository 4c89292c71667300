"""Run the MinHash search on tasks of bounded memory. The pairs are the same however it is cut up."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.arrays import Array, to_numpy
from dedupe_spark.candidates import buckets, lsh
from dedupe_spark.candidates.blocking import best_pairs
from dedupe_spark.candidates.search import Search
from dedupe_spark.candidates.sources import CANDIDATES, PARTNERS, Rung
from dedupe_spark.config.models import Config
from dedupe_spark.spark import jvm
from dedupe_spark.spark.arrow import PARTITION, Core, cogroup, partitioned
from dedupe_spark.spark.columns import chosen, from_both_ends, stacked
from dedupe_spark.spark.driver import collect
from dedupe_spark.spark.work_area import WorkArea

_RECORDS_FOR_A_TASK = 1_000_000
_MOST_SKETCHES_IN_A_TASK, _SKETCHES_IN_A_SLICE = 5_000_000, 1_000_000  # with the usual `worker_memory_gb`
_COPIES_IN_A_ROUND, _FEWEST_IN_A_ROUND = 2, 40_000_000  # of each sketch, and of all


def tasks_for_bands(work: WorkArea, records: int, config: Config) -> int:
    """Among how many tasks the bands are shared. Each gets every sketch, so more than the cores would be a waste."""
    wanted = max(min(work.partitions, 2), min(work.partitions // 2, 4), math.ceil(records / _RECORDS_FOR_A_TASK))
    most = wanted if jvm.may_have_more_cores(work.spark) else max(jvm.cores(work.spark), 2)
    return config.partitions or min(wanted, most)


def minhash_pairs(work: WorkArea, features: DataFrame, records: int, config: Config, search: Search) -> DataFrame:
    """As CANDIDATES, each of that many records with its most alike."""
    sketches, tasks = features.select(*lsh.sketch_schema(search).names), tasks_for_bands(work, records, config)
    if records <= _MOST_SKETCHES_IN_A_TASK * config.room and tasks <= (search.fewest_bands or search.bands):
        rows = sketches.withColumn("task", F.explode(F.sequence(F.lit(0), F.lit(tasks - 1))))
        rows = rows.withColumn(PARTITION, F.col("task"))
        partners = cogroup(partial(_search_whole_bands, search, tasks), PARTNERS, tasks, rows=rows)
    else:
        partners = _partners_in_rounds(work, sketches, config, search)
    return best_of(partners, partial(best_pairs, Rung.MINHASH, search.keep, search.share_of_best), work.partitions)


def best_of(partners: DataFrame, choose: Core, partitions: int) -> DataFrame:
    """The CANDIDATES that the core chooses, given all the PARTNERS of each record."""
    return cogroup(choose, CANDIDATES, partitions, rows=partitioned(partners, "record", partitions))


def rounds_of(filed: Array) -> Iterator[range]:
    """The bands that are searched together, given how many records each has. Only one round's shuffle need exist."""
    totals, start = np.append(0, np.cumsum(filed)), 0
    most = max(_COPIES_IN_A_ROUND * filed[0], _FEWEST_IN_A_ROUND)
    while start < len(filed):
        end = int(np.searchsorted(totals, totals[start] + most, "right")) - 1
        yield range(start, end)
        start = end


def _partners_in_rounds(work: WorkArea, sketches: DataFrame, config: Config, search: Search) -> DataFrame:
    """For a table that no one task can hold. A sketch travels once for each band, to the task that has its bucket."""
    bits, counts = map(to_numpy, collect(sketches.groupBy("bits").count()).columns)
    depths = np.ceil(search.bands_of(np.arange(bits.max(initial=0) + 1))).astype(int)  # which rise with the bits
    filed, found = counts @ (depths[bits, None] > np.arange(search.bands)), []
    for bands in rounds_of(filed):
        slices = max(math.ceil(filed[bands].sum() / (_SKETCHES_IN_A_SLICE * config.room)), config.partitions or 1)
        rows = partitioned(_in_bands(sketches, bands, depths, search), "bucket", slices).drop("bucket")
        found.append(work.keep(cogroup(partial(_search_slice, search), PARTNERS, slices, rows=rows), "met"))
    met = stacked(found).repartition("record").distinct()
    return from_both_ends(met.toDF("left", "right", "agreed"), "agreed")


def _in_bands(sketches: DataFrame, bands: range, depths: Array, search: Search) -> DataFrame:
    """A row for each of these bands that a record is filed in, with the `band` and a hash of its `bucket`."""
    least_bits = np.searchsorted(depths, np.arange(search.bands), "right").tolist()
    rows = sketches.where(F.col("bits") >= least_bits[bands[0]])
    # Sail cuts only what is valid text, and Spark counts its way through any text that is not bytes.
    rows = rows.withColumn("digits", F.hex("sketch").cast("binary"))
    rows = rows.withColumn("band", F.explode(F.sequence(F.lit(bands[0]), F.lit(bands[-1]))))
    places = (buckets.band_places(band, search.rows, search.coefficients.shape[1]) for band in range(search.bands))
    starts = (chosen("band", (4 * place + 1 for place in of_row)) for of_row in zip(*places, strict=True))
    hashes = [F.substr(F.col("digits"), start, F.lit(4)).cast("string") for start in starts]
    rows = rows.where((F.col("bits") >= chosen("band", least_bits)) & (hashes[0] != "0000"))  # which no word gives
    return rows.withColumn("bucket", F.xxhash64("band", *hashes)).drop("digits")


def _search_whole_bands(search: Search, tasks: int, rows: pa.Table) -> pa.Table:
    return lsh.minhash_partners(rows, search, range(rows["task"][0].as_py(), search.bands, tasks))


def _search_slice(search: Search, rows: pa.Table) -> Iterator[pa.Table]:
    bands = to_numpy(rows["band"])
    for band in np.unique(bands).tolist():
        yield lsh.minhash_partners(rows.take(np.flatnonzero(bands == band)), search, [band], each_pair_once=True)
