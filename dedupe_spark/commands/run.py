"""`run`: deduplicate the input and publish the result."""

import argparse
import json
import time
from typing import Any

from dedupe_spark.commands.opening import config_from, open_checked, read_and_prepare, spark_for
from dedupe_spark.inference.notes import render
from dedupe_spark.io import sinks
from dedupe_spark.io.export import export_csv
from dedupe_spark.io.publishing import RunFolder, check_output, new_run_id
from dedupe_spark.io.session import GRAPHFRAMES_PACKAGE, checkpoints_in
from dedupe_spark.io.storage import Storage, packages_for
from dedupe_spark.pipeline import Options, deduplicate_records
from dedupe_spark.progress import Progress
from dedupe_spark.stages.components import require_graphframes


def run(arguments: argparse.Namespace) -> None:
    started, progress = time.monotonic(), Progress()
    source, config = open_checked(arguments.inputs, config_from(arguments))
    run_id = arguments.run_id or new_run_id()
    check_output(arguments.output, run_id, source.local_paths)
    sinks.check_outputs(config.outputs)
    options = Options(keep_distinct=arguments.keep_pairs == "all", components=arguments.components)
    with spark_for(
        arguments,
        source,
        progress,
        graphframes=options.components == "graphframes",
        packages=[*packages_for(arguments.output), *sinks.packages_for_outputs(config.outputs)],
        settings=sinks.spark_settings_for_outputs(config.outputs),
    ) as spark:
        if options.components == "graphframes":
            require_graphframes(spark, GRAPHFRAMES_PACKAGE)
        sinks.reach_outputs(spark, config.outputs)
        storage = Storage(spark)
        folder = RunFolder(storage, arguments.output, run_id)
        if folder.is_finished:
            print(f"Run {run_id} was already published in {arguments.output}; nothing to do.")
            return
        try:
            prepared = read_and_prepare(spark, source, config, folder.work.materialise, progress)
            with checkpoints_in(spark, f"{folder.work.path}/checkpoints"):
                tables, report = deduplicate_records(prepared, options, folder.tables.store, progress)
            with progress.stage("publish"):
                for name, table in tables.items() if arguments.export else ():
                    export_csv(table, f"{folder.tables.path}/{name}.csv", storage)
                folder.write_text("config.yaml", render(prepared.config, prepared.notes))
                sinks.write_outputs(spark, config.outputs, tables, run_id)
        except BaseException:
            folder.discard()
            raise
        report = {"run_id": run_id, "seconds": round(time.monotonic() - started, 2), **report}
        folder.publish(json.dumps(report, indent=2, ensure_ascii=False) + "\n")
    print(_summary(report, f"{arguments.output.rstrip('/')}/runs/{run_id}"))


def _summary(report: dict[str, Any], path: str) -> str:
    duplicates = report["members"] - report["rows_out"]
    return (
        f"{report['rows_in']:,} rows in, {report['rows_out']:,} out, in {report['seconds']:.0f} s. "
        f"Duplicates merged away: {duplicates:,}. Clusters: {report['clusters']:,}. "
        f"Pairs to review: {report['review_pairs']:,}. Rows rejected: {report['rejected']:,}.\n"
        f"Output: {path}"
    )
