"""Store shards in `state/` as they are, whatever their columns: a Parquet row for each parcel, in Arrow's format.

The state's format has names of its own for some kinds and columns, and only this file knows them. Inside a parcel,
version 1 has its own names for the columns, and later ones may have either.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark import schemas
from dedupe_spark.candidates.kinds import LONE_WORDS, SKETCHES
from dedupe_spark.clustering.kinds import COMPONENTS
from dedupe_spark.features.kinds import FEATURES, JUNK, VOID_KEYS
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.spark.kinds import RECORD, SCANNED, SHARD, TEXT, Kind, declare
from dedupe_spark.spark.packing import PACKED, pack, pieces, unpack
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards, ShardTable
from dedupe_spark.spark.tasks import one_task_each
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.parts import Filter, row_groups
from dedupe_spark.storage.stored import Stored
from dedupe_spark.storage.workspace import Folder

_KIND_NAMES = {
    FEATURES: "records",
    NEIGHBOURS: "around",
    SCORED: "candidates",
    SKETCHES: "sketches",
    LONE_WORDS: "lone words",
    JUNK: "junk",
    VOID_KEYS: "void keys",
    COMPONENTS: "components",
}
_COLUMN_NAMES = {"record_hash": "number", "unique_source": "lone_source"}
_CURRENT_NAMES = {stored: name for name, stored in _COLUMN_NAMES.items()}
_STORED_ROWS = declare("stored rows", number=RECORD)
_SEALED = declare("sealed parcels", block=SHARD, kind=TEXT, data=pa.binary())


def stored_name(column: str) -> str:
    return _COLUMN_NAMES.get(column, column)


def current_name(stored: str) -> str:
    return _CURRENT_NAMES.get(stored, stored)


def renamed(rows: pa.Table, name_of: Callable[[str], str]) -> pa.Table:
    return rows.rename_columns(list(map(name_of, rows.column_names)))


def stored_records_schema(columns: T.StructType) -> T.StructType:
    """The columns of `state/records`, for an input with these."""
    positional = {f"c{at}": field.dataType for at, field in enumerate(columns)}
    return schemas.schema(number=T.LongType(), source=schemas.STRING, id=schemas.STRING, **positional)


def records_table(records: Records) -> ShardTable:
    """The records as `state/records` holds them. They must be in their shards."""
    stored = stored_records_schema(records.columns)
    return ShardTable(records.shards.only(ROWS).step(_with_stored_names), _STORED_ROWS, stored)


def records_to_store(records: Records) -> DataFrame:
    """The same as a frame, wherever the records are."""
    stored = stored_records_schema(records.columns)
    current = T.StructType([T.StructField(current_name(field.name), field.dataType) for field in stored])
    return records.shards.to_frame(ROWS, current).toDF(*stored.names)


def shards_to_store(shards: Shards, *kinds: Kind) -> DataFrame | ShardTable:
    """The parcels of these kinds, as a table for `Folder.store`."""
    shards = shards.only(*kinds)
    if shards.work.has_parcel_files:
        return ShardTable(shards.step(partial(_seal, kinds)), _SEALED, from_arrow_schema(_SEALED.schema))
    names = {kind.name: _KIND_NAMES[kind] for kind in kinds}
    return shards.packed().select(F.col("shard").alias("block"), _translated(names), "data")


def sealed(shard: int, kind: Kind, rows: pa.Table) -> pa.Table:
    """The same for one parcel on the driver."""
    return pa.table([[shard], [_KIND_NAMES[kind]], [pack(rows)]], schema=_SEALED.schema)


def sealed_table(folder: Folder, name: str) -> Stored:
    return folder.table(name, _SEALED.schema)


def load_shards(work: WorkArea, table: Stored, kept: Filter, count: int, kinds: Sequence[Kind]) -> Shards:
    """Read what is kept of each stored parcel into the shard that held it. `count` must be what it was."""
    names = {_KIND_NAMES[kind]: kind.name for kind in kinds}
    no_file = F.lit(None).cast("string"), F.lit(None).cast("long")
    rows = table.frame.where(F.col("kind").isin(list(names)))
    rows = rows.select("block", "block", _translated(names), F.lit(0), "data", *no_file)
    return Shards.from_packed(work, rows.toDF(*PACKED.names), count).step(partial(_with_current_names, kinds, kept))


def keep_shards(work: WorkArea, tables: Sequence[tuple[Stored, Filter]], count: int, kinds: Sequence[Kind]) -> Shards:
    """The same for several tables, into the work area."""
    if tasks := [(bundle, kept) for table, kept in tables for bundle in table.bundles(work)]:
        return Shards.scan(work, one_task_each(work, tasks), partial(_unseal, tasks, kinds), count).keep().deliver()
    first, *rest = (load_shards(work, table, kept, count, kinds) for table, kept in tables)
    return sum(rest, first).keep()


def filter_sealed(kept: Filter, parcels: pa.Table) -> pa.Table:
    """Filter the rows inside stored parcels."""
    tables = [kept(unpack(data.as_buffer())) for data in parcels["data"]]
    packed = pa.array([pack(rows) for rows in tables], pa.binary())
    return parcels.set_column(2, "data", packed).filter(pa.array([len(rows) > 0 for rows in tables], pa.bool_()))


def read_parcels(folder: Folder, name: str, kind: Kind, shard: int | None = None) -> Iterator[pa.Table]:
    """Read stored parcels on the driver, one at a time: those of one shard, or of all."""
    for batch in folder.batches(name, where=None if shard is None else ("block", [shard])):
        for held, data in zip(batch["kind"].to_pylist(), batch["data"], strict=True):
            if held == _KIND_NAMES[kind]:
                yield renamed(unpack(data.as_buffer()), current_name)


def _with_stored_names(inbox: Inbox) -> Iterator[Parcel]:
    return (Parcel(_STORED_ROWS, renamed(rows, stored_name)) for rows in inbox.tables[ROWS.name])


def _seal(kinds: Sequence[Kind], inbox: Inbox) -> Iterator[Parcel]:
    for kind in kinds:
        for rows in inbox.tables.get(kind.name, ()):
            yield from (Parcel(_SEALED, sealed(inbox.shard, kind, piece)) for piece in pieces(rows))


def _translated(names: Mapping[str, str]) -> Column:
    return F.create_map(*(F.lit(name) for pair in names.items() for name in pair))[F.col("kind")].alias("kind")


def _unseal(tasks: Sequence[tuple[list[str], Filter]], kinds: Sequence[Kind], inbox: Inbox) -> Iterator[Parcel]:
    by_name = {_KIND_NAMES[kind]: kind for kind in kinds}
    for paths, kept in (tasks[at] for at in inbox.column(SCANNED, "id")):
        for parcels in row_groups(paths):
            held = defaultdict(list)
            for shard, name, data in zip(
                parcels["block"].to_pylist(), parcels["kind"].to_pylist(), parcels["data"], strict=True
            ):
                if name in by_name:
                    held[by_name[name], shard].append(renamed(unpack(data.as_buffer()), current_name))
            yield from (Parcel(kind, kept(pa.concat_tables(tables)), shard) for (kind, shard), tables in held.items())


def _with_current_names(kinds: Sequence[Kind], kept: Filter, inbox: Inbox) -> Iterator[Parcel]:
    for kind in kinds:
        yield from (Parcel(kind, kept(renamed(rows, current_name))) for rows in inbox.tables.get(kind.name, ()))
