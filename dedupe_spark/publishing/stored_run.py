"""A finished run, read through Arrow on this machine. A local folder needs no JVM."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import types as T

from dedupe_spark.arrays import Array, is_in, to_numpy
from dedupe_spark.decisions.history import Decision
from dedupe_spark.errors import InputError
from dedupe_spark.features.frequencies import frequencies_from
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.publishing.index import SUPERSEDED_TABLE, IndexLayout
from dedupe_spark.publishing.output import Output
from dedupe_spark.publishing.recipe import load_recipe
from dedupe_spark.publishing.run_files import MANIFEST, REPORT
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.publishing.state import (
    FREQUENCIES_TABLE,
    RECORDS_TABLE,
    WORDS_TABLE,
    decision_of,
    read_manifest,
    refuse_links,
    require_whole,
)
from dedupe_spark.publishing.stored_shards import (
    current_name,
    read_parcels,
    renamed,
    sealed_table,
    stored_name,
)
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.pair_rows import beside_neighbourhoods, touching
from dedupe_spark.scoring.signals.habits import WordHabits
from dedupe_spark.scoring.verdicts import Outcome, outcomes_of
from dedupe_spark.spark.kinds import Kind
from dedupe_spark.spark.parcels import owner_of
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.stored import Stored
from dedupe_spark.storage.workspace import Folder


def open_run(path: str, storage: Storage | None = None) -> "StoredRun":
    """The published run of an output folder, or the run whose own folder this is. Remote ones need `storage`."""
    return StoredRun(run_folder(path, storage or Storage(None)))


def holds_a_run(path: str, storage: Storage) -> bool:
    """Whether this is an output folder or a run's own, and not a table."""
    return any(storage.exists(f"{path}/{name}") for name in (MANIFEST, "LATEST", "runs"))


def run_folder(path: str, storage: Storage) -> Folder:
    if storage.exists(f"{path}/{MANIFEST}"):
        return Folder(storage, storage.absolute(path))
    output = Output(storage, path)
    if (run_id := output.latest()) is None:
        raise InputError(f"No run is published in {output.path}. Give the folder that was the --output of `run`.")
    return output.run(run_id)


class StoredRun(RunReader):
    def __init__(self, folder: Folder) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        refuse_links(folder, self.manifest)
        if "blocks" not in self.manifest:
            raise InputError(f"{folder.path} was written without its scored candidates. Run the job again.")
        self.shard_count: int = self.manifest["blocks"]
        self.record_count: int = self.manifest["records"]
        self.columns = T.StructType.fromJson(self.manifest["columns"])
        self.recipe = load_recipe(folder)
        self._whole_tables: set[str] = set()

    @cached_property
    def report(self) -> dict[str, Any]:
        return json.loads(self.folder.storage.read_text(f"{self.folder.path}/{REPORT}"))

    @cached_property
    def matcher(self) -> Matcher:
        slots = self.folder.read_small(FREQUENCIES_TABLE)
        counted = self.manifest.get("snapshot", self.manifest)["records"]
        frequencies = frequencies_from(to_numpy(slots["slot"]), to_numpy(slots["log_count"]), counted)
        model, fit = self.recipe.model, TableFit(**self.manifest["fit"])
        fit = replace(fit, traits=model.unfitted(self.config).traits | fit.traits)
        has_words = self.manifest["version"] > 1
        habits = WordHabits.from_table(self.folder.read_small(WORDS_TABLE)) if has_words else WordHabits.usual()
        return Matcher(self.config, frequencies, habits, model, fit, self.manifest.get("contradicted", {}))

    @cached_property
    def index(self) -> IndexLayout:
        if not self.manifest.get("snapshot", {}).get("is_revised"):
            return IndexLayout(self.shard_count)
        superseded = self._holding(SUPERSEDED_TABLE).read_small(SUPERSEDED_TABLE)
        return IndexLayout(self.shard_count, to_numpy(superseded["record_hash"]))

    @cached_property
    def outcomes(self) -> list[Outcome]:
        stored = self.manifest.get("outcomes")  # the first release stored none, and had today's
        return list(map(Outcome.from_json, stored)) if stored else outcomes_of(self.config)

    def batches(self, table: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        stored = list(map(stored_name, columns)) if table == RECORDS_TABLE else columns
        return (rows.rename_columns(list(columns)) for rows in self._holding(table).batches(table, stored))

    def rows_where(
        self, table: str, column: str, values: Collection[Any] | Array, columns: Sequence[str] = ()
    ) -> pa.Table:
        if table != RECORDS_TABLE:
            return self._holding(table).rows_where(table, column, values, list(columns) or None)
        rows = self._holding(table).rows_where(
            table, stored_name(column), values, list(map(stored_name, columns)) or None
        )
        return renamed(rows, current_name)

    def decisions(self) -> list[Decision]:
        rows = (row for row in self.folder.read_small("decisions").to_pylist() if row["is_current"])
        return list(map(decision_of, rows))

    def parcels(self, kind: Kind, shard: int | None = None) -> Iterator[pa.Table]:
        for name, kept in self.index.tables_of(kind):
            yield from filter(len, map(kept, read_parcels(self._holding(name), name, kind, shard)))

    def candidates_of(self, record_hashes: Array) -> list[dict[str, Any]]:
        return [row for pairs in self.parcels(SCORED) for row in touching(pairs, record_hashes).to_pylist()]

    def features(self, record_hashes: Array) -> pa.Table:
        record_hashes = np.asarray(record_hashes, np.int64)
        records, neighbours = (
            pa.concat_tables(
                rows.filter(is_in(to_numpy(rows["record_hash"]), record_hashes))
                for shard in np.unique(owner_of(record_hashes, self.shard_count)).tolist()
                for rows in self.parcels(kind, shard)
            )
            for kind in (FEATURES, NEIGHBOURS)
        )
        return beside_neighbourhoods(records.sort_by("record_hash"), neighbours).combine_chunks()

    def shards(self, *kinds: Kind, work: WorkArea | None = None) -> Shards:
        return self.index.load(work or WorkArea(self.folder.storage.spark), self._index_tables(kinds), *kinds)

    def kept_shards(self, *kinds: Kind, work: WorkArea | None = None) -> Shards:
        if not (work and work.has_parcel_files):
            return super().kept_shards(*kinds, work=work)
        return self.index.keep(work, self._index_tables(kinds), kinds)

    def _index_tables(self, kinds: Sequence[Kind]) -> dict[str, Stored]:
        return {name: sealed_table(self._holding(name), name) for name, _ in self.index.tables_of(*kinds)}

    def _holding(self, table: str) -> Folder:
        """The run's folder, once this table is known to be whole there."""
        if table not in self._whole_tables:
            require_whole(self.folder, table)
            self._whole_tables.add(table)
        return self.folder
