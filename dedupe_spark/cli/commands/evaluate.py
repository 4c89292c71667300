"""`evaluate`: measure a run against known answers."""

import argparse
import json

from dedupe_spark.cli.analysing import run_on_driver, show
from dedupe_spark.evaluation.describing import describe_evaluation
from dedupe_spark.evaluation.evaluator import evaluate_run
from dedupe_spark.evaluation.reading import read_truth_file, truth_of_column, truth_of_table


def evaluate(arguments: argparse.Namespace) -> None:
    given = None if arguments.truth is None else read_truth_file(arguments.truth)
    with run_on_driver(arguments.folder) as run:
        truth = truth_of_column(run, arguments.truth_column) if given is None else truth_of_table(run, given)
        report = evaluate_run(run, truth, arguments.show)
    show(json.dumps(report, indent=2) if arguments.json else describe_evaluation(report))
