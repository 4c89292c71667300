"""Where a run stores its tables and working files."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.arrays import Array
from dedupe_spark.errors import InputError
from dedupe_spark.spark.kinds import Kind
from dedupe_spark.spark.shards import Shards, ShardTable
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.shard_files import DICTIONARY_BYTES, is_plain, part_name, write_shards

Rows: TypeAlias = DataFrame | ShardTable | pa.Table
_ONLY_PART = f"{part_name(0)}.parquet"


@dataclass(frozen=True)
class Stored:
    """A table that is opened only if it is wanted: even that costs the JVM a noticeable part of a small run."""

    open: Callable[[], DataFrame]
    known_rows: int | None = None

    @cached_property
    def frame(self) -> DataFrame:
        return self.open()

    @property
    def rows(self) -> int:
        return self.frame.count() if self.known_rows is None else self.known_rows


Store = Callable[[Mapping[str, Rows]], dict[str, Stored]]
Materialise = Callable[[DataFrame, str], DataFrame]  # stores a frame under a name, and returns it as read back


@dataclass(frozen=True)
class Folder:
    storage: Storage
    path: str

    def store(self, tables: Mapping[str, Rows]) -> dict[str, Stored]:
        """Write each as Parquet. Tables of the same shards share one pass, and the passes run side by side."""
        writes: list[Callable[[], dict[Path, int] | None]] = []
        by_workers: dict[int, tuple[Shards, dict[Kind, tuple[Path, T.StructType]]]] = {}
        folders = {name: self.storage.local_path(f"{self.path}/{name}") for name in tables}
        for name, rows in tables.items():
            if isinstance(rows, pa.Table):
                self.write_small(rows, name)
            elif isinstance(rows, DataFrame):
                writes.append(partial(self._write_frame, rows, name))
            elif (folder := folders[name]) and is_plain(rows.schema):
                by_workers.setdefault(id(rows.shards), (rows.shards, {}))[1][rows.kind] = folder, rows.schema
            else:
                writes.append(partial(self._write_frame, rows.kept().to_frame(), name))
        writes[:0] = [partial(write_shards, *each) for each in by_workers.values()]
        counts: dict[Path | None, int] = {}
        with ThreadPoolExecutor(max(len(writes), 1)) as pool:
            for written in pool.map(lambda write: write(), writes):
                counts |= written or {}
        return {
            name: Stored(partial(self._open, name, rows.schema), counts.get(folders[name]))
            for name, rows in tables.items()
        }

    def materialise(self, frame: DataFrame, name: str) -> DataFrame:
        """Write the frame, and return it as read back."""
        return self.store({name: frame})[name].frame

    def write_small(self, table: pa.Table, name: str) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink)
        self.storage.write_chunks(f"{self.path}/{name}/{_ONLY_PART}", iter([sink.getvalue().to_pybytes()]))

    def read_small(self, name: str) -> pa.Table:
        with self.storage.open(f"{self.path}/{name}/{_ONLY_PART}") as stream:
            return pq.ParquetFile(pa.BufferReader(stream.read())).read()

    def batches(self, name: str, columns: Sequence[str] | None = None, shard: int | None = None) -> Iterator[pa.Table]:
        """A stored table on the driver, a row group at a time."""
        for path in self._parts(name, shard):
            with self._parquet(path) as file:
                for group in range(file.num_row_groups):
                    yield file.read_row_group(group, columns)

    def rows_where(
        self, name: str, column: str, values: Collection[Any] | Array, columns: Sequence[str] | None = None
    ) -> pa.Table:
        """The other columns are read only where `column` has one of the values."""
        found = []
        for path in self._parts(name):
            with self._parquet(path) as file:
                wanted = pa.array(list(values), file.schema_arrow.field(column).type)
                empty = file.schema_arrow.empty_table().select(columns or file.schema_arrow.names)
                for group in range(file.num_row_groups):
                    is_wanted = pc.is_in(file.read_row_group(group, [column])[column], wanted)
                    if pc.any(is_wanted).as_py():
                        found.append(file.read_row_group(group, columns).filter(is_wanted))
        return pa.concat_tables(found) if found else empty

    def _parts(self, name: str, shard: int | None = None) -> list[str]:
        files = [file for file in self.storage.list_names(f"{self.path}/{name}") if file.endswith(".parquet")]
        if not files:
            raise InputError(f"{self.path}/{name} is missing or empty. Restore it, or run the job again.")
        start = "part-" if shard is None else (f"{part_name(shard)}.", f"{part_name(shard)}-")
        return [f"{self.path}/{name}/{file}" for file in files if file.startswith(start)]

    @contextmanager
    def _parquet(self, path: str) -> Iterator[pq.ParquetFile]:
        local = self.storage.local_path(path)
        try:
            with pa.memory_map(str(local)) if local else self.storage.open(path) as stream:
                yield pq.ParquetFile(stream)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from None

    def _write_frame(self, frame: DataFrame, name: str) -> None:
        writer = frame.write.mode("overwrite").option("parquet.dictionary.page.size", DICTIONARY_BYTES)
        writer.parquet(self.storage.absolute(f"{self.path}/{name}"))

    def _open(self, name: str, schema: T.StructType | pa.Schema) -> DataFrame:
        schema = from_arrow_schema(schema) if isinstance(schema, pa.Schema) else schema
        return self.storage.read_parquet(f"{self.path}/{name}", schema)
