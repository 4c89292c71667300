"""Keep blocks in a folder as they are, whatever their columns: a Parquet row for each parcel, in Arrow's format."""

from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark import schemas
from dedupe_spark.spark.parcels import Inbox, Parcel, pack, unpack
from dedupe_spark.spark.shards import Blocks, BlockTable
from dedupe_spark.storage.workspace import Folder

_STORED = schemas.schema(block=T.IntegerType(), kind=T.StringType(), data=T.BinaryType())


def as_stored(blocks: Blocks) -> BlockTable:
    """For `Folder.store`."""
    return BlockTable(blocks.step_each(_seal), "sealed", _STORED)


def load_blocks(folder: Folder, name: str, count: int, *kinds: str) -> Blocks:
    """Each parcel in the block that held it. `count` must be what it was."""
    rows = folder.storage.read_parquet(f"{folder.path}/{name}", _STORED)
    rows = rows.where(F.col("kind").isin(*kinds)) if kinds else rows
    return Blocks.from_packed(rows, count).deliver()


def read_parcels(folder: Folder, name: str, kind: str, block: int | None = None) -> Iterator[pa.Table]:
    """On the driver, a parcel at a time: those of one block, or of all."""
    for batch in folder.batches(name, block=block):
        for held, data in zip(batch["kind"].to_pylist(), batch["data"], strict=True):
            if held == kind:
                yield unpack(data.as_buffer())


def _seal(inbox: Inbox) -> Iterator[Parcel]:
    for kind, parcels in inbox.tables.items():
        for rows in parcels:
            columns = {"block": pa.array([inbox.block], pa.int32()), "kind": [kind], "data": [pack(rows)]}
            yield Parcel("sealed", pa.table(columns))
