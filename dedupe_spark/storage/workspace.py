"""Where a run stores its tables and working files."""

import re
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.arrays import Array
from dedupe_spark.errors import InputError, unless_outage
from dedupe_spark.spark import jvm
from dedupe_spark.spark.calls import PACKED_ROWS
from dedupe_spark.spark.packing import LARGE_VALUE_OPTIONS
from dedupe_spark.spark.shards import ShardTable
from dedupe_spark.spark.work_area import WorkArea, not_shared
from dedupe_spark.storage import shard_parts
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.parts import share_parts
from dedupe_spark.storage.stored import Carried, Revised, Rows, Stored, frame_of

PART = re.compile(r"part-\d[^/]*\.parquet")
_ONLY_PART = "part-00000.parquet"
_WORK_AREA = re.compile("dedupe-spark-[0-9a-f]{12}")
_PARQUET_OPTIONS = {
    # Most columns here are nearly unique, and Parquet would build a dictionary for each before giving it up.
    "parquet.dictionary.page.size": str(1 << 16),
    # Rows in hash order give statistics nothing to skip.
    "parquet.column.statistics.enabled": "false",
    "parquet.size.statistics.enabled": "false",
    "parquet.block.size": str(32 << 20),  # the analysis commands hold one row group at a time
}


Store = Callable[[Mapping[str, Rows]], dict[str, Stored]]
Materialise = Callable[[DataFrame, str], DataFrame]  # stores a frame under a name, and returns it as read back


def work_area_in(storage: Storage, folder: str | None, *, owns_workers: bool = False) -> WorkArea:
    """A work area in a new folder inside this one, or with none in Spark's checkpoints."""
    if folder is None:
        return WorkArea(storage.spark, owns_workers=owns_workers)
    is_in_reach = storage.reaches(folder)
    own = f"{storage.absolute(folder) if is_in_reach else folder.rstrip('/')}/dedupe-spark-{uuid.uuid4().hex[:12]}"
    # A Connect server may take a plain path for one on its default file system.
    is_mounted = storage.local_path(folder) is not None and not jvm.is_connect(storage.spark)
    return WorkArea(storage.spark, own, storage.delete if is_in_reach else None, owns_workers, is_mounted)


def work_areas_in(storage: Storage, folder: str) -> list[str]:
    """Those of runs that are under way, or were killed."""
    return [f"{storage.absolute(folder)}/{name}" for name in filter(_WORK_AREA.fullmatch, storage.list_names(folder))]


@contextmanager
def work_area(storage: Storage, folder: str | None) -> Iterator[WorkArea]:
    """The same for a command, which has the workers to itself and leaves nothing behind.

    With no folder and Spark on this machine, it takes a temporary one.
    """
    with ExitStack() as cleanup:
        if folder is None and jvm.is_on_this_machine(storage.spark):
            folder = f"file:{cleanup.enter_context(tempfile.TemporaryDirectory(prefix='dedupe-spark-'))}"
        # `absolute` refuses a folder that this process could not clear.
        work = work_area_in(storage, folder and storage.absolute(folder), owns_workers=True)
        if work.folder:
            cleanup.callback(work.discard, work.folder)
        yield work


