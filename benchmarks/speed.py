"""Time the job on listings, and then each named case as a ratio to that.

    python -m benchmarks.speed [CASE...] [--rows N | --listings FOLDER]

By default it generates a million listings, and the cases are Splink on Spark and on DuckDB.
Run it on a machine that is doing nothing else.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import make_listings
from benchmarks.timing import Timed, describe, members_of, timed
from dedupe_spark.datasets.labelled_sets import read_set, write_set
from dedupe_spark.datasets.skew import SKEWS

_PRODUCTS = ("--config", str(Path(__file__).parents[1] / "conf/products.yaml"))
_TINY_ROWS = 3000
_START_AND_COUNT = """
import os, sys
from pyspark.sql import SparkSession
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
settings = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": "false"}
SparkSession.builder.config(map=settings).getOrCreate().read.parquet(sys.argv[1]).count()
"""


@dataclass
class Bench:
    folder: Path  # holds `records.parquet` and `truth.parquet`
    scratch: Path

    @cached_property
    def rows(self) -> pd.DataFrame:
        return read_set(self.folder).rows

    @cached_property
    def plain(self) -> Timed:
        return self.job("plain", self.folder, *_PRODUCTS)

    def job(
        self, name: str, folder: Path, *flags: str, records: Path | None = None, pin: tuple[str, ...] = ()
    ) -> Timed:
        output, records = self.scratch / "out" / name, records or folder / "records.parquet"
        run = timed([*pin, sys.executable, "-m", "dedupe_spark", "run", str(records), "--output", str(output), *flags])
        describe(name, run, output, folder)
        return run

    def compare(self, run: Timed) -> None:
        print(f"  {run.seconds / self.plain.seconds:.2f} times as long as the plain run")

    def against_splink(self, engine: str) -> None:
        output = self.scratch / engine
        run = timed([sys.executable, "-m", "benchmarks.splink_baseline", str(self.folder), str(output), engine])
        describe(f"Splink on {engine}", run, output, self.folder)
        print(f"  the job takes {self.plain.seconds / run.seconds:.2f} times as long")

    def without_config(self) -> None:
        self.compare(self.job("no config", self.folder))

    def on_one_core(self) -> None:
        pin = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
        self.compare(self.job("one core", self.folder, *_PRODUCTS, pin=pin))

    def tiny(self) -> None:
        folder = generated(_TINY_ROWS, self.scratch / "tiny")
        run = self.job(f"{_TINY_ROWS} rows", folder, *_PRODUCTS)
        bare = timed([sys.executable, "-c", _START_AND_COUNT, str(folder / "records.parquet")])
        print(f"  {run.seconds / bare.seconds:.2f} times as long as starting Spark and counting them")

    def skewed(self, name: str) -> None:
        self.compare(self.job(name, write_set(SKEWS[name](self.rows), self.scratch / name), *_PRODUCTS))

    def tenfold(self) -> None:
        folder = generated(10 * len(self.rows), self.scratch / "tenfold")
        self.compare(self.job("tenfold", folder, *_PRODUCTS, "--components", "graphframes"))

    def from_csv(self) -> None:
        self.rows.drop(columns="entity").to_csv(records := self.scratch / "records.csv", index=False)
        self.compare(self.job("CSV", self.folder, *_PRODUCTS, records=records))

    def second_night(self) -> None:
        before, after = (self.scratch / "out" / name for name in ("plain", "next night"))
        shutil.copytree(before, after, symlinks=True)
        self.compare(self.job(after.name, write_set(next_night(self.rows), self.scratch / "next"), *_PRODUCTS))
        same = unchanged_clusters(members_of(before), members_of(after))
        kept = (same.cluster_id_before == same.cluster_id_after).sum()
        print(f"  {kept} of {len(same)} unchanged clusters kept their id")


_CASES: dict[str, Callable[[Bench], None]] = {
    **{f"splink-{engine}": partial(Bench.against_splink, engine=engine) for engine in ("spark", "duckdb")},
    "no-config": Bench.without_config,
    "one-core": Bench.on_one_core,
    "tiny": Bench.tiny,
    **{name.replace(" ", "-"): partial(Bench.skewed, name=name) for name in SKEWS},
    "tenfold": Bench.tenfold,
    "csv": Bench.from_csv,
    "next-night": Bench.second_night,
}


def generated(rows: int, folder: Path) -> Path:
    make_listings.write(rows, folder, seed=1)
    return folder


def next_night(records: pd.DataFrame) -> pd.DataFrame:
    """A hundredth of the rows change: a third of those are withdrawn, a third edited, and a third added."""
    lot = np.random.default_rng(0).integers(0, 300, len(records))
    edited = records.assign(title=records.title.where(lot != 1, records.title + " second edition"))
    return pd.concat([edited[lot != 0], records[lot == 2].assign(id=lambda added: added.id + "-new")])


def unchanged_clusters(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Both nights' ids of each cluster whose members are the same."""
    before, after = before.astype(object), after.astype(object)  # so that an absent record compares as unequal
    both = before.merge(after, on="record_id", how="outer", suffixes=("_before", "_after"))
    ids = ["cluster_id_before", "cluster_id_after"]
    shared = both.groupby(ids).record_id.transform("size")
    return both.loc[
        np.all([shared == both.groupby(night).record_id.transform("size") for night in ids], axis=0), ids
    ].drop_duplicates()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"all, or some of {', '.join(_CASES)}")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--listings", type=Path, help="a folder with records.parquet and truth.parquet")
    arguments = parser.parse_args()
    cases = list(_CASES) if arguments.cases == ["all"] else arguments.cases or ["splink-spark", "splink-duckdb"]
    if unknown := [name for name in cases if name not in _CASES]:
        parser.error(f"there is no case {unknown[0]}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.listings or generated(arguments.rows, Path(scratch, "listings"))
        bench = Bench(folder, Path(scratch))
        print(f"Each ratio is to a plain run of {bench.plain.seconds:.0f} s.", flush=True)
        for name in cases:
            _CASES[name](bench)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
