"""`explain`: why records are, or are not, together. A local run is read without starting Spark."""

import argparse
import sys

from dedupe_spark.analysis import explain as explaining
from dedupe_spark.analysis.explain.readers import FolderReader
from dedupe_spark.io.session import start_session
from dedupe_spark.io.storage import Storage, as_local, packages_for
from dedupe_spark.io.stored_run import open_run


def explain(arguments: argparse.Namespace) -> None:
    is_local = as_local(arguments.output) is not None
    spark = None if is_local else start_session("local[1]", "1g", packages=packages_for(arguments.output))
    run = FolderReader(open_run(arguments.output, Storage(spark)))
    text = str(explaining.explain(run, arguments.ids, arguments.source))
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
