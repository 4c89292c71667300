"""Run shards whose parcels are in files. The driver lists where each is, so Spark has nothing to shuffle.

A listing is a table of PACKED rows. Each job is one stage over a range, with a task for each shard.
"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import to_numpy
from dedupe_spark.spark.calls import PACKED_ROWS, collect_packed
from dedupe_spark.spark.packing import PACKED, pack, unpack
from dedupe_spark.spark.tasks import Batches, map_batches, one_task_each
from dedupe_spark.spark.work_area import WorkArea, not_shared

_MOST_BYTES_ON_THE_DRIVER = 4 << 20  # which it has matched before Spark could start a worker


def of_kinds(listing: pa.Table, kinds: Iterable[str] | None) -> pa.Table:
    return listing if kinds is None else listing.filter(pc.is_in(listing["kind"], pa.array(kinds, pa.string())))


def delivered(listing: pa.Table) -> pa.Table:
    return listing.set_column(PACKED.names.index("shard"), "shard", listing["destination"])


def listing_of(batches: Batches) -> pa.Table:
    return pa.Table.from_batches(batches, PACKED)


def spread(listing: pa.Table, tasks: int) -> np.ndarray:
    """A task for each parcel, with neighbours together."""
    return np.arange(len(listing)) * tasks // max(len(listing), 1)


def run_tasks(
    work: WorkArea, listing: pa.Table, tasks: np.ndarray, run: Callable[[Batches], Batches], name: str, shards: int
) -> pa.Table:
    """Give each task its rows of the listing, and gather the PACKED rows that they give. One small shard runs here."""
    if not len(listing) or (shards == 1 and _size_of(listing) <= _MOST_BYTES_ON_THE_DRIVER):
        return listing_of(run(listing.to_batches()))
    numbers, tasks = np.unique(tasks, return_inverse=True)
    with work.scratch() as folder:
        # In a file, since it grows with the square of the shards, and each task would carry all of it.
        (path := Path(folder, "listing.arrows")).parent.mkdir(parents=True)
        path.write_bytes(pack(listing.append_column("task", pa.array(tasks))))

        def run_own(batches: Batches) -> Iterator[pa.RecordBatch]:
            rows = unpack(path.read_bytes())
            for task in (number for batch in batches for number in batch["id"].to_pylist()):
                yield from run(rows.filter(to_numpy(rows["task"]) == task).to_batches())

        each_task = one_task_each(work, numbers)
        return checked(work, collect_packed(map_batches(work, each_task, run_own, PACKED_ROWS, name)))


def checked(work: WorkArea, listing: pa.Table) -> pa.Table:
    """The listing, if the driver sees its files."""
    if not all(file.exists() for file in _files_of(listing)):
        raise not_shared(str(work.folder))
    return listing


def _files_of(listing: pa.Table) -> Iterator[Path]:
    return map(Path, listing["file"].drop_null().unique().to_pylist())


def _size_of(listing: pa.Table) -> int:
    return sum(file.stat().st_size for file in _files_of(listing))
