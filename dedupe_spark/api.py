"""Deduplicate a DataFrame, update the result, and link a feed to a master list, from Python."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from dedupe_spark.config.loader import ConfigSource, load_config
from dedupe_spark.decisions.file import DecisionSource, read_decisions
from dedupe_spark.errors import ConfigError, InputError
from dedupe_spark.explain import Explanation, Sources, explain
from dedupe_spark.explain.readers import RunReader, SessionReader
from dedupe_spark.linking.pipeline import link_feed
from dedupe_spark.pipeline.changes import Changes
from dedupe_spark.pipeline.conforming import DeletedWhen
from dedupe_spark.pipeline.matching import Options
from dedupe_spark.pipeline.pipeline import Context, deduplicate_records
from dedupe_spark.pipeline.preparation import prepare, with_model
from dedupe_spark.pipeline.updating import update_run
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.finished import FinishedRun, load_run
from dedupe_spark.publishing.output import Output
from dedupe_spark.publishing.state import State, load_state
from dedupe_spark.publishing.stored_run import StoredRun, run_folder
from dedupe_spark.reading.names import rename
from dedupe_spark.schemas import TABLES
from dedupe_spark.scoring.model.file import ModelSource, read_model
from dedupe_spark.spark import jvm
from dedupe_spark.spark.columns import collect_with_zones
from dedupe_spark.spark.environment import check_environment
from dedupe_spark.spark.frames import kept_frame, small_frame
from dedupe_spark.spark.session import start_session
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.files import Storage, packages_for
from dedupe_spark.storage.stored import Revised, Rows, Stored, frame_of
from dedupe_spark.storage.workspace import work_area_in

_Path: TypeAlias = str | os.PathLike[str]
_Decisions: TypeAlias = DecisionSource | DataFrame | None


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
    _run: FinishedRun = field(repr=False)
    _work: WorkArea = field(repr=False)
    _reader: Callable[[], RunReader] = field(repr=False)

    def explain(self, id: object, other: object = None, *, source: Sources = None) -> Explanation:
        """Why a record is in its cluster, or why two are together or apart. Print the answer, or read its attributes.

        `source` picks between equal ids: one for both, or a list with one for each.
        """
        with jvm.workers_on_this_python(self._work.spark):
            return explain(self._reader(), [id] if other is None else [id, other], source)

    def update(
        self,
        changes: DataFrame | None = None,
        *,
        deleted: DataFrame | Iterable[object] | None = None,
        deleted_when: tuple[str, object] | None = None,
        decisions: _Decisions = None,
    ) -> "Result":
        """A new result, with these records inserted or edited and those deleted. Only what they touch is matched again.

        `deleted` is a DataFrame, ids, or pairs of a source and an id. `deleted_when` is a column of the changes, and
        the value that marks a row as deleted. This result stays as it is, and nothing is published.
        """
        if changes is not None:
            _require_frame("update", changes)
        marker = deleted_when and DeletedWhen(deleted_when[0], str(deleted_when[1]))
        with _calling(self._work, decisions) as context:
            given = Changes(changes, _deleted_frame(self._work, deleted), marker)
            return _result(update_run(self._run, given, context).run, self._work)


@dataclass(frozen=True)
class Links:
    """The tables that `dedupe-spark link` publishes, with its report and the config as resolved, in YAML."""

    links: DataFrame
    review: DataFrame
    decisions: DataFrame
    rejected: DataFrame
    report: dict[str, Any]
    config: str


def deduplicate(
    dataframe: DataFrame,
    config: ConfigSource = None,
    *,
    decisions: _Decisions = None,
    model: ModelSource = None,
    previous: Result | _Path | None = None,
    work_folder: _Path | None = None,
) -> Result:
    """Find and merge the duplicates. `config` is a mapping or the path of a YAML file; what it leaves out is inferred.

    `decisions` is a CSV file, a Spark or pandas DataFrame, or a list of dicts. `model` is the file that `tune`
    wrote, or its contents. `previous` is an earlier result or the command's output folder, whose cluster ids and
    decisions carry on.

    `work_folder` is a place that every executor sees. With it the call needs no `persist` or `checkpoint`, and
    survives a lost executor. The result reads from there, so delete it only when you are done with the result.

    Raises `ConfigError` or `InputError` for what the caller can mend.
    """
    _require_frame("deduplicate", dataframe)
    spark, tuned = dataframe.sparkSession, read_model(model)
    settings, state, work = load_config(config), _state_of(previous, spark), _work_area(spark, work_folder)
    with _calling(work, decisions) as context:
        prepared = with_model(prepare(work, dataframe, settings, context.progress, tuned, state), tuned)
        context = replace(context, options=Options(model=tuned.model)) if tuned else context
        return _result(deduplicate_records(prepared, context, state).run, work)


def open_run(output: _Path, *, work_folder: _Path | None = None) -> Result:
    """The run that a command has published in this folder, in the active session or else a new local one."""
    spark = start_session(packages=packages_for(os.fspath(output)))
    folder = run_folder(os.fspath(output), Storage(spark))
    return _result(load_run(folder), _work_area(spark, work_folder), partial(StoredRun, folder))


def link(
    feed: DataFrame,
    master: DataFrame | Result | _Path,
    config: ConfigSource = None,
    *,
    top: int = 1,
    decisions: _Decisions = None,
    work_folder: _Path | None = None,
) -> Links:
    """Find each feed record's best match in the master, or its `top` best. Neither side is deduplicated.

    The master is a DataFrame, a result, or the output folder of a run. Columns are paired by their values and names,
    unless the config's `input.columns` pairs them. The other arguments are as for `deduplicate`.
    """
    _require_frame("link", feed)
    if not isinstance(top, int) or top < 1:
        raise ConfigError(f"top must be a whole number from 1, not {top!r}")
    spark, settings = feed.sparkSession, load_config(config)
    known: DataFrame | FinishedRun
    if isinstance(master, str | os.PathLike):
        known = load_run(run_folder(os.fspath(master), Storage(spark)))
    elif isinstance(master, Result):
        known = master._run
    else:
        _require_frame("link", master)
        known = master
    with _calling(_work_area(spark, work_folder), decisions) as context:
        result = link_feed(feed.toDF(*rename(feed.columns, settings.input.columns)), known, settings, top, context)
        frames = {name: table.frame for name, table in result.tables.items()}
    return Links(**frames, report=result.report, config=result.config_text)


@contextmanager
def _calling(work: WorkArea, decisions: _Decisions) -> Iterator[Context]:
    """Tables stay in the session."""
    spark, progress = work.spark, Progress()
    progress.naming = partial(jvm.jobs_named, spark)
    given = read_decisions(collect_with_zones(decisions) if jvm.is_dataframe(decisions) else decisions, Storage(spark))

    def store(tables: Mapping[str, Rows]) -> dict[str, Stored]:
        return {name: Stored(partial(_as_frame, work, name, rows)) for name, rows in tables.items()}

    with jvm.workers_on_this_python(spark):
        check_environment(spark)
        yield Context(work, store, progress, Options(), given)


def _result(run: FinishedRun, work: WorkArea, reader: Callable[[], RunReader] | None = None) -> Result:
    frames = {name: run.tables[name].frame for name in TABLES}
    reader = reader or partial(SessionReader.of, run, work)
    return Result(**frames, report=run.report, config=run.config_text, _run=run, _work=work, _reader=reader)


def _as_frame(work: WorkArea, name: str, rows: Rows) -> DataFrame:
    if isinstance(rows, pa.Table):
        return small_frame(work, rows)
    # Or each result would need all before it.
    return kept_frame(work, frame_of(rows)) if isinstance(rows, Revised) or name == "redirects" else frame_of(rows)


def _work_area(spark: SparkSession, folder: _Path | None) -> WorkArea:
    return work_area_in(Storage(spark), None if folder is None else os.fspath(folder))


def _require_frame(call: str, given: object) -> None:
    if not jvm.is_dataframe(given):
        raise TypeError(f"{call} takes a Spark DataFrame, not {type(given).__name__}; use spark.createDataFrame")


def _deleted_frame(work: WorkArea, deleted: DataFrame | Iterable[object] | None) -> DataFrame | None:
    if deleted is None or jvm.is_dataframe(deleted):
        return deleted
    if isinstance(deleted, str | bytes | Mapping) or hasattr(deleted, "columns"):
        raise TypeError(f"deleted is a Spark DataFrame or a list of ids, not {type(deleted).__name__}")
    keys = [each if isinstance(each, tuple | list) else (each,) for each in deleted]
    if not keys:
        return None
    if {len(key) for key in keys} not in ({1}, {2}):
        raise TypeError("deleted must hold only ids, or only pairs of a source and an id")
    columns = ([None if part is None else str(part) for part in column] for column in zip(*keys, strict=True))
    names = ["source", "id"][-len(keys[0]) :]
    return small_frame(work, pa.table([pa.array(column, pa.string()) for column in columns], names))


def _state_of(previous: Result | _Path | None, spark: SparkSession) -> State | None:
    if previous is None or isinstance(previous, Result):
        return previous._run.state if previous else None
    if not isinstance(previous, str | os.PathLike):
        raise TypeError(f"previous is a Result or an output folder, not {type(previous).__name__}")
    output = Output(Storage(spark), os.fspath(previous))
    if (run_id := output.latest()) is None:
        raise InputError(f"previous: no run is published in {output.path}. Give the folder that holds LATEST.")
    return load_state(output.run(run_id))
