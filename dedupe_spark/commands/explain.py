"""`explain`: why records are, or are not, together."""

import argparse

from dedupe_spark.analysis import explain as explaining
from dedupe_spark.analysis.explain.readers import FolderReader
from dedupe_spark.commands.analysing import run_on_driver, show


def explain(arguments: argparse.Namespace) -> None:
    with run_on_driver(arguments.output) as run:
        show(str(explaining.explain(FolderReader(run), arguments.ids, arguments.source)))
