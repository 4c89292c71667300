"""The input's rows with their identity, as the stages pass them on."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.kernels.dates import parse_dates

Materialise = Callable[[DataFrame, str], DataFrame]


@dataclass(frozen=True)
class Records:
    """`frame` has `number`, `id` and `source`, and the input's columns as `c0`, `c1` and so on.

    So no name that a user chose can clash with ours or need quoting. `number` is a hash of the source and id,
    which is the same whatever the order or partitioning of the rows.
    """

    frame: DataFrame
    columns: T.StructType  # the input's own names and types
    count: int
    salt: int = 0  # of the hash; raised only if two numbers collide

    def value(self, name: str) -> Column:
        return F.col(f"c{self.columns.names.index(name)}")

    def text(self, name: str) -> Column:
        value, kind = self.value(name), self.columns[name].dataType
        if isinstance(kind, T.BinaryType):
            return F.hex(value)
        return F.to_json(value) if isinstance(kind, T.StructType | T.ArrayType | T.MapType) else value.cast("string")

    def time(self, name: str, *, day_first: bool | None) -> Column:
        """The column as a timestamp; null where it is none."""
        if isinstance(self.columns[name].dataType, T.TimestampType):
            return self.value(name)

        def microseconds(texts: pd.Series) -> pd.Series:
            times = parse_dates(pa.array(texts, pa.string()), day_first is not False)
            return pd.Series(times.view("int64"), dtype="Int64").mask(pd.isna(times))

        return F.timestamp_micros(F.pandas_udf(microseconds, T.LongType())(self.text(name)))  # type: ignore[call-overload]

    def orderable(self, name: str, *, day_first: bool | None) -> list[Column]:
        """Sort keys for a column of times or version numbers."""
        text = self.text(name)
        # try_cast alone throws and catches an exception for each value that is no number.
        number = F.when(text.rlike(r"^\s*[-+]?[\d.]+(?:[eE][-+]?\d+)?\s*$"), text.try_cast("decimal(38, 9)"))
        return [number, self.time(name, day_first=day_first)]
