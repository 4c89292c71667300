"""The few look-ups that an explanation needs, from a run's folder or from a result in a Spark session."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from dedupe_spark.arrays import Array, is_in, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.pair_rows import beside_neighbourhoods
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Blocks

_MOST_LITERALS = 1_000


class RunReader(Protocol):
    @property
    def config(self) -> Config: ...

    @property
    def matcher(self) -> Matcher: ...

    @property
    def columns(self) -> T.StructType: ...

    def rows_where(self, table: str, column: str, values: Collection[Any], columns: Sequence[str] = ()) -> pa.Table:
        """Of a published table, or of the stored records. By default, with all its columns."""

    def features(self, numbers: Array) -> pa.Table:
        """These records, normalised and with their neighbourhoods, in order of number."""

    def candidates_of(self, numbers: Array) -> list[dict[str, Any]]:
        """The scored candidates that have one of these records at either end."""


class FolderReader:
    def __init__(self, run: StoredRun) -> None:
        self._run, self.config, self.matcher, self.columns = run, run.config, run.matcher, run.columns

    def rows_where(self, table: str, column: str, values: Collection[Any], columns: Sequence[str] = ()) -> pa.Table:
        return self._run.folder.rows_where(table, column, values, list(columns) or None)

    def features(self, numbers: Array) -> pa.Table:
        return self._run.features(numbers)

    def candidates_of(self, numbers: Array) -> list[dict[str, Any]]:
        return [row for pairs in self._run.parcels("candidates") for row in _touching(pairs, numbers).to_pylist()]


@dataclass(frozen=True)
class SessionReader:
    frames: Mapping[str, DataFrame]  # the published tables, and the stored records
    columns: T.StructType
    matcher: Matcher
    records: Blocks  # "records" and "around"
    candidates: Blocks

    @property
    def config(self) -> Config:
        return self.matcher.config

    def rows_where(self, table: str, column: str, values: Collection[Any], columns: Sequence[str] = ()) -> pa.Table:
        frame = self.frames[table]
        names = list(columns or frame.columns)
        # By position, since mapInArrow takes a dot in a name for a path.
        places = {name: f"c{at}" for at, name in enumerate(frame.columns)}
        frame = frame.toDF(*places.values()).select(
            F.col(places[column]).alias("key"), *(places[name] for name in names)
        )
        if len(values) <= _MOST_LITERALS:
            frame = frame.where(F.col("key").isin(list(values)))
        found = Blocks.scan(frame, partial(_with_keys, list(values)), 1).collect("rows")
        rows = found["rows"] if "rows" in found else to_arrow_schema(frame.schema).empty_table()
        return rows.drop_columns("key").rename_columns(names)

    def features(self, numbers: Array) -> pa.Table:
        found = self.records.step(partial(_named_records, numbers)).collect("named")
        return found["named"].sort_by("number").combine_chunks()

    def candidates_of(self, numbers: Array) -> list[dict[str, Any]]:
        found = self.candidates.step(partial(_named_candidates, numbers)).collect("named")
        return found["named"].to_pylist() if "named" in found else []


def _touching(pairs: pa.Table, numbers: Array) -> pa.Table:
    return pairs.filter(np.isin(to_numpy(pairs["left"]), numbers) | np.isin(to_numpy(pairs["right"]), numbers))


def _with_keys(values: list[Any], inbox: Inbox) -> Iterator[Parcel]:
    rows = inbox["rows"]
    yield Parcel("rows", rows.filter(pc.is_in(rows["key"], pa.array(values, rows["key"].type))))


def _named_records(numbers: Array, inbox: Inbox) -> Iterator[Parcel]:
    if "records" in inbox:
        records = inbox["records"]
        named = records.filter(is_in(to_numpy(records["number"]), numbers))
        yield Parcel("named", beside_neighbourhoods(named, inbox["around"]))


def _named_candidates(numbers: Array, inbox: Inbox) -> Iterator[Parcel]:
    if "candidates" in inbox:
        yield Parcel("named", _touching(inbox["candidates"], numbers))
