"""Where a run stores its working files."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.io.storage import Storage

# Materialises some tables, and returns them as stored. One that is on the driver already needs no Spark job.
Store = Callable[[Mapping[str, DataFrame | pa.Table]], dict[str, DataFrame]]
_ONLY_PART = "part-00000.parquet"
# Results must not depend on the machine's time zone, and old dates must survive Parquet.
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    # For speed: merging aggregates rows that are sorted already, and lower-cases only to look for placeholders.
    "spark.sql.execution.useObjectHashAggregateExec": "false",
    "spark.sql.icu.caseMappings.enabled": "false",
}


@dataclass(frozen=True)
class Folder:
    storage: Storage
    path: str

    def materialise(self, frame: DataFrame | pa.Table, name: str) -> DataFrame:
        """Write the frame as Parquet, and return it as read back."""
        path = self.storage.absolute(f"{self.path}/{name}")
        if not isinstance(frame, DataFrame):
            self.write_small(frame, name)
            return self.storage.read_parquet(path, from_arrow_schema(frame.schema))
        # Most columns here are nearly unique, and Parquet would build a dictionary for each before giving it up.
        frame.write.mode("overwrite").option("parquet.dictionary.page.size", 1 << 16).parquet(path)
        return self.storage.read_parquet(path, frame.schema)

    def write_small(self, table: pa.Table, name: str) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink)
        self.storage.write_chunks(f"{self.path}/{name}/{_ONLY_PART}", iter([sink.getvalue().to_pybytes()]))

    def read_small(self, name: str) -> pa.Table:
        with self.storage.open(f"{self.path}/{name}/{_ONLY_PART}") as stream:
            return pq.ParquetFile(pa.BufferReader(stream.read())).read()

    def store(self, frames: Mapping[str, DataFrame | pa.Table]) -> dict[str, DataFrame]:
        """All at once, so that a small table's start-up hides behind a large one's work."""
        with ThreadPoolExecutor(len(frames)) as pool:
            return dict(zip(frames, pool.map(self.materialise, frames.values(), frames), strict=True))


def checkpoint(frame: DataFrame, _name: str = "") -> DataFrame:
    """Materialise without a folder of our own: in the session's checkpoint folder, or else on the executors."""
    return frame.checkpoint() if frame.sparkSession.sparkContext.getCheckpointDir() else frame.localCheckpoint()


@contextmanager
def job_settings(spark: SparkSession) -> Iterator[None]:
    before = {key: spark.conf.get(key) for key in _SETTINGS}
    for key, value in _SETTINGS.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key, previous in before.items():
            spark.conf.set(key, str(previous))
