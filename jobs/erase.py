"""The entry point for spark-submit. It takes the arguments of `dedupe-spark erase`."""

import sys

from dedupe_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["erase", *sys.argv[1:]]))
