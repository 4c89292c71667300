"""`explain`: why records are, or are not, together."""

import argparse

from dedupe_spark import explain as explaining
from dedupe_spark.cli.analysing import run_on_driver, show


def explain(arguments: argparse.Namespace) -> None:
    with run_on_driver(arguments.output) as run:
        show(str(explaining.explain(run, arguments.ids, arguments.source)))
