"""Where a run keeps what one stage leaves for the next, and the one function that writes a table."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from threading import RLock
from typing import Self
from weakref import WeakKeyDictionary

import pyspark
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F

from dedupe_spark.errors import ConfigError
from dedupe_spark.spark import jvm, sail
from dedupe_spark.spark.calls import READ_EVERYTHING, load_files, with_settings
from dedupe_spark.spark.carried_types import arrow_schema_of

_PARQUET_OPTIONS = {
    # Most columns here are nearly unique, and Parquet would build a dictionary for each before giving it up.
    "parquet.dictionary.page.size": str(1 << 16),
    # Rows in hash order give statistics nothing to skip.
    "parquet.column.statistics.enabled": "false",
    "parquet.size.statistics.enabled": "false",
    "parquet.block.size": str(32 << 20),  # the analysis commands hold one row group at a time
}
_SHUFFLE_PARTITIONS, _BATCH_ROWS = "spark.sql.shuffle.partitions", "spark.sql.execution.arrow.maxRecordsPerBatch"
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_SCANNED_ROWS = ("spark.sql.parquet.columnarReaderBatchSize", "spark.sql.orc.columnarReaderBatchSize")
_FOR_ONE_PARTITION = {  # each query is then one job, which takes less time than it would to compile
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.codegen.wholeStage": "false",
}
# Shuffled hash joins would save some sorts, but cannot spill, and run out of memory on large tables.
_FOR_ANY_SIZE = {
    "spark.sql.execution.arrow.localRelationThreshold": "100k",  # larger tables would slow the planning of each query
    **dict.fromkeys(_SCANNED_ROWS, "128"),  # until the rows' size is known: a scan's batch has no limit in bytes
}
_USUAL_BATCH_BYTES, _MOST_BATCH_ROWS, _MOST_SCANNED_ROWS = 8 << 20, 10_000, 4096
_TURNS: "WeakKeyDictionary[SparkSession, RLock]" = WeakKeyDictionary()


@dataclass(frozen=True)
class WorkArea:
    """A folder that every executor sees, or else Spark's checkpoints.

    In a folder, what is kept outlasts any executor, and the session needs neither `persist` nor `checkpoint`.
    """

    spark: SparkSession
    folder: str | None = None  # of this run alone
    delete: Callable[[str], None] | None = None  # where this process can reach the folder
    partitions: int = 1
    _numbers: Iterator[int] = field(default_factory=itertools.count, repr=False)
    _places: dict[int, str] = field(default_factory=dict, repr=False)  # by the `id` of a kept frame
    _usual: dict[str, str] = field(default_factory=dict, repr=False)  # the session's own settings

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Let the job size its queries, and then leave the session's settings as they were.

        The settings are the whole session's, so the threads that share one take turns.
        """
        with _TURNS.setdefault(self.spark, RLock()):
            for key in (_SHUFFLE_PARTITIONS, _BATCH_ROWS, _BATCH_BYTES, *_SCANNED_ROWS, *_FOR_ONE_PARTITION):
                with suppress(*jvm.SPARK_ERRORS):
                    self._usual[key] = str(self.spark.conf.get(key))
            with with_settings(self.spark, self._usual | _FOR_ANY_SIZE | READ_EVERYTHING):
                yield

    def sized(self, partitions: int, row_bytes: float = 0) -> Self:
        """The same area, for queries that need this many partitions. Call it only while `in_use`.

        Given the usual size of a row, Arrow's batches go by their number of rows. Spark 4 would else measure a batch
        again for each row that it adds, which for lists takes longer than all the rest.
        """
        settings = {key: value for key, value in self._usual.items() if key in _FOR_ONE_PARTITION}
        settings |= {_SHUFFLE_PARTITIONS: str(partitions)} | (_FOR_ONE_PARTITION if partitions == 1 else {})
        if row_bytes:
            rows = min(math.ceil(_USUAL_BATCH_BYTES / row_bytes), _MOST_BATCH_ROWS)
            settings |= {_BATCH_ROWS: str(rows), _BATCH_BYTES: str(2**31 - 1)}
            settings |= dict.fromkeys(_SCANNED_ROWS, str(min(rows, _MOST_SCANNED_ROWS)))
        for key in settings.keys() & self._usual:
            with suppress(PySparkException):
                self.spark.conf.set(key, settings[key])
        return replace(self, partitions=partitions)

    def keep(self, frame: DataFrame, name: str) -> DataFrame:
        """Compute the frame now, and return it as read back. No later failure computes it again."""
        if self.folder is None:
            return self._checkpoint(frame)
        kept = write_table(frame, path := f"{self.folder}/{next(self._numbers):03}-{name}")
        self._places[id(kept)] = path
        return kept

    def release(self, *kept: DataFrame) -> None:
        """Free what `keep` stored. All that is still wanted of it must itself be kept."""
        for path in filter(None, (self._places.pop(id(frame), None) for frame in kept)):
            self.discard(path)

    @contextmanager
    def interim(self) -> Iterator[Self]:
        """An area for the steps towards something that this one keeps. All in it is freed at the end."""
        area = replace(self, folder=self.folder and f"{self.folder}/{next(self._numbers):03}-interim", _places={})
        yield area
        if area.folder and area._places:
            self.discard(area.folder)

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

    def _checkpoint(self, frame: DataFrame) -> DataFrame:
        if _is_early_connect(self.spark):
            raise ConfigError("Spark Connect 3.5 cannot checkpoint. Give a work folder that every executor sees.")
        # A checkpoint inherits Spark's estimate of its size, in which each join multiplies those of its sides. Over
        # many rounds that number gets so long that planning never ends. A cached frame has its true size.
        cached = frame.persist().select("*")
        try:
            return cached.checkpoint() if jvm.has_checkpoint_folder(self.spark) else cached.localCheckpoint()
        finally:
            frame.unpersist()


def write_table(frame: DataFrame, path: str) -> DataFrame:
    """Write a frame as Parquet, and return it as read back."""
    spark, written = frame.sparkSession, Observation()
    if sail.is_running():
        schema = frame.schema.toNullable()  # as Spark reads any file
        sail.write_parquet(frame, path, arrow_schema_of(schema), is_ordered=jvm.is_sorted(frame))
        return load_files(spark.read.schema(schema).format("parquet"), [path])
    may_lose_files = not jvm.is_on_this_machine(spark) and not _is_early_connect(spark)
    observed = frame.observe(written, F.count("*").alias("rows")) if may_lose_files else frame
    observed.write.mode("overwrite").options(**_PARQUET_OPTIONS).parquet(path)
    stored = load_files(spark.read.schema(frame.schema).format("parquet"), [path])
    # On a disk that is not shared, Spark commits only the files that the driver sees, and says nothing.
    if may_lose_files and stored.count() < written.get["rows"]:
        raise ConfigError(
            f"What the executors wrote to {path} is not there for the driver. On a cluster, the output and the work "
            "folder must be on storage that all machines share."
        )
    return stored


def _is_early_connect(spark: SparkSession) -> bool:
    """Connect 3.5 has neither checkpoints nor observations."""
    return jvm.is_connect(spark) and pyspark.__version__.startswith("3.")
