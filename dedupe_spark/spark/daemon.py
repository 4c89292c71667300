"""Spark's Python daemon, for a Spark on this machine, whose Python has this package. Its workers start warm.

Spark puts its own zip of pyspark first on the path, and that is compiled anew in each process.
"""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    sys.path.sort(key=lambda entry: Path(entry).suffix in (".zip", ".jar"))
    daemon = import_module("pyspark.daemon")
    import_module("dedupe_spark.records.identify_stage")  # with pandas and Arrow, before any worker is forked
    daemon.manager()
