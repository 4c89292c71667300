"""A finished run, read through Arrow on this machine. A local folder needs no JVM."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import types as T

from dedupe_spark.arrays import Array, is_in, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import Decision, RecordKey
from dedupe_spark.errors import InputError
from dedupe_spark.features.frequencies import frequencies_from
from dedupe_spark.publishing.output import REPORT, Output
from dedupe_spark.publishing.state import CANDIDATES, FEATURES, FREQUENCIES, MANIFEST, RECORDS, ends_of, read_manifest
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.pair_rows import beside_neighbourhoods
from dedupe_spark.spark.parcels import owner_of
from dedupe_spark.spark.shards import Blocks
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.parcel_files import load_blocks, read_parcels
from dedupe_spark.storage.workspace import Folder


def open_run(path: str, storage: Storage | None = None) -> "StoredRun":
    """The published run of an output folder, or the run whose own folder this is. Remote ones need `storage`."""
    storage = storage or Storage(None)
    if storage.exists(f"{path}/{MANIFEST}"):
        return StoredRun(Folder(storage, storage.absolute(path)))
    output = Output(storage, path)
    if (run_id := output.latest()) is None:
        raise InputError(f"No run is published in {output.path}. Give the folder that was the --output of `run`.")
    return StoredRun(output.run(run_id))


class StoredRun:
    """Whatever returns an iterator holds only one part of the table at a time."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        if "blocks" not in self.manifest:
            raise InputError(f"{folder.path} was written without its scored candidates. Run the job again.")
        self.block_count: int = self.manifest["blocks"]
        self.record_count: int = self.manifest["records"]
        self.columns = T.StructType.fromJson(self.manifest["columns"])
        self.config = Config.model_validate(self.manifest["config"])
        self.untuned_config = Config.model_validate(self.manifest["config_before_model"])

    @cached_property
    def report(self) -> dict[str, Any]:
        return json.loads(self.folder.storage.read_text(f"{self.folder.path}/{REPORT}"))

    @cached_property
    def matcher(self) -> Matcher:
        slots = self.folder.read_small(FREQUENCIES)
        frequencies = frequencies_from(to_numpy(slots["slot"]), to_numpy(slots["log_count"]), self.record_count)
        return Matcher(
            self.config, frequencies, Model.from_json(self.manifest["model"]), TableFit(**self.manifest["fit"])
        )

    def batches(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """A published table, in the order of its files."""
        return self.folder.batches(table, columns)

    def rows_where(self, table: str, column: str, values: Collection[Any] | Array) -> pa.Table:
        """The rows of a published table that have one of these values in this column."""
        return self.folder.rows_where(table, column, values)

    def numbers_of(self, ids: Collection[str]) -> dict[RecordKey, int]:
        """Every record that has one of these ids."""
        rows = self.folder.rows_where(RECORDS, "id", ids, ["source", "id", "number"]).to_pylist()
        return {RecordKey(row["source"], row["id"]): row["number"] for row in rows}

    def records(self, numbers: Array) -> pa.Table:
        """In order of number: `number`, `source`, `id`, and the input's columns as `c0`, `c1` and so on."""
        return self.folder.rows_where(RECORDS, "number", numbers).sort_by("number")

    def texts(self, numbers: Array) -> pa.Table:
        """The input's columns of these records as text, under their own names, in order of number."""
        rows = self.records(numbers)
        return pa.table({name: _as_text(rows[f"c{at}"]) for at, name in enumerate(self.columns.names)})

    def decisions(self) -> list[Decision]:
        """Those that hold."""
        rows = (row for row in self.folder.read_small("decisions").to_pylist() if row["is_current"])
        return [Decision(*ends_of(row), row["verdict"], row["decided_by"], row["decided_at"]) for row in rows]

    def parcels(self, kind: str, block: int | None = None) -> Iterator[pa.Table]:
        """Normalised "records", their neighbourhoods in "around", or "candidates".

        A record is in the block that owns its number, and a candidate in that of `left`, the lower number. Candidates
        have `left`, `right`, `score`, and `rung` and `outcome` as positions in `RUNGS` and `outcomes_of(config)`.
        """
        return read_parcels(self.folder, CANDIDATES if kind == "candidates" else FEATURES, kind, block)

    def features(self, numbers: Array) -> pa.Table:
        """These records, normalised and with their neighbourhoods, in order of number. There must be at least one."""
        numbers = np.asarray(numbers, np.int64)
        records, around = (
            pa.concat_tables(
                rows.filter(is_in(to_numpy(rows["number"]), numbers))
                for block in np.unique(owner_of(numbers, self.block_count)).tolist()
                for rows in self.parcels(kind, block)
            )
            for kind in ("records", "around")
        )
        return beside_neighbourhoods(records.sort_by("number"), around).combine_chunks()

    def blocks(self, *kinds: str) -> Blocks:
        """The same kinds as `parcels`, on the executors."""
        names = dict.fromkeys(CANDIDATES if kind == "candidates" else FEATURES for kind in kinds)
        first, *rest = (load_blocks(self.folder, name, self.block_count, *kinds) for name in names)
        return sum(rest, first)


def _as_text(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # nested, or bytes that are no text
        values = column.to_pylist()
        texts = [None if value is None else json.dumps(value, default=str, ensure_ascii=False) for value in values]
        return pa.array(texts, pa.string())
