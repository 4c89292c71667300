"""Time, shuffle, disk and driver memory by spark-submit, at several sizes.

    python -m benchmarks.scale ROWS... [--comet] [--listings FOLDER]

Spark's fixed cost is the time of sixteen rows. All files go to TMPDIR.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed import generated
from benchmarks.submitting import submitting
from benchmarks.timing import describe, timed


def measure(sizes: list[int], kept: Path | None, *, comet: bool) -> None:
    fixed = 0.0
    for rows in (16, *sizes):
        with tempfile.TemporaryDirectory() as scratch:
            listings, output = (kept or Path(scratch)) / str(rows), Path(scratch) / "out"
            if not listings.exists():
                generated(rows, listings)
            run = timed([*submitting(comet=comet), str(listings / "records.parquet"), "--output", str(output)])
            describe(f"{rows:,} rows", run, output, listings)
        if fixed:
            print(f"  {(run.seconds - fixed) / rows * 1e6:.0f} s for each million, net of sixteen rows", flush=True)
        fixed = fixed or run.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--comet", action="store_true")
    parser.add_argument("--listings", type=Path, help="keeps the generated tables for the next time")
    arguments = parser.parse_args()
    measure(arguments.rows, arguments.listings and arguments.listings.resolve(), comet=arguments.comet)


if __name__ == "__main__":
    main()