@dataclass(frozen=True)
class Folder:
    storage: Storage
    path: str

    def store(self, tables: Mapping[str, Rows]) -> dict[str, Stored]:
        """Write each as Parquet, side by side."""
        large = {name: rows for name, rows in tables.items() if not isinstance(rows, pa.Table)}
        for name in tables.keys() - large.keys():
            self.write_small(tables[name], name)
        with ThreadPoolExecutor(max(len(large), 1)) as pool:
            list(pool.map(self._write, large.values(), large))
        return {name: self.table(name, rows.schema) for name, rows in tables.items()}

    def table(self, name: str, schema: T.StructType | pa.Schema) -> Stored:
        return Stored(partial(self._open, name, schema), partial(self._local_parts, name))

    def write_small(self, table: pa.Table, name: str) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink)
        self.storage.write_chunks(f"{self.path}/{name}/{_ONLY_PART}", iter([sink.getvalue().to_pybytes()]))

    def read_small(self, name: str) -> pa.Table:
        with self.storage.open(f"{self.path}/{name}/{_ONLY_PART}") as stream:
            return pq.ParquetFile(pa.BufferReader(stream.read())).read()

    def batches(
        self, name: str, columns: Sequence[str] | None = None, where: tuple[str, Collection[Any] | Array] | None = None
    ) -> Iterator[pa.Table]:
        """A stored table on the driver, a row group at a time. `where` is a column, and the values wanted of it."""
        for path in self._parts(name):
            with self._parquet(path) as file:
                wanted = where and pa.array(list(where[1]), file.schema_arrow.field(where[0]).type)
                for group in range(file.num_row_groups):
                    if where is None:
                        yield file.read_row_group(group, columns)
                    elif pc.any(is_wanted := pc.is_in(file.read_row_group(group, [where[0]])[0], wanted)).as_py():
                        yield file.read_row_group(group, columns).filter(is_wanted)

    def rows_where(
        self, name: str, column: str, values: Collection[Any] | Array, columns: Sequence[str] | None = None
    ) -> pa.Table:
        """The other columns are read only where `column` has one of the values."""
        if found := list(self.batches(name, columns, (column, values))):
            return pa.concat_tables(found)
        with self._parquet(self._parts(name)[0]) as file:
            return file.schema_arrow.empty_table().select(columns or file.schema_arrow.names)

    def row_count(self, name: str) -> int:
        """By the footers of a table's parts."""
        total = 0
        for path in self._parts(name):
            with self._parquet(path) as file:
                total += file.metadata.num_rows
        return total

    def _parts(self, name: str) -> list[str]:
        if not (files := list(filter(PART.fullmatch, self.storage.list_names(f"{self.path}/{name}")))):
            raise InputError(f"{self.path}/{name} is missing or empty. Restore it, or run the job again.")
        return [f"{self.path}/{name}/{file}" for file in files]

    @contextmanager
    def _parquet(self, path: str) -> Iterator[pq.ParquetFile]:
        local = self.storage.local_path(path)
        try:
            with pa.memory_map(str(local)) if local else self.storage.open(path) as stream:
                yield pq.ParquetFile(stream)
        except (OSError, pa.ArrowInvalid) as error:
            raise unless_outage(error, InputError)(f"{path} cannot be read: {str(error).splitlines()[0]}") from None

    def _local_parts(self, name: str) -> dict[str, int]:
        paths = filter(None, map(self.storage.local_path, self._parts(name)))
        return {str(path): path.stat().st_size for path in paths}

    def _write(self, rows: DataFrame | ShardTable | Revised | Carried, name: str) -> None:
        path = f"{self.path}/{name}"
        local = self.storage.local_path(path)
        if isinstance(rows, Carried) and local and (parts := rows.earlier.local_parts()):
            share_parts(parts, local)
            return
        if isinstance(rows, ShardTable) and local and shard_parts.can_write(rows):
            with jvm.jobs_named(self.storage.spark, f"write {name}"):
                shard_parts.write_parts(rows, local)
            return
        if isinstance(rows, Revised) and local and rows.earlier.bundles(rows.work):
            self._write(rows.added, name)
            with jvm.jobs_named(self.storage.spark, f"carry over {name}"):
                rows.write_kept(local)
            return
        frame = frame_of(rows)
        options = _PARQUET_OPTIONS | (LARGE_VALUE_OPTIONS if PACKED_ROWS["data"] in frame.schema.fields else {})
        with jvm.jobs_named(self.storage.spark, f"write {name}"):
            frame.write.mode("overwrite").options(**options).parquet(self.storage.absolute(path))
        if not any(file.endswith(".parquet") for file in self.storage.list_names(path)):
            raise not_shared(path)

    def _open(self, name: str, schema: T.StructType | pa.Schema) -> DataFrame:
        schema = from_arrow_schema(schema) if isinstance(schema, pa.Schema) else schema
        return self.storage.read_parquet(f"{self.path}/{name}", schema)
