"""Leave a run's state in a folder with no JVM, so that `label`, `tune` and an audit can work from it."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.config.loader import ConfigSource
from dedupe_spark.pipeline.in_memory import MemoryBlocks, MemoryTable, cluster_of_each_row, load_table
from dedupe_spark.pipeline.pipeline import Matched, Options, match
from dedupe_spark.progress import Progress
from dedupe_spark.publishing import state
from dedupe_spark.publishing.output import REPORT
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.scoring.model.file import ModelSource, apply_model, read_model
from dedupe_spark.spark.parcels import Parcel, pack
from dedupe_spark.spark.shards import Blocks
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.shard_files import part_name
from dedupe_spark.storage.workspace import Folder


class MemoryRun(StoredRun):
    """Its blocks stay in this process."""

    def blocks(self, *kinds: str) -> Blocks:
        held = [
            (block, Parcel(kind, rows, block))
            for block in range(self.block_count)
            for kind in kinds
            for rows in self.parcels(kind, block)
        ]
        return cast(Blocks, MemoryBlocks(held, self.block_count))


@dataclass(frozen=True)
class Ran:
    run: MemoryRun
    table: MemoryTable
    matched: Matched
    clusters: np.ndarray  # of each row


def run_in_memory(records: pd.DataFrame, path: Path, config: ConfigSource = None, model: ModelSource = None) -> Ran:
    untuned, tuned, progress = load_table(records, config), read_model(model), Progress()
    table = replace(untuned, config=apply_model(untuned.config, tuned))
    options = Options(components="driver", model=tuned.model) if tuned else Options(components="driver")
    matched = match(table.raw, len(records), 2, table.config, options, progress)
    clusters, folder = cluster_of_each_row(table, matched), Folder(Storage(None), str(path))

    schema = pa.schema(dict.fromkeys(records.columns, pa.string()))
    values = pa.Table.from_pandas(records, schema, preserve_index=False)
    ids = values[table.config.id]
    sources = values[table.config.source] if table.config.source else pa.nulls(len(ids), pa.string())
    columns = {f"c{at}": column for at, column in enumerate(values.columns)}
    folder.write_small(pa.table({"number": table.numbers, "source": sources, "id": ids} | columns), state.RECORDS)
    folder.write_small(pa.table({"source": sources, "record_id": ids, "cluster_id": clusters.astype(str)}), "members")
    folder.write_small(state.decisions_table([]), "decisions")
    log_counts = matched.matcher.frequencies.log_counts
    slots = np.flatnonzero(log_counts)
    folder.write_small(pa.table({"slot": slots, "log_count": log_counts[slots]}), state.FREQUENCIES)
    _write_blocks(matched.records.only("records", "around"), path / state.FEATURES)
    _write_blocks(matched.candidates, path / state.CANDIDATES)
    manifest = {
        "version": state.VERSION,
        "runs": [path.name],
        "records": len(records),
        "departed": 0,
        "identity": [table.config.id, table.config.source],
        "columns": from_arrow_schema(schema).jsonValue(),
        "blocks": table.raw.count,
        "config": table.config.model_dump(mode="json", exclude_defaults=True),
        "config_before_model": untuned.config.model_dump(mode="json", exclude_defaults=True),
        "model": matched.matcher.model.as_json(),
        "fit": asdict(matched.matcher.fit),
    }
    (path / state.MANIFEST).write_text(json.dumps(manifest))
    (path / REPORT).write_text(json.dumps({"stages": progress.stages}))
    return Ran(MemoryRun(folder), table, matched, clusters)


def _write_blocks(blocks: Blocks, path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)
    for block in range(blocks.count):
        parcels = [parcel for home, parcel in cast(MemoryBlocks, blocks).held if home == block]
        rows = {"kind": [parcel.kind for parcel in parcels], "data": [pack(parcel.rows) for parcel in parcels]}
        pq.write_table(pa.table(rows), path / f"{part_name(block)}.parquet")
