"""A table that a run has stored, some of its rows, and a revision of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from dedupe_spark.spark.frames import map_tables
from dedupe_spark.spark.shards import ShardTable
from dedupe_spark.spark.tasks import one_task_each
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.parts import Filter, bundles_of, rewrite, row_groups, rows_in


@dataclass(frozen=True)
class Stored:
    """A table that is opened only if it is wanted: even that costs the JVM a noticeable part of a small run."""

    open: Callable[[], DataFrame]
    local_parts: Callable[[], Mapping[str, int]] = dict  # the size of each part, if they are on a mounted disk

    @cached_property
    def frame(self) -> DataFrame:
        return self.open()

    def count(self) -> int:
        return rows_in(parts) if (parts := self.local_parts()) else self.frame.count()

    def bundles(self, work: WorkArea) -> list[list[str]]:
        """Its part files, a bundle for each task. None unless the workers may open them."""
        return bundles_of(self.local_parts()) if work.has_parcel_files else []

    def where(self, work: WorkArea, kept: Filter) -> DataFrame:
        """The rows that a function keeps."""
        if bundles := self.bundles(work):
            return map_tables(work, one_task_each(work, bundles), partial(_read, bundles, kept), self.frame.schema)
        return map_tables(work, self.frame, partial(_filter, kept), self.frame.schema)


@dataclass(frozen=True)
class Revised:
    """What a function keeps of a stored table, and some new rows."""

    work: WorkArea
    earlier: Stored
    kept: Filter
    added: DataFrame | ShardTable

    @property
    def schema(self) -> T.StructType:
        return self.added.schema

    def to_frame(self) -> DataFrame:
        return self.earlier.where(self.work, self.kept).union(frame_of(self.added))

    def write_kept(self, folder: Path) -> None:
        """Have the workers write the kept rows as parts in this folder. The earlier table must have `bundles`."""
        bundles = self.earlier.bundles(self.work)
        tasks = one_task_each(self.work, bundles)
        map_tables(self.work, tasks, partial(_rewrite, bundles, self.kept, folder), tasks.schema).collect()


@dataclass(frozen=True)
class Carried:
    """A stored table as it is."""

    earlier: Stored

    @property
    def schema(self) -> T.StructType:
        return self.earlier.frame.schema

    def to_frame(self) -> DataFrame:
        return self.earlier.frame


Rows: TypeAlias = DataFrame | ShardTable | Revised | Carried | pa.Table


def frame_of(rows: DataFrame | ShardTable | Revised | Carried) -> DataFrame:
    return rows.to_frame() if isinstance(rows, ShardTable | Revised | Carried) else rows


def _filter(kept: Filter, rows: pa.Table) -> Iterator[pa.Table]:
    yield kept(rows)


def _read(bundles: list[list[str]], kept: Filter, tasks: pa.Table) -> Iterator[pa.Table]:
    return (kept(rows) for task in tasks["id"].to_pylist() for rows in row_groups(bundles[task]))


def _rewrite(bundles: list[list[str]], kept: Filter, folder: Path, tasks: pa.Table) -> Iterator[pa.Table]:
    for task in tasks["id"].to_pylist():
        rewrite(bundles[task], kept, folder / f"part-{task:05}-kept.parquet")
    yield tasks
