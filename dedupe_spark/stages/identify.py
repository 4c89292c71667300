"""Give each row its identity, and set aside the rows that have none or are superseded."""

from dataclasses import dataclass, replace
from itertools import count

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.kernels.arrays import contiguous
from dedupe_spark.kernels.dates import detect_day_first
from dedupe_spark.records import Materialise, Records


@dataclass(frozen=True)
class Identified:
    records: Records
    rejected: DataFrame  # raw, location, reason, source, record_id
    rejected_count: int


def identify(rows: DataFrame, origin: str | None, config: Config, materialise: Materialise) -> Identified:
    """`origin` names a column that says where each row was read."""
    columns = T.StructType([field for field in rows.schema if field.name != origin])
    positional = rows.toDF(*("origin" if name == origin else f"c{columns.names.index(name)}" for name in rows.columns))
    records = Records(positional if origin else positional.withColumn("origin", F.lit("the DataFrame")), columns, 0)
    frame = _with_ids(records, config).withColumn("number", record_number(0))
    frame = materialise(frame.withColumn("reason", _reason(records, config)), "records")

    for salt in count(1):
        is_kept = F.col("reason").isNull()
        totals = frame.agg(
            F.count("*"), F.count_if(is_kept), F.count_distinct(F.when(is_kept, F.col("number")))
        ).first()
        assert totals is not None
        total, kept, numbers = totals
        if kept == numbers:
            break
        _refuse_repeated_ids(frame.where(is_kept), config)
        frame = frame.withColumn("number", record_number(salt))  # two ids had one hash
    if total and not kept:
        raise InputError(f"The id column {config.id!r} is empty in every row. Name another with --id.")

    raw = F.to_json(
        F.struct(*(records.value(name).alias(name) for name in columns.names)), {"ignoreNullFields": "false"}
    )
    rejected = frame.where(~is_kept if total > kept else F.lit(False))
    rejected = rejected.select(
        raw.alias("raw"), F.col("origin").alias("location"), "reason", "source", F.col("id").alias("record_id")
    )
    records = replace(records, frame=frame.where(is_kept).drop("origin", "reason"), count=kept, salt=salt - 1)
    return Identified(records, rejected, total - kept)


def _with_ids(records: Records, config: Config) -> DataFrame:
    source = records.text(config.source) if config.source else F.lit(None).cast("string")
    frame = records.frame.withColumn("source", source)
    if config.id:
        return frame.withColumn("id", records.text(config.id))
    frame = frame.withColumn("id", _row_hash(records))
    occurrence = F.row_number().over(Window.partitionBy("id").orderBy("origin"))
    return frame.withColumn("id", F.concat_ws("-", "id", occurrence.cast("string")))


def _row_hash(records: Records) -> Column:
    cells = (F.coalesce(records.text(name), F.lit("")) for name in records.columns.names)
    return F.substring(F.sha2(F.to_json(F.array(*cells)), 256), 1, 24)


def record_number(salt: int) -> Column:
    """Not negative, so that signed and unsigned arithmetic agree on it."""
    return F.shiftrightunsigned(
        F.xxhash64(F.lit(salt), F.coalesce("source", F.lit("")), F.col("source").isNull(), "id"), 1
    )


def _reason(records: Records, config: Config) -> Column:
    reason = F.when(F.col("id").isNull() | (F.trim("id") == ""), F.lit(f"no id: {config.id} is empty"))
    if config.newest_copy:
        age = records.orderable(config.newest_copy, day_first=_is_day_first(records, config.newest_copy, config))
        newest_first = Window.partitionBy("source", "id").orderBy(
            *(key.desc_nulls_last() for key in age), _row_hash(records)
        )
        reason = reason.when(
            F.row_number().over(newest_first) > 1,
            F.lit(f"superseded: a copy with this id is newer by {config.newest_copy}"),
        )
    return reason


def _is_day_first(records: Records, column: str, config: Config) -> bool:
    """A wrong guess would keep the wrong copy, so an order that the column leaves open is asked for."""
    if config.input.day_first is not None:
        return config.input.day_first
    days = records.frame.select(
        F.regexp_extract(records.text(column), r"^\s*\d\d?[-/. ]\d\d?[-/. ]\d{2,4}", 0).alias("day")
    )
    if (day_first := detect_day_first(contiguous(days.where("day != ''").distinct().toArrow()["day"]))) is None:
        raise InputError(
            f"The dates in {column!r} could have the day or the month first. Set input.day_first in the config."
        )
    return day_first


def _refuse_repeated_ids(frame: DataFrame, config: Config) -> None:
    repeats = frame.groupBy("source", "id").agg(
        F.count("*").alias("rows"), F.min("origin").alias("first"), F.max("origin").alias("last")
    )
    if (repeat := repeats.where(F.col("rows") > 1).orderBy("source", "id").first()) is None:
        return
    within = f" of source {repeat.source!r}" if config.source else ""
    places = " and ".join(dict.fromkeys([repeat["first"], repeat["last"]]))
    by_source = "" if config.source else "If ids are unique only within a source, name its column with --source. "
    raise InputError(
        f"The id {repeat.id!r}{within} is repeated: column {config.id!r} has it in {repeat.rows} rows "
        f"({places}). {by_source}"
        "To keep the newest copy of each id, name a time or version column in the config, as `newest_copy: COLUMN`."
    )
