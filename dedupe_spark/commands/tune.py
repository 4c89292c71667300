"""`tune`: fit a model and its threshold to people's labels."""

import argparse

from dedupe_spark.analysis.labels import labels_of
from dedupe_spark.analysis.tuning.describing import describe_tuning
from dedupe_spark.analysis.tuning.tuner import tune_model
from dedupe_spark.commands.analysing import labels_in, output_file, run_on_driver, save, show


def tune(arguments: argparse.Namespace) -> None:
    output, given = output_file(arguments.output, arguments.labels), labels_in(arguments.labels)
    with run_on_driver(arguments.folder) as run:
        tuning = tune_model(run, labels_of(run, given), arguments.precision)
    save(output, tuning.model.as_text())
    show(f"{describe_tuning(tuning)}\nWrote {arguments.output}; give it to `run` as --model.")
