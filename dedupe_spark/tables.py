"""The name and columns of every published table."""

from collections.abc import Sequence

from pyspark.sql import types as T

TABLES = ("merged", "members", "clusters", "provenance", "pairs", "review", "rejected")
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
