"""Time the job with no config, and each named case as a ratio to that or to Splink.

    python -m benchmarks.speed [CASE...] [--rows N | --listings FOLDER] [--against CHECKOUT]

By default it generates a million listings, and runs the cases that have a target.
Run it on a machine that is doing nothing else.
"""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import make_listings, make_people
from benchmarks.submitting import ROOT, submitting
from benchmarks.timing import Timed, describe, members_of, timed
from dedupe_spark.datasets.labelled_sets import read_set, write_set
from dedupe_spark.datasets.skew import SKEWS
from dedupe_spark.spark.worker import TUNING_VARIABLE

_PRODUCTS = ("--config", str(ROOT / "conf/products.yaml"))
_COMMAND = (sys.executable, "-m", "dedupe_spark", "run")
_TINY_ROWS, _TINY_RUNS = 16, 3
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
    def tiny_folder(self) -> Path:
        return generated(_TINY_ROWS, self.scratch / "tiny")

    @cached_property
    def plain(self) -> Timed:
        return self.job("plain", self.folder)

    @cached_property
    def submitted(self) -> Timed:
        return self.job("spark-submit", self.folder, launcher=submitting())

    def job(
        self, name: str, folder: Path, *flags: str, records: Path | None = None, launcher: tuple[str, ...] = _COMMAND
    ) -> Timed:
        output, records = self.scratch / "out" / name, records or folder / "records.parquet"
        run = timed([*launcher, str(records), "--output", str(output), *flags])
        describe(name, run, output, folder)
        return run

    def by_spark_submit(self) -> None:
        self.compare(self.submitted)

    def submitted_with(self, name: str, *variables: str, flags: tuple[str, ...] = ()) -> None:
        run = self.job(name, self.folder, *flags, launcher=("env", *variables, *submitting()))
        print(f"  {run.seconds / self.submitted.seconds:.2f} times as long as the usual spark-submit")

    def sliced_bands(self) -> None:
        (config := self.scratch / "sliced.yaml").write_text("partitions: 24")
        self.submitted_with("24 partitions", flags=("--config", str(config)))

    def against(self, checkout: Path) -> None:
        """The command and spark-submit, each beside that of another checkout."""
        launcher = ("env", f"--chdir={checkout}", *_COMMAND)
        theirs = self.job("the other checkout", self.folder, launcher=launcher)
        print(f"  the plain run takes {self.plain.seconds / theirs.seconds:.2f} times as long")
        theirs = self.job("its spark-submit", self.folder, launcher=submitting(checkout=checkout))
        print(f"  spark-submit takes {self.submitted.seconds / theirs.seconds:.2f} times as long here")

    def compare(self, run: Timed) -> None:
        print(f"  {run.seconds / self.plain.seconds:.2f} times as long as the plain run")

    def splink(self, engine: str, folder: Path, kind: str = "listings") -> Timed:
        output = self.scratch / f"{engine} {kind}"
        run = timed([sys.executable, "-m", "benchmarks.splink_baseline", str(folder), str(output), engine, kind])
        describe(f"Splink on {engine}, {kind}", run, output, folder)
        return run

    def against_duckdb(self) -> None:
        theirs = self.splink("duckdb", self.folder)
        print(f"  the plain run takes {self.plain.seconds / theirs.seconds:.2f} times as long")

    def against_splink_on_spark(self) -> None:
        ours, theirs = self.submitted, self.splink("spark", self.folder)
        print(f"  spark-submit takes {ours.seconds / theirs.seconds:.2f} times as long")

    def people(self) -> None:
        make_people.write(len(self.rows), folder := self.scratch / "people", seed=1)
        ours, theirs = self.job("people", folder), self.splink("spark", folder, "people")
        print(f"  the command takes {ours.seconds / theirs.seconds:.2f} times as long")

    def audit(self) -> None:
        run = timed([*_COMMAND[:-1], "audit", str(self.scratch / "out" / "plain"), "--sample", "2000"])
        print(f"audit: {run.seconds:.0f} s, {run.gigabytes:.1f} GB resident")
        self.compare(run)

    def on_one_core(self) -> None:
        pin = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
        self.compare(self.job("one core", self.folder, launcher=(*pin, *_COMMAND)))

    def tiny(self) -> None:
        records = str(self.tiny_folder / "records.parquet")
        runs = [
            (
                timed([*_COMMAND, records, "--output", str(self.scratch / f"tiny {turn}")]),
                timed([sys.executable, "-c", _START_AND_COUNT, records]),
            )
            for turn in range(_TINY_RUNS)
        ]
        ours, bare = (statistics.median(run.seconds for run in each) for each in zip(*runs, strict=True))
        print(f"{_TINY_ROWS} rows: {ours:.1f} s, the median of {_TINY_RUNS}")
        print(f"  {ours / bare:.2f} times as long as starting Spark and counting them")

    def skewed(self, name: str, *flags: str) -> None:
        label = name + " with products.yaml" * bool(flags)
        self.compare(self.job(label, write_set(SKEWS[name](self.rows), self.scratch / label), *flags))

    def with_comet(self) -> None:
        run = self.job("spark-submit with Comet", self.folder, launcher=submitting(comet=True))
        print(f"  {run.seconds / self.submitted.seconds:.2f} times as long as without")

    def on_two_executors(self) -> None:
        """Each has one core. Spark's fixed cost is the time of sixteen rows."""
        net = []
        for count in (1, 2):
            fixed, whole = (
                self.job(f"{name} on {count} executors", folder, launcher=submitting(executors=count, cores=1))
                for name, folder in (("sixteen rows", self.tiny_folder), ("the listings", self.folder))
            )
            net.append(whole.seconds - fixed.seconds)
        print(f"  two take {net[1] / net[0]:.2f} of the time of one, net of the fixed cost")

    def from_csv(self) -> None:
        self.rows.drop(columns="entity").to_csv(records := self.scratch / "records.csv", index=False)
        self.compare(self.job("CSV", self.folder, records=records))

    def second_night(self) -> None:
        before, after = (self.scratch / "out" / name for name in ("plain", "next night"))
        shutil.copytree(before, after, symlinks=True)
        self.compare(self.job(after.name, write_set(next_night(self.rows), self.scratch / "next")))
        same = unchanged_clusters(members_of(before), members_of(after))
        kept = (same.cluster_id_before == same.cluster_id_after).sum()
        print(f"  {kept} of {len(same)} unchanged clusters kept their id")


