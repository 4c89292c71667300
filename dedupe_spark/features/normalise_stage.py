"""Give every value its normal form, and count how many records hold each term."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from dedupe_spark.arrays import to_numpy
from dedupe_spark.arrow_types import column_name, with_columns
from dedupe_spark.config.models import Config
from dedupe_spark.features import keys
from dedupe_spark.features.common_values import TERMS, count_terms
from dedupe_spark.features.facts import fact_fields, fact_name
from dedupe_spark.features.frequencies import STEPS_PER_BIT, Frequencies, frequencies_from, table_size
from dedupe_spark.features.raw import raw_name
from dedupe_spark.features.table import ORIGIN, token_fields, unreadable_values, value_name
from dedupe_spark.records.records import Records
from dedupe_spark.records.sample_stage import highest_drawn
from dedupe_spark.spark.arrow import map_batches, map_rows
from dedupe_spark.spark.columns import text_of
from dedupe_spark.spark.driver import collect
from dedupe_spark.spark.work_area import WorkArea

_EXAMPLES = 3
_HOT_SHARE, _FEWEST_HOT, _MOST_HOT, _SAMPLED = 0.04, 1000, 20, 5000


@dataclass(frozen=True)
class Normalised:
    raw: DataFrame
    records: DataFrame  # with each field's normal form, and each key's hash
    kept: DataFrame  # the same as it is kept, to be released
    unreadable: list[dict[str, Any]]  # by field, how many values could not be read, with examples
    excluded: int
    hot_values: list[dict[str, Any]]


def raw_of(records: Records, config: Config, headers: Mapping[str, str] | None = None) -> DataFrame:
    """The columns that matching reads, as text. `headers` has the records' own names for those that they have."""
    named = {name: name if headers is None else headers.get(name) for name in config.matched_columns}
    texts = {name: text_of(records.columns, own) if own else F.lit(None).cast("string") for name, own in named.items()}
    return records.frame.select("record_hash", "id", "source", *(texts[name].alias(raw_name(name)) for name in texts))


def normalise(work: WorkArea, raw: DataFrame, config: Config, count: int) -> Normalised:
    spread = raw.repartition(work.partitions, "record_hash") if work.partitions > 1 else raw.coalesce(1)
    records = work.keep(map_rows(spread, partial(_normalise, config), config.room)[0], "normalised")
    unreadable = {name: _unreadable_name(name) for name in config.compared if _unreadable_name(name) in records.columns}
    return Normalised(
        raw,
        records.drop(*unreadable.values()),
        records,
        _unreadable(records, unreadable) if unreadable else [],
        records.where("excluded").count() if config.exclude else 0,
        _hot_values(records, config, count) if count >= _FEWEST_HOT and token_fields(config) else [],
    )


def count_frequencies(records: DataFrame, config: Config, table_records: int) -> Frequencies:
    """How many of these records hold each term, in the slots of a table with that many."""
    terms = map_batches(counted_part(records, config), partial(_count_terms, config), TERMS, config.room)
    repeated = terms.groupBy("term").agg(F.sum("count").alias("count")).where("count > 1")
    slot = F.shiftrightunsigned("term", 65 - table_size(table_records).bit_length()).cast("int")
    slots = collect(
        repeated.select(slot.alias("slot"), F.round(STEPS_PER_BIT * F.log2("count")).cast("short"))
        .groupBy("slot")
        .max()
        .drop("max(slot)")
    )
    return frequencies_from(to_numpy(slots[0]), to_numpy(slots[1]), table_records)


def counted_part(records: DataFrame, config: Config) -> DataFrame:
    """The columns that terms come from."""
    values = map(value_name, (*token_fields(config), *fact_fields(config)))
    read = {"source", ORIGIN, *values, *map(fact_name, fact_fields(config))}
    return records.select(*sorted(read & set(records.columns)))


def with_terms_of(records: DataFrame, config: Config, known: Frequencies) -> Frequencies:
    """The known frequencies, raised for each term that more of these records hold."""
    own = count_frequencies(records, config, known.records)
    return Frequencies(np.maximum(known.log_counts, own.log_counts), known.records)


def _normalise(config: Config, raw: pa.Table) -> pa.Table:
    records = keys.normalised(raw, config)
    return with_columns(
        records, **{_unreadable_name(name): values for name, values in unreadable_values(raw, records, config).items()}
    )


def _count_terms(config: Config, records: pa.Table) -> pa.Table:
    return count_terms(keys.as_features(records), config)


def _unreadable_name(field: str) -> str:
    return column_name("unreadable", field)


def _stacked(records: DataFrame, columns: Mapping[str, str]) -> DataFrame:
    """A row of `field` and `value` for each cell of these columns that is not null."""
    cells = (F.struct(F.lit(field).alias("field"), F.col(name).alias("value")) for field, name in columns.items())
    return records.select(F.inline(F.array(*cells))).dropna()


def _unreadable(records: DataFrame, columns: Mapping[str, str]) -> list[dict[str, Any]]:
    values, field = _stacked(records, columns).groupBy("field", "value").count(), Window.partitionBy("field")
    example: Column = F.when(F.row_number().over(field.orderBy("value")) <= _EXAMPLES, F.col("value"))
    examples = F.sort_array(F.collect_list("example")).alias("examples")
    totals = values.withColumn("example", example).groupBy("field").agg(F.sum("count").alias("rows"), examples)
    return sorted((row.asDict() for row in totals.collect()), key=lambda each: each["field"])


def _hot_values(records: DataFrame, config: Config, count: int) -> list[dict[str, Any]]:
    """The commonest of the values that a large share of the table holds. A sample says which are worth counting."""
    columns = {name: value_name(name) for name in token_fields(config)}
    sample = _stacked(records.where(F.col("record_hash") <= highest_drawn(_SAMPLED, count)), columns)
    likely = (
        sample.groupBy("field", "value")
        .count()
        .where(F.col("count") >= min(count, _SAMPLED) * _HOT_SHARE / 2)
        .collect()
    )
    if not likely:
        return []
    totals = records.agg(*(F.count_if(F.col(columns[row.field]) == row.value) for row in likely)).collect()[0]
    hot = sorted((-total, row.field, row.value) for row, total in zip(likely, totals, strict=True))
    least = max(count * _HOT_SHARE, _FEWEST_HOT)
    return [
        {"source": field, "value": value, "records": -less} for less, field, value in hot[:_MOST_HOT] if -less >= least
    ]
