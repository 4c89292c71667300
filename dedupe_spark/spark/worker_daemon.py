"""PySpark's daemon, with our imports done before it forks. Otherwise each of a dozen workers spends seconds on them."""

import gc
import importlib

from pyspark import daemon

if __name__ == "__main__":
    for module in ("pandas", "dedupe_spark.pipeline.pipeline"):
        importlib.import_module(module)
    gc.freeze()
    daemon.manager()
