"""A stored table's part files on a mounted disk. Taking their rows through the JVM would be several times slower."""

import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dedupe_spark.spark.packing import gathered

Filter = Callable[[pa.Table], pa.Table]
_SMALL_PART_BYTES = 16 << 20


def bundles_of(sizes: Mapping[str, int]) -> list[list[str]]:
    """The parts, with the small ones in bundles, so that those which each update adds do not pile up."""
    bundles: list[list[str]] = []
    for path in sorted(sizes, key=lambda path: (sizes[path], path)):
        if not bundles or sum(map(sizes.__getitem__, bundles[-1])) >= _SMALL_PART_BYTES:
            bundles.append([])
        bundles[-1].append(path)
    return bundles[::-1]


def row_groups(paths: Sequence[str]) -> Iterator[pa.Table]:
    for path in paths:
        with pq.ParquetFile(path, memory_map=True) as file:
            yield from (file.read_row_group(group, use_threads=False) for group in range(file.num_row_groups))


def rewrite(paths: Sequence[str], kept: Filter, target: Path) -> None:
    """Write what the filter keeps of these parts as one."""
    schema = pq.read_schema(paths[0])  # with Spark's own notes on its types and calendar
    write_part(map(kept, row_groups(paths)), schema, target)


def write_part(tables: Iterable[pa.Table], schema: pa.Schema, target: Path) -> None:
    """The part appears whole, so a task may safely run twice."""
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    # Rows in hash order give statistics nothing to skip, and most columns soon outgrow a dictionary.
    options = {"write_statistics": False, "dictionary_pagesize_limit": 1 << 16, "store_decimal_as_integer": True}
    options["use_dictionary"] = pa.binary() not in schema.types  # which would hash whole parcels
    compression = "zstd" if target.parent.parent.name == "state" else "snappy"  # which every reader knows
    with pq.ParquetWriter(draft, schema, compression=compression, **options) as writer:
        for rows in gathered((rows.cast(schema) for rows in tables), lambda rows: rows.nbytes):
            writer.write_table(pa.concat_tables(rows))
    draft.replace(target)


def rows_in(paths: Iterable[str | Path]) -> int:
    return sum(pq.read_metadata(path).num_rows for path in paths)


def share_parts(paths: Iterable[str], folder: Path) -> None:
    """Give another run these very parts. With hard links, either run may be deleted and the other stays whole."""
    folder.mkdir(parents=True)
    for path in map(Path, paths):
        try:
            (folder / path.name).hardlink_to(path)
        except OSError:  # a mount without links
            shutil.copyfile(path, folder / path.name)
