"""Which of a table's columns the pages show, and in what order."""

from collections.abc import Sequence

from dedupe_spark.config.models import Config
from dedupe_spark.display import compared_columns, vector_columns

_MOST_COLUMNS = 500


def columns_of_values(config: Config, names: Sequence[str]) -> list[str]:
    """The compared columns, and then the others but for the id and the source."""
    compared = [name for name in compared_columns(config) if name in names]
    return [*compared, *(name for name in names if name not in (*compared, config.id, config.source))]


def shown_columns(config: Config, names: Sequence[str]) -> list[str]:
    vectors = vector_columns(config)
    return [name for name in columns_of_values(config, names) if name not in vectors][:_MOST_COLUMNS]


def differing_first(rows: Sequence[Sequence[str | None]]) -> list[int]:
    """The places of the filled columns: those with rival values, those that some rows lack, and then the rest."""
    values = [{value or "" for value in column} for column in zip(*rows, strict=True)]
    filled = (at for at, some in enumerate(values) if any(some))
    return sorted(filled, key=lambda at: (len(values[at] - {""}) == 1, len(values[at]) == 1))
