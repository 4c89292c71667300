"""Column expressions that reading, the stages and writing share."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.spark.float_text import WITH_EXPONENT, WITH_ZERO_FRACTION
from dedupe_spark.spark.sail import to_json

_MOST_DIGITS = 40


def column_named(name: str) -> Column:
    """The column of this very name, even if it holds a dot or a backtick."""
    return F.col(quoted(name))


def as_flat(field: T.StructField) -> Column:
    """The column itself, or its JSON if it is nested."""
    column = column_named(field.name)
    if isinstance(field.dataType, T.StructType | T.ArrayType | T.MapType):
        return to_json(column)
    return column.cast("string") if isinstance(field.dataType, T.NullType) else column


def local_time_of(microseconds: Column) -> Column:
    """The time without a zone that is this long after 1970 began, whatever the session's time zone."""
    return F.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'") + microseconds * F.expr("INTERVAL '0.000001' SECOND")


def quoted(name: str, mark: str = "`") -> str:
    return mark + name.replace(mark, mark * 2) + mark


def ddl_of(field: T.StructField) -> str:
    """A column's name and type, as SQL declares them."""

    def spelled(kind: T.DataType) -> str:
        if isinstance(kind, T.StructType):
            return f"struct<{', '.join(map(ddl_of, kind))}>"
        if isinstance(kind, T.MapType):
            return f"map<{spelled(kind.keyType)}, {spelled(kind.valueType)}>"
        return f"array<{spelled(kind.elementType)}>" if isinstance(kind, T.ArrayType) else kind.simpleString()

    return f"{quoted(field.name)} {spelled(field.dataType)}"


def collect_with_zones(frame: DataFrame) -> list[dict[str, Any]]:
    """A small frame's rows, with times as ISO text. Collected as they are, times would lose their zone."""
    times = [field.name for field in frame.schema if isinstance(field.dataType, T.TimestampType)]
    texts = {name: F.date_format(column_named(name), "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX") for name in times}
    return [row.asDict() for row in frame.withColumns(texts).collect()]


def value_of(columns: T.StructType, name: str) -> Column:
    """An input column, in a frame that has them by position as `c0`, `c1` and so on."""
    return F.col(f"c{columns.names.index(name)}")


def text_of(columns: T.StructType, name: str) -> Column:
    """An input column as text: bytes in hex, nested values as JSON, and times in UTC, whatever the session's zone."""
    value, kind = value_of(columns, name), columns[name].dataType
    if isinstance(kind, T.BinaryType):
        return F.hex(value)
    if isinstance(kind, T.StructType | T.ArrayType | T.MapType):
        return F.to_json(value, {"timeZone": "UTC"})
    return (local_time_of(F.unix_micros(value)) if isinstance(kind, T.TimestampType) else value).cast("string")


def without_exponent(text: Column) -> Column:
    """A large float's text in plain digits. Other text stays."""
    # By its characters, since Sail casts no such text to a decimal.
    padded = F.rpad(F.regexp_replace(text, r"^-|\.|E.*", ""), _MOST_DIGITS, "0")
    point = F.concat(F.lit("0"), F.regexp_extract(text, r"E([0-9]{1,2})$", 1)).cast("int") + 1
    whole = F.regexp_replace(F.left(padded, point), r"^0+(\d)", "$1")
    digits = F.concat(F.regexp_extract(text, "^-?", 0), whole, F.lit("."), F.right(padded, _MOST_DIGITS - point))
    digits = F.regexp_replace(digits, r"\.0+$|(\.\d*[1-9])0+$", "$1")
    return F.when(text.rlike(WITH_EXPONENT), digits).otherwise(text)


def plain_number_of(text: Column) -> Column:
    """A float's text with no exponent and no `.0`. Other text stays."""
    return F.regexp_replace(without_exponent(text), WITH_ZERO_FRACTION, "$1")


def record_hash_of(salt: int, source: str = "source", id: str = "id") -> Column:
    """A hash of `source` and `id`. It is not negative, so that signed and unsigned arithmetic agree on it."""
    return F.shiftrightunsigned(F.xxhash64(F.lit(salt), F.coalesce(source, F.lit("")), F.col(source).isNull(), id), 1)


def chosen(place: str, options: Iterable[Any]) -> Column:
    """The column or constant whose position is in the column `place`. Connect 3.5 takes no column in brackets."""
    return F.get(F.array(*map(F.lit, options)), F.col(place).cast("int"))


def any_of(conditions: Iterable[Column]) -> Column:
    return reduce(lambda one, other: one | other, conditions, F.lit(False))


def cluster_number(cluster_id: str = "cluster_id") -> Column:
    """A published cluster id as the number that the stages use."""
    return F.conv(F.substring(cluster_id, 2, 16), 16, 10).cast("long")


def cluster_id_of(number: str) -> Column:
    return F.concat(F.lit("c"), F.lpad(F.lower(F.hex(number)), 16, "0"))


def ends_of_pairs(pairs: DataFrame, *others: str) -> DataFrame:
    """A row with the `record_hash` of each end."""
    return pairs.select(F.explode(F.array("left", "right")).alias("record_hash"), *others)


def from_both_ends(pairs: DataFrame, *others: str, of_partner: Sequence[str] = ()) -> DataFrame:
    """A row with each end as the `record` and the other as its `partner`. `of_partner` are as `beside_ends` gives."""
    sides = (
        F.struct(
            F.col(own).alias("record"),
            F.col(other).alias("partner"),
            *others,
            *(F.col(f"{other}_{name}").alias(name) for name in of_partner),
        )
        for own, other in (("left", "right"), ("right", "left"))
    )
    return pairs.select(F.inline(F.array(*sides)))


def beside_ends(pairs: DataFrame, records: DataFrame, how: str = "inner") -> DataFrame:
    """The pairs with these records' columns for both ends, as `left_NAME` and `right_NAME`."""
    for side in ("left", "right"):
        ends = records.toDF(*(side if name == "record_hash" else f"{side}_{name}" for name in records.columns))
        pairs = pairs.join(ends, side, how)
    return pairs


def with_clusters(pairs: DataFrame, membership: DataFrame) -> DataFrame:
    """The pairs with the `lower` and the `higher` of their ends' clusters."""
    ends = [F.coalesce(f"{side}_cluster", side) for side in ("left", "right")]
    return beside_ends(pairs, membership, "left").select(
        *pairs.columns, F.least(*ends).alias("lower"), F.greatest(*ends).alias("higher")
    )


def with_hashed_ends(pairs: DataFrame, salt: int) -> DataFrame:
    """Pairs that name their ends by source and id, with `left` and `right`."""
    return pairs.withColumns({side: record_hash_of(salt, f"{side}_source", f"{side}_id") for side in ("left", "right")})


def stacked(frames: Iterable[DataFrame]) -> DataFrame:
    """Their union. Before Spark 4.0, `DataFrame.union` is not the method of a Connect DataFrame."""
    return reduce(lambda one, other: one.union(other), frames)
