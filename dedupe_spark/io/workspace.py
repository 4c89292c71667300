"""Where a run stores its working files."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from dedupe_spark.io.storage import Storage

# Results must not depend on the machine's time zone, and old dates must survive Parquet.
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInWrite": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}


@dataclass(frozen=True)
class Folder:
    storage: Storage
    path: str

    def materialise(self, frame: DataFrame, name: str) -> DataFrame:
        """Write the frame as Parquet, and return it as read back."""
        path = self.storage.absolute(f"{self.path}/{name}")
        frame.write.mode("overwrite").parquet(path)
        return self.storage.read_parquet(path, frame.schema)

    def store(self, frames: dict[str, DataFrame]) -> dict[str, DataFrame]:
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
