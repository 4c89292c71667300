"""The part of a run's state that has rows for each record or pair: what an update searches, and then revises."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from dedupe_spark.candidates.kinds import LONE_WORDS, SKETCHES
from dedupe_spark.clustering.kinds import COMPONENTS
from dedupe_spark.clustering.touched_stage import Touched
from dedupe_spark.features.kinds import FEATURES, JUNK, VOID_KEYS
from dedupe_spark.publishing.stored_shards import filter_sealed, keep_shards, shards_to_store
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.spark.kinds import Kind
from dedupe_spark.spark.selections import to_count
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.stored import Revised, Stored

FEATURES_TABLE, CANDIDATES_TABLE, LOOKUP_TABLE = "state/features", "state/candidates", "state/lookup"
INDEX_TABLES = {
    FEATURES_TABLE: (FEATURES, NEIGHBOURS),
    CANDIDATES_TABLE: (SCORED,),
    LOOKUP_TABLE: (SKETCHES, LONE_WORDS, JUNK, VOID_KEYS, COMPONENTS),  # only in a run that has a snapshot
}
INDEX_KINDS = tuple(kind for kinds in INDEX_TABLES.values() for kind in kinds)


def index_tables(index: Shards) -> dict[str, DataFrame]:
    return {name: shards_to_store(index, *kinds) for name, kinds in INDEX_TABLES.items()}


def revised_index(tables: Mapping[str, Stored], touched: Touched, new: Shards, shards: int) -> dict[str, Revised]:
    """The stored tables, with `new` in place of their rows for the touched records."""
    kept = partial(_untouched_parcels, new.share(touched))
    added = index_tables(to_count(new, INDEX_KINDS, shards))
    return {name: Revised(new.work, tables[name], kept, rows) for name, rows in added.items()}


def load_index(
    work: WorkArea, tables: Mapping[str, Stored], shards: int, kinds: Sequence[Kind] = INDEX_KINDS
) -> Shards:
    holding = [tables[name] for name, held in INDEX_TABLES.items() if set(held).intersection(kinds)]
    return keep_shards(work, holding, shards, *kinds)


def _untouched_parcels(touched: Any, parcels: pa.Table) -> pa.Table:
    return filter_sealed(touched.value.untouched, parcels)
