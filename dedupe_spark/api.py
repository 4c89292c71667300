"""Deduplicate a DataFrame from Python."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame

from dedupe_spark.config.loader import ConfigSource, load_config
from dedupe_spark.inference.notes import render
from dedupe_spark.io.workspace import checkpoint
from dedupe_spark.pipeline import Options, deduplicate_records
from dedupe_spark.preparation import prepare
from dedupe_spark.progress import Progress


@dataclass(frozen=True)
class Result:
    """The tables that the command publishes, with its report and the config as resolved, in YAML."""

    merged: DataFrame
    members: DataFrame
    clusters: DataFrame
    provenance: DataFrame
    pairs: DataFrame
    review: DataFrame
    rejected: DataFrame
    report: dict[str, Any]
    config: str


def deduplicate(dataframe: DataFrame, config: ConfigSource = None) -> Result:
    """Find and merge the duplicates. `config` is a mapping or the path of a YAML file; what it leaves out is inferred.

    Raises `ConfigError` or `InputError` for what the caller can mend.
    """
    if not isinstance(dataframe, DataFrame):
        raise TypeError(
            f"deduplicate takes a Spark DataFrame, not {type(dataframe).__name__}; use spark.createDataFrame"
        )
    progress = Progress()
    prepared = prepare(dataframe, load_config(config), checkpoint, progress)

    def store(frames: dict[str, DataFrame]) -> dict[str, DataFrame]:
        """Only `merged` is read more than once; the others are computed if the caller uses them."""
        return {name: checkpoint(frame) if name == "merged" else frame for name, frame in frames.items()}

    tables, report = deduplicate_records(prepared, Options(), store, progress)
    return Result(**tables, report=report, config=render(prepared.config, prepared.notes))
