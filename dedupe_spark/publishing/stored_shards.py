"""Store shards in `state/` as they are, whatever their columns: a Parquet row for each parcel, in Arrow's format.

The state's format has names of its own for some kinds and columns, and only this file knows them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark import schemas
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.spark.kinds import RECORD, SHARD, TEXT, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel, pack, unpack
from dedupe_spark.spark.shards import Shards, ShardTable
from dedupe_spark.storage.workspace import Folder

_KIND_NAMES = {FEATURES: "records", NEIGHBOURS: "around", SCORED: "candidates"}
_COLUMN_NAMES = {"record_hash": "number", "unique_source": "lone_source"}
_CURRENT_NAMES = {stored: name for name, stored in _COLUMN_NAMES.items()}
_SEALED = declare("sealed parcels", block=SHARD, kind=TEXT, data=pa.binary())
_STORED_ROWS = declare("stored rows", number=RECORD, source=TEXT, id=TEXT)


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


def records_to_store(records: Records) -> ShardTable:
    """The records as `state/records` holds them."""
    rows = records.shards.only(ROWS).step_each(_with_stored_names)
    return ShardTable(rows, _STORED_ROWS, stored_records_schema(records.columns))


def shards_to_store(shards: Shards, *kinds: Kind) -> ShardTable:
    """The parcels of these kinds, as a table for `Folder.store`."""
    return ShardTable(shards.only(*kinds).step_each(partial(_seal, kinds)), _SEALED, from_arrow_schema(_SEALED.schema))


def load_shards(folder: Folder, name: str, count: int, *kinds: Kind) -> Shards:
    """Read each stored parcel into the shard that held it. `count` must be what it was."""
    rows = folder.storage.read_parquet(f"{folder.path}/{name}", from_arrow_schema(_SEALED.schema))
    rows = rows.where(F.col("kind").isin([_KIND_NAMES[kind] for kind in kinds]))
    return Shards.from_packed(rows, count).deliver().step_each(_with_current_names)


def read_parcels(folder: Folder, name: str, kind: Kind, shard: int | None = None) -> Iterator[pa.Table]:
    """Read stored parcels on the driver, one at a time: those of one shard, or of all."""
    for batch in folder.batches(name, shard=shard):
        for held, data in zip(batch["kind"].to_pylist(), batch["data"], strict=True):
            if held == _KIND_NAMES[kind]:
                yield renamed(unpack(data.as_buffer()), current_name)


def _seal(kinds: Sequence[Kind], inbox: Inbox) -> Iterator[Parcel]:
    """A step that turns each parcel of these kinds into its stored row."""
    for kind in kinds:
        for rows in inbox.tables.get(kind.name, ()):
            row = [inbox.shard], [_KIND_NAMES[kind]], [pack(renamed(rows, stored_name))]
            yield Parcel(_SEALED, pa.table(list(row), schema=_SEALED.schema))


def _with_stored_names(inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(_STORED_ROWS, renamed(inbox.chunked(ROWS), stored_name))


def _with_current_names(inbox: Inbox) -> Iterator[Parcel]:
    for kind, name in _KIND_NAMES.items():
        yield from (Parcel(kind, renamed(rows, current_name)) for rows in inbox.tables.get(name, ()))
