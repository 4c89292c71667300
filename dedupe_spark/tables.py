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
