"""Leave a run's state in a folder with no JVM, so that `label`, `tune` and an audit can work from it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.config.loader import ConfigSource
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.pipeline.in_memory import MemoryTable, cluster_of_each_row, job_for, load_table
from dedupe_spark.pipeline.matching import Matched, Options
from dedupe_spark.pipeline.pipeline import match
from dedupe_spark.publishing import state
from dedupe_spark.publishing.index import CANDIDATES_TABLE, FEATURES_TABLE
from dedupe_spark.publishing.run_files import MANIFEST, REPORT
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.publishing.stored_shards import renamed, sealed, stored_name
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.scoring.model.applying import apply_model
from dedupe_spark.scoring.model.file import ModelSource, read_model
from dedupe_spark.spark.in_memory import MemoryShards
from dedupe_spark.spark.kinds import Kind
from dedupe_spark.spark.parcels import Parcel
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.workspace import Folder


class MemoryRun(StoredRun):
    """A stored run whose shards stay in this process."""

    def shards(self, *kinds: Kind, work: WorkArea | None = None) -> Shards:
        held = [
            (shard, Parcel(kind, rows, shard))
            for shard in range(self.shard_count)
            for kind in kinds
            for rows in self.parcels(kind, shard)
        ]
        return cast(Shards, MemoryShards(held, self.shard_count))


@dataclass(frozen=True)
class Ran:
    run: MemoryRun
    table: MemoryTable
    matched: Matched
    clusters: np.ndarray  # of each row


def run_in_memory(records: pd.DataFrame, path: Path, config: ConfigSource = None, model: ModelSource = None) -> Ran:
    """Match a table of text, and leave in `path` what the analysis commands read."""
    tuned = read_model(model)
    untuned = load_table(records, config, tuned)
    table = replace(untuned, config=apply_model(untuned.config, tuned))
    job = job_for(table, Options(model=tuned.model) if tuned else None)
    matched, folder = match(table.raw, job), Folder(Storage(None), str(path))
    clusters, scored = cluster_of_each_row(table, matched), matched.scored

    schema = pa.schema(dict.fromkeys(records.columns, pa.string()))
    values = pa.Table.from_pandas(records, schema, preserve_index=False)
    ids = values[table.config.id]
    sources = values[table.config.source] if table.config.source else pa.nulls(len(ids), pa.string())
    columns = {f"c{at}": column for at, column in enumerate(values.columns)}
    rows = pa.table({"record_hash": table.record_hashes, "source": sources, "id": ids} | columns)
    folder.write_small(renamed(rows, stored_name), state.RECORDS_TABLE)
    folder.write_small(pa.table({"source": sources, "record_id": ids, "cluster_id": clusters.astype(str)}), "members")
    folder.write_small(state.decisions_table([]), "decisions")
    folder.write_small(_sealed(scored.records, FEATURES, NEIGHBOURS), FEATURES_TABLE)
    folder.write_small(_sealed(scored.judged.pairs, SCORED), CANDIDATES_TABLE)
    for name, counts in state.matcher_tables(scored.matcher).items():
        folder.write_small(counts, name)
    manifest = {
        "version": state.VERSION,
        "runs": [path.name],
        "records": len(records),
        "departed": 0,
        "identity": [table.config.id, table.config.source],
        "columns": from_arrow_schema(schema).jsonValue(),
        **state.matching_details(scored.matcher, untuned.config, table.raw.count),
    }
    (path / MANIFEST).write_text(json.dumps(manifest))
    (path / REPORT).write_text(json.dumps({"stages": job.progress.stages}))
    return Ran(MemoryRun(folder), table, matched, clusters)


def _sealed(shards: Shards, *kinds: Kind) -> pa.Table:
    inboxes = map(cast(MemoryShards, shards).inbox, range(shards.count))
    rows = [sealed(inbox.shard, kind, inbox[kind]) for inbox in inboxes for kind in kinds if kind in inbox]
    return pa.concat_tables(rows or [sealed(0, kinds[0], kinds[0].schema.empty_table())])
