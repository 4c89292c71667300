"""Read files and tables into one DataFrame, setting aside the rows that cannot be read."""

from dedupe_spark.io.reading.inputs import Input, open_input
from dedupe_spark.io.reading.loaded import ORIGIN, Loaded

__all__ = ["ORIGIN", "Input", "Loaded", "open_input"]
