"""The name and columns of every published table."""

from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

TABLES = (
    "merged", "members", "clusters", "provenance", "pairs", "review",
    "relations", "changes", "redirects", "decisions", "rejected",
)  # fmt: skip
MERGED_COLUMNS = ("cluster_id", "source_ids", "cluster_size", "field_source", "first_seen", "last_seen")
_CLASH_PREFIX = "input_"
SIGNALS = T.MapType(T.StringType(), T.DoubleType())


def schema(**columns: T.DataType) -> T.StructType:
    return T.StructType([T.StructField(name, kind) for name, kind in columns.items()])


PAIRS = schema(
    left_source=T.StringType(),
    left_id=T.StringType(),
    right_source=T.StringType(),
    right_id=T.StringType(),
    rung=T.StringType(),
    score=T.DoubleType(),
    signals=SIGNALS,
    verdict=T.StringType(),
    reason=T.StringType(),
    decided_by=T.StringType(),
)
_RECORD = schema(source=T.StringType(), id=T.StringType())
MEMBERS = schema(
    source=T.StringType(), record_id=T.StringType(), cluster_id=T.StringType(), is_preferred=T.BooleanType()
)
PROVENANCE = schema(**dict.fromkeys(("cluster_id", "field", "source", "record_id", "rule"), T.StringType()))
CLUSTERS = schema(
    cluster_id=T.StringType(),
    preferred_source=T.StringType(),
    preferred_id=T.StringType(),
    cluster_size=T.IntegerType(),
    weakest_score=T.DoubleType(),
    signals=SIGNALS,
    decided_by=T.StringType(),
    decided_at=T.TimestampType(),
)
REJECTED = schema(**dict.fromkeys(("raw", "location", "reason", "source", "record_id"), T.StringType()))
RELATIONS = schema(left_cluster_id=T.StringType(), right_cluster_id=T.StringType(), relation=T.StringType())
CHANGES = schema(
    change=T.StringType(),
    cluster_id=T.StringType(),
    previous_cluster_id=T.StringType(),
    preferred_source=T.StringType(),
    preferred_id=T.StringType(),
    previous_preferred_source=T.StringType(),
    previous_preferred_id=T.StringType(),
)
REDIRECTS = schema(previous_cluster_id=T.StringType(), cluster_id=T.StringType())
DECISIONS = schema(
    left_source=T.StringType(),
    left_id=T.StringType(),
    right_source=T.StringType(),
    right_id=T.StringType(),
    verdict=T.StringType(),
    decided_by=T.StringType(),
    decided_at=T.TimestampType(),
    signals=SIGNALS,
    is_current=T.BooleanType(),
)


def merged(columns: T.StructType, *, has_times: bool) -> T.StructType:
    own = {name: field.dataType for name, field in zip(merged_names(columns.names), columns, strict=True)}
    return schema(
        cluster_id=T.StringType(),
        **own,
        source_ids=T.ArrayType(_RECORD),
        cluster_size=T.IntegerType(),
        field_source=T.MapType(T.StringType(), _RECORD),
        **dict.fromkeys(("first_seen", "last_seen") if has_times else (), T.TimestampType()),
    )


def review(columns: T.StructType) -> T.StructType:
    record = schema(**{field.name: field.dataType for field in columns})
    return T.StructType([*PAIRS, *schema(left_record=record, right_record=record)])


def empty(columns: T.StructType) -> pa.Table:
    return to_arrow_schema(columns).empty_table()


def merged_names(columns: Sequence[str]) -> list[str]:
    """Each input column's name in `merged`. One that clashes with ours gets a prefix."""
    taken = {name.lower() for name in (*columns, *MERGED_COLUMNS)}
    names = []
    for name in columns:
        if name.lower() in MERGED_COLUMNS:
            while name.lower() in taken:
                name = _CLASH_PREFIX + name
            taken.add(name.lower())
        names.append(name)
    return names
