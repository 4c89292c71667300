"""Draw the sample that a config is inferred from, with enough pairs in it however large and mixed the table is."""

from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from dedupe_spark.arrays import Array, to_numpy
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.inference import likeness_keys as core
from dedupe_spark.records.records import Records
from dedupe_spark.records.sample_stage import lowest_hashed, texts_of
from dedupe_spark.spark.arrow import map_batches
from dedupe_spark.spark.driver import among, collect

_FIRST_LOOK, _LAST_LOOK = 3, 500  # the records' worth of keys that are looked at, for each row of the sample
_CHEAP_SHARE = 0.05  # of the keys, whose shuffle costs far less than a second pass over the texts


def sample_with_pairs(records: Records, rows: int, id_column: str | None) -> pa.Table:
    """As text: first the records that have a like one, and then those with the lowest hashes."""
    names, random = records.columns.names, lowest_hashed(records, rows)
    if records.count <= rows:
        return random.drop_columns("record_hash").rename_columns(names)
    read = [at for at, name in enumerate(names) if name != id_column]
    counts = core.word_counts(random.select([at + 1 for at in read]))
    texts = texts_of(records, core.READ_CHARACTERS).select("record_hash", *(f"c{at}" for at in read))
    # The lowest keys are taken, so in a table with many copies a look at few of them settles it.
    first, last = (min(look * rows / records.count, 1) for look in (_FIRST_LOOK, _LAST_LOOK))
    for share in sorted({min(max(first, _CHEAP_SHARE), last), last}):
        alike = _alike(texts, counts, records.count, share, core.most_alike(rows))
        if len(alike) == core.most_alike(rows):
            break
    found = pa.concat_tables((collect(among(texts_of(records), "record_hash", alike)), random))
    order = core.in_sample_order(to_numpy(found["record_hash"]), alike)
    found = found.take(order[: core.sample_rows(len(alike), rows, records.count)])
    return found.drop_columns("record_hash").rename_columns(names)


def _alike(texts: DataFrame, counts: Frequencies, records: int, share: float, most: int) -> Array:
    keyed = map_batches(texts, partial(core.likeness_keys, counts, records, share), core.KEYED)
    holders = F.count("*").over(Window.partitionBy("key"))
    shared = keyed.withColumn("holders", holders).where(F.col("holders").between(2, core.MOST_HOLDERS))
    firsts = shared.groupBy("record_hash").agg(F.min("key").alias("key")).orderBy("key", "record_hash").limit(most)
    return np.sort(to_numpy(collect(firsts)["record_hash"]))
