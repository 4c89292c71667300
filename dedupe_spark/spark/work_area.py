"""Where a run keeps what one stage leaves for the next."""

import itertools
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import pyspark
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F

from dedupe_spark.errors import ConfigError
from dedupe_spark.spark import jvm
from dedupe_spark.spark.calls import load_files

TUNING_VARIABLE = "DEDUPE_SPARK_TUNE_WORKERS"
PARCEL_FILES_VARIABLE = "DEDUPE_SPARK_PARCEL_FILES"
_MOST_SHARDS_LISTED = 256  # the driver holds the place of each filed parcel, and each shard may send one to every other


class Kept(NamedTuple):
    frame: DataFrame
    path: str | None  # None for a checkpoint, which Spark frees by itself


@dataclass(frozen=True)
class WorkArea:
    """A folder that every executor sees, or else Spark's checkpoints.

    In a folder, what is kept outlasts any executor, and the session needs neither `persist` nor `checkpoint`.
    """

    spark: SparkSession
    folder: str | None = None  # of this run alone
    delete: Callable[[str], None] | None = None  # where this process can reach the folder
    owns_workers: bool = False  # whether the session's Python workers run nothing but this job
    is_mounted: bool = False  # whether the folder is a plain path, which Python can open without the JVM
    _numbers: Iterator[int] = field(default_factory=itertools.count, repr=False)

    @property
    def tunes_workers(self) -> bool:
        return os.environ.get(TUNING_VARIABLE, "1" if self.owns_workers else "0") == "1"

    @property
    def has_parcel_files(self) -> bool:
        """Whether workers write kept parcels to the folder themselves, so that only their places pass the JVM."""
        return self.is_mounted and os.environ.get(PARCEL_FILES_VARIABLE) != "0"

    def materialise(self, frame: DataFrame, name: str) -> DataFrame:
        """Compute the frame now, and return it as read back."""
        return self.keep(frame, name).frame

    def lists_parcels(self, shards: int) -> bool:
        """Whether the driver holds the place of each parcel of that many shards."""
        return self.has_parcel_files and shards <= _MOST_SHARDS_LISTED

    def new_folder(self, name: str) -> str:
        """A plain path for parcel files. Whoever first writes there makes the folder."""
        return self._new_place(name).removeprefix("file:")

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """The same for files that are not wanted for long."""
        folder = self.new_folder("passing")
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def keep(self, frame: DataFrame, name: str, options: Mapping[str, str] | None = None) -> Kept:
        """Compute any frame now. `options` are for Parquet's writer."""
        if self.folder is None:
            return Kept(self._checkpoint(frame), None)
        path, written = self._new_place(name), Observation()
        may_lose_files = not jvm.is_on_this_machine(self.spark) and not self._is_early_connect
        observed = frame.observe(written, F.count("*").alias("rows")) if may_lose_files else frame
        observed.write.options(**(options or {})).parquet(path)
        kept = load_files(self.spark.read.schema(frame.schema).format("parquet"), [path])
        # On a disk that is not shared, Spark commits only the files that the driver sees, and says nothing.
        if may_lose_files and kept.count() < written.get["rows"]:
            raise not_shared(self.folder)
        return Kept(kept, path)

    def discard(self, path: str) -> None:
        if self.delete:
            with suppress(OSError, jvm.JvmError):  # it costs only space, and goes with the folder
                self.delete(path)

    @contextmanager
    def checkpoint_folder(self) -> Iterator[None]:
        """Let a library that checkpoints do so in the folder, if there is one."""
        if self.folder is None:
            yield
            return
        with jvm.checkpoints_in(self.spark, f"{self.folder}/checkpoints"):
            yield

    @property
    def _is_early_connect(self) -> bool:
        """Connect 3.5 has neither checkpoints nor observations."""
        return jvm.is_connect(self.spark) and pyspark.__version__.startswith("3.")

    def _new_place(self, name: str) -> str:
        return f"{self.folder}/{next(self._numbers):03}-{name}"

    def _checkpoint(self, frame: DataFrame) -> DataFrame:
        if self._is_early_connect:
            raise ConfigError("Spark Connect 3.5 cannot checkpoint. Give a work folder that every executor sees.")
        return frame.checkpoint() if jvm.has_checkpoint_folder(self.spark) else frame.localCheckpoint()


def not_shared(path: str) -> ConfigError:
    return ConfigError(
        f"What the executors wrote to {path} is not there for the driver. On a cluster, the output and the work "
        "folder must be on storage that all machines share."
    )
