"""Draw a random sample of records, as text."""

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.records.records import Records
from dedupe_spark.spark.columns import text_of
from dedupe_spark.spark.driver import collect

SAMPLED_CHARACTERS = 2000  # a text's opening is enough to tell its kind


def sample_of(records: Records, rows: int) -> pa.Table:
    """A sample as text: the records with the lowest hashes, which are as good as random and the same in every run."""
    return lowest_hashed(records, rows).drop_columns("record_hash").rename_columns(records.columns.names)


def lowest_hashed(records: Records, rows: int) -> pa.Table:
    """Those records, as `texts_of` gives them."""
    drawn = collect(texts_of(records).where(F.col("record_hash") <= highest_drawn(2 * rows, records.count)))
    return drawn.sort_by("record_hash").slice(0, rows)


def texts_of(records: Records, characters: int = SAMPLED_CHARACTERS) -> DataFrame:
    """`record_hash`, and the opening of each column under the name `c0`, `c1` and so on."""
    texts = (F.substring(text_of(records.columns, name), 1, characters) for name in records.columns.names)
    return records.frame.select("record_hash", *(text.alias(f"c{at}") for at, text in enumerate(texts)))


def highest_drawn(rows: int, records: int) -> int:
    """The hash below which about that many records lie."""
    return min(2**63 * rows // max(records, 1), 2**63 - 1)