_WITH_TARGETS: dict[str, Callable[[Bench], None]] = {
    "splink-duckdb": Bench.against_duckdb,
    "tiny": Bench.tiny,
    "audit": Bench.audit,
    "spark-submit": Bench.by_spark_submit,
    "splink-spark": Bench.against_splink_on_spark,
    **{name.replace(" ", "-"): partial(Bench.skewed, name=name) for name in SKEWS},
    # With no config, words that a twentieth of the table shares identify nothing, and the clique stays apart.
    "merged-clique": lambda bench: bench.skewed("one clique", *_PRODUCTS),
    "people": Bench.people,
    "comet": Bench.with_comet,
    "executors": Bench.on_two_executors,
}
_CASES = _WITH_TARGETS | {
    "config": lambda bench: bench.compare(bench.job("products.yaml", bench.folder, *_PRODUCTS)),
    "csv": Bench.from_csv,
    "next-night": Bench.second_night,
    "one-core": Bench.on_one_core,
    "untuned-workers": lambda bench: bench.submitted_with("untuned workers", f"{TUNING_VARIABLE}=0"),
    "sliced-bands": Bench.sliced_bands,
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
    parser.add_argument("--against", type=Path, help="another checkout, to time in the same run")
    arguments = parser.parse_args()
    cases = list(_CASES) if arguments.cases == ["all"] else arguments.cases or list(_WITH_TARGETS)
    if unknown := [name for name in cases if name not in _CASES]:
        parser.error(f"there is no case {unknown[0]}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.listings or generated(arguments.rows, Path(scratch, "listings"))).resolve()
        bench = Bench(folder, Path(scratch))
        print(f"Each ratio is to a plain run of {bench.plain.seconds:.0f} s.", flush=True)
        if arguments.against:
            bench.against(arguments.against.resolve())
        for name in cases:
            _CASES[name](bench)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
