"""Give each row its identity, and set aside the rows that have none or are superseded."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark import schemas
from dedupe_spark.arrays import matches
from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records, has_float_ids, text_names
from dedupe_spark.records.spelling import AS_FLOAT, hashing_order
from dedupe_spark.spark.carried_types import carried, require_carriable
from dedupe_spark.spark.columns import plain_number_of, record_hash_of, text_of, value_of
from dedupe_spark.spark.kinds import COUNT, SCANNED, TEXT, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.values.dates import detect_day_first, parse_dates

_REJECTED = declare("rejected rows", reason=TEXT, origin=TEXT)  # and the rest of ROWS
_TALLY = declare_tally("identify tally", "total", "kept", "as_floats", "nans", "names")
_SIZES = declare("column sizes", place=TEXT, size=COUNT)
_NOT_NUMBERS = ("NaN", "nan")  # as Spark and Python write a float that is missing


@dataclass(frozen=True)
class Identified:
    records: Records  # not yet in their shards
    size: int  # of the records, in bytes
    text_bytes: dict[str, int]  # of each of the input's columns as text
    rejected_count: int
    frame: DataFrame  # every row, with its `origin` and any `reason` to reject it

    rejected_rows: Shards  # _REJECTED

    def rejected(self) -> DataFrame:
        columns = self.records.columns
        stored = schemas.text_columns(("origin", "reason", "source", "id"))
        for at, field in enumerate(columns):
            stored.add(f"c{at}", field.dataType)
        return as_rejected(self.rejected_rows.to_frame(_REJECTED, stored), columns)


def as_rejected(rows: DataFrame, columns: T.StructType) -> DataFrame:
    """The rows of `rejected`, from records with their `origin` and `reason`."""
    values = F.struct(*(value_of(columns, name).alias(name) for name in columns.names))
    raw = F.to_json(values, {"ignoreNullFields": "false", "timeZone": "UTC"})
    return rows.select(
        raw.alias("raw"), F.col("origin").alias("location"), "reason", "source", F.col("id").alias("record_id")
    )


def identify(
    work: WorkArea, rows: DataFrame, origin: str | None, config: Config, salt: int, hashed_before: Sequence[str]
) -> Identified:
    """Give each row its id and hash, in one pass.

    `origin` names a column that says where each row was read. `hashed_before` is an earlier run's `hashed_columns`.
    """
    given = T.StructType([field for field in rows.schema if field.name != origin])
    require_carriable(given)
    columns = cast(T.StructType, carried(given))
    frame = rows.toDF(*("origin" if name == origin else f"c{columns.names.index(name)}" for name in rows.columns))
    recast = {f"c{at}": field.dataType for at, field in enumerate(columns) if field != given[at]}
    frame = frame.withColumns({name: F.col(name).cast(kind) for name, kind in recast.items()}) if recast else frame
    hashed = hashing_order(columns.names, hashed_before)
    row_hash = _row_hash(columns, hashed)
    frame = frame if origin else frame.withColumn("origin", F.lit("the DataFrame"))
    with_ids = _with_ids(frame, columns, row_hash, config)
    for rejects_nan in (True, False):
        frame = with_ids.withColumn("reason", _reason(with_ids, columns, row_hash, config, rejects_nan=rejects_nan))
        shards = Shards.scan(work, _as_scanned(frame, columns, salt), _identify, 1).keep()
        found = shards.collect(_TALLY, _SIZES)
        total, kept, as_floats, nans, names = found.totals(_TALLY).values()
        if not (rejects_nan and nans and names):  # among ids that are no numbers, `nan` is a name like any other
            break
        shards.release()
    sizes = Counter[str]()
    for row in found[_SIZES].to_pylist():
        sizes[row["place"]] += row["size"]
    if total and not kept:
        raise InputError(f"The id column {config.id!r} is empty in every row. Name another with --id.")
    records = Records(shards.only(ROWS), columns, kept, salt, hashed, has_float_keys=as_floats > 0)
    text_bytes = {name: sizes[place] for name, place in text_names(columns).items()}
    return Identified(records, sizes.total(), text_bytes, total - kept, frame, shards)


def refuse_repeated_ids(identified: Identified, config: Config) -> None:
    """Raise InputError if two records that were kept have one source and id."""
    frame = identified.frame.where(F.col("reason").isNull())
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


def row_columns(columns: T.StructType, salt: int) -> list[Column]:
    """Those of ROWS, from a frame that has `source`, `id` and the input's columns by position."""
    texts = [text_of(columns, name).alias(place) for name, place in text_names(columns).items() if place[0] == "t"]
    values = [value_of(columns, name) for name in columns.names]
    return [record_hash_of(salt).alias("record_hash"), F.col("source"), F.col("id"), *values, *texts]


