"""The input's rows with their identity, as the stages pass them on.

They have `number`, `id` and `source`, and the input's columns as `c0`, `c1` and so on, so no name that a user chose
can clash with ours or need quoting. `number` is a hash of the source and id, which is the same whatever the order or
partitioning of the rows.
"""

from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark import schemas
from dedupe_spark.spark.shards import Blocks, BlockTable


@dataclass(frozen=True)
class Records:
    blocks: Blocks  # "rows", in which a column that is not text also stands as text: `t3` beside `c3`
    columns: T.StructType  # the input's own names and types
    count: int
    salt: int = 0  # of the hash; raised only if two numbers collide

    @property
    def table(self) -> BlockTable:
        return BlockTable(self.blocks, "rows", stored_schema(self.columns))


def stored_schema(columns: T.StructType) -> T.StructType:
    positional = {f"c{at}": field.dataType for at, field in enumerate(columns)}
    return schemas.schema(number=T.LongType(), source=T.StringType(), id=T.StringType(), **positional)


def text_names(columns: T.StructType) -> dict[str, str]:
    """Where the "rows" have each of the input's columns as text."""
    return {field.name: f"{'c' if field.dataType == T.StringType() else 't'}{at}" for at, field in enumerate(columns)}


def value_of(columns: T.StructType, name: str) -> Column:
    return F.col(f"c{columns.names.index(name)}")


def text_of(columns: T.StructType, name: str) -> Column:
    value, kind = value_of(columns, name), columns[name].dataType
    if isinstance(kind, T.BinaryType):
        return F.hex(value)
    return F.to_json(value) if isinstance(kind, T.StructType | T.ArrayType | T.MapType) else value.cast("string")
