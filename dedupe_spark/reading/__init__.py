"""Read files and tables into one DataFrame, setting aside the rows that cannot be read."""

from dedupe_spark.reading.inputs import Input, open_input
from dedupe_spark.reading.loaded import ORIGIN, Loaded

__all__ = ["ORIGIN", "Input", "Loaded", "open_input"]
