"""A record on one line, for examples in a terminal."""

import pyarrow as pa

from dedupe_spark.config.models import Config
from dedupe_spark.matching.decisions import RecordKey
from dedupe_spark.matching.features import token_fields, value_name

_MOST_CHARACTERS = 90


def glimpse(records: pa.Table, row: int, config: Config) -> str:
    """From a feature table."""
    key = RecordKey(records["source"][row].as_py(), records["id"][row].as_py())
    return f"{key}: {values_of(records, row, config)}"


def values_of(records: pa.Table, row: int, config: Config) -> str:
    """The normalised values, the main title first."""
    values = (records[value_name(name)][row].as_py() for name in token_fields(config) or config.compared)
    text = " | ".join(filter(None, values))
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"
