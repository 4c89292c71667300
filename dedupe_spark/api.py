"""Deduplicate a DataFrame from Python."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from dedupe_spark.config.loader import ConfigSource, load_config
from dedupe_spark.errors import InputError
from dedupe_spark.inference.notes import render
from dedupe_spark.io.decisions_file import DecisionSource, read_decisions
from dedupe_spark.io.publishing import Output
from dedupe_spark.io.session import use_this_python
from dedupe_spark.io.state import State, load_state
from dedupe_spark.io.storage import Storage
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
    relations: DataFrame
    changes: DataFrame
    redirects: DataFrame
    decisions: DataFrame
    rejected: DataFrame
    report: dict[str, Any]
    config: str
    _state: State = field(repr=False)


def deduplicate(
    dataframe: DataFrame,
    config: ConfigSource = None,
    *,
    decisions: DecisionSource | None = None,
    previous: Result | str | os.PathLike[str] | None = None,
) -> Result:
    """Find and merge the duplicates. `config` is a mapping or the path of a YAML file; what it leaves out is inferred.

    `decisions` is a CSV file, a Spark or pandas DataFrame, or a list of dicts. `previous` is an earlier result or the
    command's output folder, whose cluster ids and decisions carry on.

    Raises `ConfigError` or `InputError` for what the caller can mend.
    """
    if not isinstance(dataframe, DataFrame):
        raise TypeError(
            f"deduplicate takes a Spark DataFrame, not {type(dataframe).__name__}; use spark.createDataFrame"
        )
    spark, progress = dataframe.sparkSession, Progress()
    use_this_python(spark)
    settings, given, state = load_config(config), read_decisions(decisions, Storage(spark)), _state_of(previous, spark)
    prepared = prepare(dataframe, settings, checkpoint, progress)
    # What is read more than once, or would tie each result to all before it. The rest is computed if it is used.
    lasting = ("merged", "changes", "redirects", "clusters") if state else ("merged",)

    def store(frames: Mapping[str, DataFrame | pa.Table]) -> dict[str, DataFrame]:
        lazy = {
            name: rows if isinstance(rows, DataFrame) else spark.createDataFrame(rows) for name, rows in frames.items()
        }
        return {name: checkpoint(frame) if name in lasting else frame for name, frame in lazy.items()}

    result = deduplicate_records(prepared, Options(), store, progress, given, state)
    resolved = render(prepared.config, prepared.notes)
    return Result(**result.tables, report=result.report, config=resolved, _state=result.state)


def _state_of(previous: Result | str | os.PathLike[str] | None, spark: SparkSession) -> State | None:
    if previous is None or isinstance(previous, Result):
        return previous._state if previous else None
    if not isinstance(previous, str | os.PathLike):
        raise TypeError(f"previous is a Result or an output folder, not {type(previous).__name__}")
    output = Output(Storage(spark), os.fspath(previous))
    if (run_id := output.latest()) is None:
        raise InputError(f"previous: no run is published in {output.path}. Give the folder that holds LATEST.")
    return load_state(output.run(run_id))