def _as_scanned(frame: DataFrame, columns: T.StructType, salt: int) -> DataFrame:
    if_rejected = F.when(F.col("reason").isNotNull(), F.col("origin")).alias("origin")
    return frame.select(*row_columns(columns, salt), "reason", if_rejected)


def _identify(inbox: Inbox) -> Iterator[Parcel]:
    kept = rows = inbox[SCANNED]
    if rows["reason"].null_count < len(rows):
        kept = rows.filter(rows["reason"].is_null())
        yield Parcel(_REJECTED, rows.filter(rows["reason"].is_valid()))
    yield Parcel(ROWS, kept := kept.drop_columns(["reason", "origin"]))
    as_floats = sum(int(matches(kept[name], AS_FLOAT).sum()) for name in ("source", "id"))
    nans = int(matches(rows["id"], f"^(?:{'|'.join(_NOT_NUMBERS)})$").sum())
    names = int(matches(kept["id"], r"[^-+.\dE]").sum())
    yield tally(_TALLY, total=len(rows), kept=len(kept), as_floats=as_floats, nans=nans, names=names)
    yield Parcel(_SIZES, pa.table({"place": kept.column_names, "size": [column.nbytes for column in kept.columns]}))


def _with_ids(frame: DataFrame, columns: T.StructType, row_hash: Column, config: Config) -> DataFrame:
    source = text_of(columns, config.source) if config.source else F.lit(None).cast("string")
    if config.id:
        text = text_of(columns, config.id)
        text = plain_number_of(text) if has_float_ids(columns, config.id) else text
        return frame.withColumns({"source": source, "id": text})
    frame = frame.withColumns({"source": source, "id": row_hash})
    occurrence = F.row_number().over(Window.partitionBy("id").orderBy("origin"))
    return frame.withColumn("id", F.concat_ws("-", "id", occurrence.cast("string")))


def _row_hash(columns: T.StructType, order: Sequence[str]) -> Column:
    cells = (F.coalesce(text_of(columns, name), F.lit("")) for name in order)
    return F.substring(F.sha2(F.to_json(F.array(*cells)), 256), 1, 24)


def _reason(frame: DataFrame, columns: T.StructType, row_hash: Column, config: Config, *, rejects_nan: bool) -> Column:
    reason = F.when(F.col("id").isNull() | (F.trim("id") == ""), F.lit(f"no id: {config.id} is empty"))
    if rejects_nan:
        reason = reason.when(F.col("id").isin(*_NOT_NUMBERS), F.lit(f"no id: {config.id} is NaN"))
    if config.newest_copy:
        name = config.newest_copy
        age = age_of(columns, name, is_day_first(frame, columns, name, config.input.day_first))
        newest_first = Window.partitionBy("source", "id").orderBy(*(key.desc_nulls_last() for key in age), row_hash)
        reason = reason.when(
            F.row_number().over(newest_first) > 1,
            F.lit(f"superseded: a copy with this id is newer by {config.newest_copy}"),
        )
    return reason


def age_of(columns: T.StructType, name: str, day_first: bool) -> list[Column]:
    """Sort keys for a column of times or version numbers."""
    if isinstance(columns[name].dataType, T.TimestampType):
        return [value_of(columns, name)]

    def microseconds(texts: pd.Series) -> pd.Series:
        times = parse_dates(pa.array(texts, pa.string()), day_first)
        return pd.Series(times.view("int64"), dtype="Int64").mask(pd.isna(times))

    text = text_of(columns, name)
    as_number = F.expr(f"try_cast(cast(c{columns.names.index(name)} AS string) AS decimal(38, 9))")
    # try_cast alone throws and catches an exception for each value that is no number.
    number = F.when(text.rlike(r"^\s*[-+]?[\d.]+(?:[eE][-+]?\d+)?\s*$"), as_number)
    return [number, F.pandas_udf(microseconds, T.LongType())(text)]  # type: ignore[call-overload]


def is_day_first(frame: DataFrame, columns: T.StructType, name: str, given: bool | None) -> bool:
    """A wrong guess would keep the wrong copy, so an order that the column leaves open is asked for."""
    if given is not None:
        return given
    day = F.regexp_extract(text_of(columns, name), r"^\s*\d\d?[-/. ]\d\d?[-/. ]\d{2,4}", 0)
    days = frame.select(day.alias("day")).where(F.col("day") != "").distinct().collect()
    if (day_first := detect_day_first(pa.array([row.day for row in days], pa.string()))) is None:
        raise InputError(
            f"The dates in {name!r} could have the day or the month first. Set input.day_first in the config."
        )
    return day_first
