"""`run`: deduplicate the input and publish the result."""

import argparse
import contextlib
import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame, SparkSession

from dedupe_spark.cli.commands import notify
from dedupe_spark.cli.opening import config_from, open_checked, read_and_prepare, spark_for
from dedupe_spark.clustering.components_stage import require_graphframes
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.file import read_decisions
from dedupe_spark.decisions.history import Decision
from dedupe_spark.errors import GateError, describe
from dedupe_spark.inference.notes import render
from dedupe_spark.pages import trend_entry, write_pages
from dedupe_spark.pipeline.pipeline import Deduplicated, Options, deduplicate_records
from dedupe_spark.pipeline.preparation import with_model
from dedupe_spark.progress import Progress
from dedupe_spark.publishing import sinks, webhook
from dedupe_spark.publishing.export import export_csv
from dedupe_spark.publishing.gates import failed_gates
from dedupe_spark.publishing.locking import locked
from dedupe_spark.publishing.output import REPORT, WORK, Output, check_output, new_run_id
from dedupe_spark.publishing.state import load_state, read_manifest, save_state
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.reading import Input
from dedupe_spark.scoring.model.file import TunedModel, read_model
from dedupe_spark.scoring.model.score import default_model
from dedupe_spark.spark.session import GRAPHFRAMES_PACKAGE, checkpoints_in
from dedupe_spark.storage.files import Storage, as_local, packages_for
from dedupe_spark.storage.workspace import Folder

_EARLIER_RUNS = 60  # in the report's trend


def run(arguments: argparse.Namespace) -> None:
    run_id = arguments.run_id or new_run_id()
    try:
        report = _run(arguments, run_id)
    except Exception as error:
        webhook.post(notify.failure(run_id, arguments.output, describe(error)))
        raise
    if report is None:
        print(f"Run {run_id} was already published in {arguments.output}; nothing to do.")
    else:
        print(notify.summary(report, arguments.output))
        webhook.post(notify.success(report, arguments.output))


def _run(arguments: argparse.Namespace, run_id: str) -> dict[str, Any] | None:
    """The report, unless the run was published before."""
    started, progress = time.monotonic(), Progress()
    source, config = open_checked(arguments.inputs, config_from(arguments))
    check_output(arguments.output, run_id, source.local_paths)
    sinks.check_outputs(config.outputs)
    tuned = read_model(arguments.model)
    is_remote = arguments.decisions and as_local(arguments.decisions) is None
    decisions = [] if is_remote else read_decisions(arguments.decisions, None)
    with _spark(arguments, source, config, progress) as spark:
        storage = Storage(spark)
        decisions = read_decisions(arguments.decisions, storage) if is_remote else decisions
        output = Output(storage, arguments.output)
        with locked(storage, output.path) as confirm_lock:
            published = output.published_runs()
            output.recover()
            if run_id in published:
                if run_id == published[-1]:
                    output.tidy(config.publish.keep_runs)
                return None
            attempt = _Attempt(spark, arguments, output, [*published, run_id], tuned, progress, started)
            return attempt.run(source, config, decisions, confirm_lock)


@contextlib.contextmanager
def _spark(arguments: argparse.Namespace, source: Input, config: Config, progress: Progress) -> Iterator[SparkSession]:
    paths = (arguments.output, arguments.decisions or "")
    with spark_for(
        arguments,
        source,
        progress,
        graphframes=arguments.components == "graphframes",
        packages=[
            *(each for path in paths for each in packages_for(path)),
            *sinks.packages_for_outputs(config.outputs),
        ],
        settings=sinks.spark_settings_for_outputs(config.outputs),
    ) as spark:
        if arguments.components == "graphframes":
            require_graphframes(spark, GRAPHFRAMES_PACKAGE)
        sinks.reach_outputs(spark, config.outputs)
        yield spark


