"""The few look-ups that an explanation needs, from a run's folder or from a result in a Spark session."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from dedupe_spark.arrays import Array, is_in, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.publishing.finished import FinishedRun
from dedupe_spark.publishing.state import RECORDS_TABLE
from dedupe_spark.publishing.stored_shards import stored_name
from dedupe_spark.schemas import TABLES
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.pair_rows import beside_neighbourhoods, touching
from dedupe_spark.scoring.verdicts import Outcome, outcomes_of
from dedupe_spark.spark.kinds import SCANNED
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea

_MOST_LITERALS = 1_000


class RunReader(Protocol):
    """What `StoredRun` and `SessionReader` have in common."""

    @property
    def config(self) -> Config: ...

    @property
    def matcher(self) -> Matcher: ...

    @property
    def columns(self) -> T.StructType: ...

    @property
    def outcomes(self) -> list[Outcome]: ...

    def rows_where(self, table: str, column: str, values: Collection[Any], columns: Sequence[str] = ()) -> pa.Table:
        """The rows of a published table, or of the stored records, that have one of these values in this column."""

    def features(self, record_hashes: Array) -> pa.Table:
        """These records, normalised and with their neighbourhoods, in order of hash."""

    def candidates_of(self, record_hashes: Array) -> list[dict[str, Any]]:
        """The scored candidates that have one of these records at either end."""


@dataclass(frozen=True)
class SessionReader:
    frames: Mapping[str, DataFrame]  # the published tables, and the stored records
    columns: T.StructType
    matcher: Matcher
    records: Shards  # FEATURES and NEIGHBOURS
    candidates: Shards  # SCORED

    @classmethod
    def of(cls, run: FinishedRun, work: WorkArea) -> Self:
        assert run.snapshot  # as all that this release makes has
        records = run.state.records.frame.withColumnRenamed(stored_name("record_hash"), "record_hash")
        frames = {name: run.tables[name].frame for name in TABLES} | {RECORDS_TABLE: records}
        features = run.snapshot.index.load(work, run.tables, FEATURES, NEIGHBOURS)
        candidates = run.snapshot.index.load(work, run.tables, SCORED)
        return cls(frames, run.state.columns, run.snapshot.matcher, features, candidates)

    @property
    def config(self) -> Config:
        return self.matcher.config

    @property
    def outcomes(self) -> list[Outcome]:
        return outcomes_of(self.config)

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
        found = Shards.scan(self.records.work, frame, partial(_with_keys, list(values)), 1).collect(SCANNED)
        rows = found[SCANNED] if SCANNED in found else to_arrow_schema(frame.schema).empty_table()
        return rows.drop_columns("key").rename_columns(names)

    def features(self, record_hashes: Array) -> pa.Table:
        found = self.records.step(partial(_named_records, record_hashes)).collect(FEATURES)
        return found[FEATURES].sort_by("record_hash").combine_chunks()

    def candidates_of(self, record_hashes: Array) -> list[dict[str, Any]]:
        found = self.candidates.only(SCORED).step_each(partial(_named_candidates, record_hashes)).collect(SCORED)
        return found[SCORED].to_pylist()


def _with_keys(values: list[Any], inbox: Inbox) -> Iterator[Parcel]:
    rows = inbox[SCANNED]
    yield Parcel(SCANNED, rows.filter(pc.is_in(rows["key"], pa.array(values, rows["key"].type))))


def _named_records(record_hashes: Array, inbox: Inbox) -> Iterator[Parcel]:
    if FEATURES in inbox:
        records = inbox[FEATURES]
        named = records.filter(is_in(to_numpy(records["record_hash"]), record_hashes))
        yield Parcel(FEATURES, beside_neighbourhoods(named, inbox[NEIGHBOURS]))


def _named_candidates(record_hashes: Array, inbox: Inbox) -> Iterator[Parcel]:
    if SCORED in inbox:
        yield Parcel(SCORED, touching(inbox[SCORED], record_hashes))
