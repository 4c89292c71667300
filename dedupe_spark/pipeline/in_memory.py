"""Run the pipeline's own matching stages in this process, for experiments and tests that need no JVM."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa

from dedupe_spark.arrays import hash_strings, mix, positions_in
from dedupe_spark.clustering.kinds import MEMBERSHIP
from dedupe_spark.config.loader import ConfigSource, load_config
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.features.kinds import RAW
from dedupe_spark.features.raw import raw_name
from dedupe_spark.inference.judge import Judge
from dedupe_spark.inference.notes import Notes
from dedupe_spark.inference.references import bind_to_columns
from dedupe_spark.inference.resolve import resolve_config, sample_size
from dedupe_spark.pipeline.matching import Job, Matched, Options
from dedupe_spark.pipeline.pipeline import match
from dedupe_spark.records.distribute_stage import as_sampled
from dedupe_spark.scoring.model.file import TunedModel
from dedupe_spark.spark.in_memory import MemoryShards
from dedupe_spark.spark.parcels import owner_of, route
from dedupe_spark.spark.shards import Shards


@dataclass(frozen=True)
class MemoryTable:
    record_hashes: np.ndarray  # of each row
    config: Config
    notes: Notes
    raw: Shards


def load_table(
    records: pd.DataFrame, config: ConfigSource = None, tuned: TunedModel | None = None, judge: Judge | None = None
) -> MemoryTable:
    """Do in memory what `prepare` does, for a table of text with unique ids."""
    table = as_arrow(records)
    bound = bind_to_columns(load_config(config), table.column_names)
    record_hashes = hashes_of_ids(records[bound.id])
    sample = as_sampled(table.take(np.argsort(record_hashes)[: sample_size(table.num_columns)]))
    resolved, notes = resolve_config(bound, sample, len(table), tuned, judge)
    return MemoryTable(record_hashes, resolved, notes, raw_shards(records, resolved))


def hashes_of_ids(ids: Iterable[str]) -> np.ndarray:
    return (mix(hash_strings(pa.array(list(ids), pa.string()))) >> np.uint64(1)).astype(np.int64)


def raw_shards(records: pd.DataFrame, config: Config) -> Shards:
    table, record_hashes, count = as_arrow(records), hashes_of_ids(records[config.id]), config.partitions or 1
    source = table[config.source] if config.source else pa.nulls(len(table), pa.string())
    raw = pa.table(
        {"record_hash": record_hashes, "id": table[config.id], "source": source}
        | {raw_name(name): table[name] for name in table.column_names}
    )
    return cast(Shards, MemoryShards([], count).scatter(route(RAW, raw, owner_of(record_hashes, count))))


def as_arrow(records: pd.DataFrame) -> pa.Table:
    schema = pa.schema(dict.fromkeys(records.columns, pa.string()))
    return pa.Table.from_pandas(records, schema, preserve_index=False).combine_chunks()


def match_table(
    table: MemoryTable, options: Options | None = None, decided: Sequence[ResolvedDecision] = ()
) -> Matched:
    return match(table.raw, job_for(table, options), decided)


def job_for(table: MemoryTable, options: Options | None = None) -> Job:
    return Job(table.config, len(table.record_hashes), replace(options or Options(), components="driver"))


def cluster_of_each_row(table: MemoryTable, matched: Matched) -> np.ndarray:
    clusters, found = table.record_hashes.copy(), matched.clustered.tables.collect(MEMBERSHIP)
    clusters[positions_in(table.record_hashes, found.column(MEMBERSHIP, "record_hash"))] = found.column(
        MEMBERSHIP, "cluster"
    )
    return clusters


def clusters_of(records: pd.DataFrame, config: ConfigSource = None) -> np.ndarray:
    """Each row's cluster, for a table of text with unique ids."""
    table = load_table(records, config)
    return cluster_of_each_row(table, match_table(table))
