"""The entry point for spark-submit. It takes the arguments of `dedupe-spark link`."""

import sys

from dedupe_spark.cli import main

if __name__ == "__main__":
    sys.exit(main(["link", *sys.argv[1:]]))
