"""Vectors by model and text, kept between runs. A new version is written whole before the old one goes."""

import uuid

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.embeddings.embedders import EMBEDDED
from dedupe_spark.errors import describe
from dedupe_spark.progress import Progress
from dedupe_spark.spark.arrow import spark_schema
from dedupe_spark.spark.driver import empty_frame
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.folder import Folder

_POINTER = "LATEST"


def load(work: WorkArea, cache: Folder | None, progress: Progress) -> DataFrame:
    """The cache as EMBEDDED. One that cannot be read only costs time."""
    if cache and cache.storage.exists(pointer := f"{_path(cache)}/{_POINTER}"):
        try:
            version = cache.storage.read_text(pointer).strip()
            return work.keep(Folder(cache.storage, _path(cache)).frame(version, spark_schema(EMBEDDED)), "cached")
        except Exception as error:
            progress.warn(
                f"the vectors in {_path(cache)} cannot be read, so every text is embedded again: {describe(error)}"
            )
    return empty_frame(work.spark, EMBEDDED)


def save(cache: Folder, vectors: DataFrame) -> None:
    """Replace the cache by these vectors."""
    storage, path, version = cache.storage, _path(cache), uuid.uuid4().hex
    Folder(storage, path).store({version: vectors})
    storage.write_text(f"{path}/{_POINTER}", version)
    _drop_all_but(cache, version)


def keep_only(cache: Folder, texts: DataFrame) -> int:
    """Drop the vectors of all other texts, whatever their model, and any unfinished version. Returns how many."""
    storage, path = cache.storage, _path(cache)
    version = storage.read_text(f"{path}/{_POINTER}").strip() if storage.exists(f"{path}/{_POINTER}") else ""
    if version not in storage.list_names(path):
        storage.delete(path)
        return 0
    vectors = Folder(storage, path).frame(version, spark_schema(EMBEDDED))
    is_wanted = F.expr("substring(key, instr(key, '\\n') + 1)") == F.col("text")
    if dropped := vectors.join(texts.toDF("text"), is_wanted, "anti").count():
        save(cache, vectors.join(texts.toDF("text"), is_wanted, "semi"))
    else:
        _drop_all_but(cache, version)
    return dropped


def _drop_all_but(cache: Folder, version: str) -> None:
    for name in set(cache.storage.list_names(_path(cache))) - {version, _POINTER}:
        cache.storage.delete(f"{_path(cache)}/{name}")


def _path(cache: Folder) -> str:
    return f"{cache.path}/vectors"
