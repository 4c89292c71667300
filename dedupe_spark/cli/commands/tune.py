"""`tune`: fit a model and its threshold to people's labels."""

import argparse

from dedupe_spark.cli.analysing import labels_in, output_file, run_on_driver, save, show
from dedupe_spark.tuning.describing import describe_tuning
from dedupe_spark.tuning.labels import labels_of
from dedupe_spark.tuning.tuner import tune_model


def tune(arguments: argparse.Namespace) -> None:
    output, given = output_file(arguments.output, arguments.labels), labels_in(arguments.labels)
    with run_on_driver(arguments.folder) as run:
        tuning = tune_model(run, labels_of(run, given), arguments.precision)
    save(output, tuning.model.as_text())
    show(f"{describe_tuning(tuning)}\nWrote {arguments.output}; give it to `run` as --model.")