@dataclass(frozen=True)
class _Attempt:
    spark: SparkSession
    arguments: argparse.Namespace
    output: Output
    run_ids: list[str]  # the published runs, and last this one
    tuned: TunedModel | None
    progress: Progress
    started: float

    def run(
        self, source: Input, config: Config, decisions: list[Decision], confirm_lock: Callable[[], None]
    ) -> dict[str, Any]:
        run_id = self.run_ids[-1]
        folder = self.output.begin(run_id)
        try:
            result = self._deduplicate(folder, source, config, decisions)
            refused = failed_gates(result.report, config.publish)
            if self.arguments.force:
                self.progress.warn(*(f"published by --force, though {reason}" for reason in refused))
                refused = []
            with self.progress.stage("publish"):
                is_copied = self.arguments.export or config.outputs
                frames = {name: table.frame for name, table in result.tables.items()} if is_copied else {}
                for name, table in frames.items() if self.arguments.export else ():
                    export_csv(table, f"{folder.path}/{name}.csv", folder.storage)
                confirm_lock()
                if not refused:
                    sinks.write_outputs(self.spark, config.outputs, frames, run_id)
                folder.storage.delete(f"{folder.path}/{WORK}")
            report = {"run_id": run_id, "seconds": None, "refused": refused, **result.report}
            self._write_pages(folder, report)
            report["seconds"] = round(time.monotonic() - self.started, 2)
            folder.storage.write_text(
                f"{folder.path}/{REPORT}", json.dumps(report, indent=2, ensure_ascii=False) + "\n"
            )
        except BaseException:
            with contextlib.suppress(Exception):  # the first error is the one to tell, and the next run clears up
                confirm_lock()
                self.output.discard(run_id)
            raise
        if refused:
            raise GateError(f"{notify.refusal(refused)} Inspect the run in {folder.path}; --force publishes it.")
        confirm_lock()
        self.output.publish(run_id)
        try:
            self.output.tidy(config.publish.keep_runs)
        except (OSError, Py4JError) as error:
            self.progress.warn(f"the run is published, but moving `current` or pruning failed: {describe(error)}")
        return report

    def _deduplicate(self, folder: Folder, source: Input, config: Config, decisions: list[Decision]) -> Deduplicated:
        def materialise(frame: DataFrame, name: str) -> DataFrame:
            return folder.materialise(frame, f"{WORK}/{name}")

        last_run = self.output.run(self.run_ids[-2]) if len(self.run_ids) > 1 else None
        previous = load_state(last_run) if last_run else None
        earlier = read_manifest(last_run).get("trend", [])[-_EARLIER_RUNS:] if last_run else []
        options = Options(
            keep_distinct=self.arguments.keep_pairs == "all",
            components=self.arguments.components,
            model=self.tuned.model if self.tuned else default_model(),
            cache=Folder(folder.storage, f"{self.output.path}/cache"),
        )
        untuned = read_and_prepare(self.spark, source, config, materialise, self.progress)
        prepared = with_model(untuned, self.tuned, self.arguments.threshold)
        with checkpoints_in(self.spark, f"{folder.path}/{WORK}/checkpoints"):
            result = deduplicate_records(prepared, options, folder.store, self.progress, decisions, previous)
        folder.storage.write_text(f"{folder.path}/config.yaml", render(prepared.config, prepared.notes))
        details = {
            "config": _as_stored(prepared.config),
            "config_before_model": _as_stored(untuned.config),
            "model": options.model.as_json(),
            "fit": result.report["fit"],
            "blocks": prepared.records.blocks.count,
            "trend": [*earlier, trend_entry(self.run_ids[-1], result.report)],  # which so outlasts pruned runs
        }
        save_state(folder, result.state, self.run_ids, details)
        return result

    def _write_pages(self, folder: Folder, report: dict[str, Any]) -> None:
        try:
            run = StoredRun(folder)
            write_pages(run, report, run.manifest["trend"][:-1])
        except Exception as error:  # the tables are sound, and must not be lost for want of a page
            self.progress.warn(f"could not write report.html and review.html: {describe(error)}")


def _as_stored(config: Config) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude_defaults=True, exclude={"input": {"paths"}})
