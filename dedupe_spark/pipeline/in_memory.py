"""Run the pipeline's own matching stages in this process, for experiments and tests that need no JVM."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from dedupe_spark.arrays import hash_strings, mix, positions_in, to_numpy
from dedupe_spark.config.loader import ConfigSource, load_config
from dedupe_spark.config.models import Config
from dedupe_spark.features.raw import raw_name
from dedupe_spark.inference.references import bind_to_columns
from dedupe_spark.inference.resolve import SAMPLE_ROWS, resolve_config
from dedupe_spark.pipeline.pipeline import Matched, Options, match
from dedupe_spark.progress import Progress
from dedupe_spark.spark.parcels import Inbox, Parcel, Step, owner_of, route
from dedupe_spark.spark.shards import Blocks


@dataclass(frozen=True)
class MemoryBlocks:
    """Stands in for `Blocks`. A parcel is kept with the block that holds it."""

    held: list[tuple[int, Parcel]]
    count: int

    def scatter(self, parcels: Iterable[Parcel]) -> "MemoryBlocks":
        return MemoryBlocks([(parcel.destination, parcel) for parcel in parcels if len(parcel.rows)], self.count)

    def deliver(self) -> "MemoryBlocks":
        return self.scatter(parcel for _, parcel in self.held)

    def step(self, step: Step) -> "MemoryBlocks":
        inboxes = (self._inbox(block) for block in sorted({block for block, _ in self.held}))
        return MemoryBlocks(
            [(inbox.block, parcel) for inbox in inboxes for parcel in step(inbox) if len(parcel.rows)], self.count
        )

    def only(self, *kinds: str) -> "MemoryBlocks":
        return MemoryBlocks([entry for entry in self.held if entry[1].kind in kinds], self.count)

    def __add__(self, other: "MemoryBlocks") -> "MemoryBlocks":
        return MemoryBlocks(self.held + other.held, self.count)

    def collect(self, *kinds: str) -> Inbox:
        return self.only(*kinds)._inbox(None)

    def share(self, value: Any) -> Any:
        return SimpleNamespace(value=value)

    def keep(self) -> "MemoryBlocks":
        return self

    def release(self) -> None:
        """Python frees what is no longer used."""

    def _inbox(self, wanted: int | None) -> Inbox:
        tables = defaultdict(list)
        for block, parcel in self.held:
            if wanted in (None, block):
                tables[parcel.kind].append(parcel.rows)
        return Inbox(wanted or 0, self.count, dict(tables))


@dataclass(frozen=True)
class MemoryTable:
    numbers: np.ndarray  # of each row
    config: Config
    raw: Blocks


def load_table(records: pd.DataFrame, config: ConfigSource = None) -> MemoryTable:
    """From a table of text with unique ids."""
    table = pa.Table.from_pandas(records, pa.schema(dict.fromkeys(records.columns, pa.string())), preserve_index=False)
    table = table.combine_chunks()
    bound = bind_to_columns(load_config(config), table.column_names)
    numbers = (mix(hash_strings(table[bound.id].combine_chunks())) >> np.uint64(1)).astype(np.int64)
    resolved, _ = resolve_config(bound, table.take(np.argsort(numbers)[:SAMPLE_ROWS]), len(table))
    source = table[resolved.source] if resolved.source else pa.nulls(len(table), pa.string())
    raw = pa.table(
        {"number": numbers, "id": table[resolved.id], "source": source}
        | {raw_name(name): table[name] for name in table.column_names}
    )
    count = resolved.partitions or 1
    return MemoryTable(
        numbers, resolved, cast(Blocks, MemoryBlocks([], count).scatter(route("raw", raw, owner_of(numbers, count))))
    )


def match_table(table: MemoryTable, *, keep_distinct: bool = False) -> Matched:
    return match(table.raw, len(table.numbers), 2, table.config, Options(keep_distinct, "driver"), Progress())


def cluster_of_each_row(table: MemoryTable, matched: Matched) -> np.ndarray:
    clusters, found = table.numbers.copy(), matched.clustered.tables.collect("membership")
    if "membership" in found:
        clusters[positions_in(table.numbers, found["membership"]["number"])] = to_numpy(found["membership"]["cluster"])
    return clusters
