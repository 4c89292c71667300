"""A run that has not been saved, read from its Spark session."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.arrays import Array, is_in, to_numpy
from dedupe_spark.decisions.history import Decision, latest
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.publishing.finished import FinishedRun
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.publishing.state import RECORDS_TABLE
from dedupe_spark.publishing.stored_shards import stored_name
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.pair_rows import beside_neighbourhoods, touching
from dedupe_spark.scoring.verdicts import Verdict
from dedupe_spark.spark.carried_types import arrow_schema_of
from dedupe_spark.spark.columns import column_named
from dedupe_spark.spark.kinds import SCANNED, Kind
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.shared import Shared
from dedupe_spark.spark.work_area import WorkArea

_MOST_LITERALS = 1_000
_KEY = "p0"


class SessionRun(RunReader):
    def __init__(self, run: FinishedRun, work: WorkArea) -> None:
        assert run.snapshot  # as all that this release makes has
        self._run, self._work, self._snapshot = run, work, run.snapshot
        self.recipe, self.columns, self.record_count = run.recipe, run.state.columns, run.state.record_count

    @property
    def report(self) -> dict[str, Any]:
        return self._run.report

    @property
    def matcher(self) -> Matcher:
        return self._snapshot.matcher

    def batches(self, table: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        parts = Shards.scan_as(self._work, self._by_place(table, columns), SCANNED, 1).stream(SCANNED)
        return (rows.rename_columns(list(columns)) for rows in parts)

    def rows_where(
        self, table: str, column: str, values: Collection[Any] | Array, columns: Sequence[str] = ()
    ) -> pa.Table:
        names = list(columns or self._frame(table).columns)
        frame = self._by_place(table, [column, *names])
        wanted = values.tolist() if isinstance(values, np.ndarray) else list(values)
        if len(wanted) <= _MOST_LITERALS:
            frame = frame.where(F.col(_KEY).isin(wanted))
        found = Shards.scan(self._work, frame, partial(_with_keys, Shared(wanted)), 1).collect(SCANNED)
        rows = found[SCANNED] if SCANNED in found else arrow_schema_of(frame.schema).empty_table()
        return rows.drop_columns(_KEY).rename_columns(names)

    def decisions(self) -> list[Decision]:
        return [each for each in latest(self._run.state.decisions).values() if each.verdict != Verdict.UNDECIDED]

    def parcels(self, kind: Kind) -> Iterator[pa.Table]:
        return self.shards(kind).stream(kind)

    def candidates_of(self, record_hashes: Array) -> list[dict[str, Any]]:
        found = self.shards(SCORED).step_each(partial(_named_candidates, record_hashes)).collect(SCORED)
        return found[SCORED].to_pylist()

    def features(self, record_hashes: Array) -> pa.Table:
        found = self.shards(FEATURES, NEIGHBOURS).step(partial(_named_records, record_hashes)).collect(FEATURES)
        return found[FEATURES].sort_by("record_hash").combine_chunks()

    def shards(self, *kinds: Kind, work: WorkArea | None = None) -> Shards:
        return self._snapshot.index.load(work or self._work, self._run.tables, *kinds)

    def _frame(self, table: str) -> DataFrame:
        if table == RECORDS_TABLE:
            return self._run.state.records.frame.withColumnRenamed(stored_name("record_hash"), "record_hash")
        return self._run.tables[table].frame

    def _by_place(self, table: str, columns: Sequence[str]) -> DataFrame:
        """These columns as `p0`, `p1` and so on, since mapInArrow takes a dot in a name for a path."""
        return self._frame(table).select(*(column_named(name).alias(f"p{at}") for at, name in enumerate(columns)))


def _with_keys(values: Any, inbox: Inbox) -> Iterator[Parcel]:
    rows = inbox[SCANNED]
    yield Parcel(SCANNED, rows.filter(pc.is_in(rows[_KEY], pa.array(values.value, rows[_KEY].type))))


def _named_records(record_hashes: Array, inbox: Inbox) -> Iterator[Parcel]:
    if FEATURES in inbox:
        records = inbox[FEATURES]
        named = records.filter(is_in(to_numpy(records["record_hash"]), record_hashes))
        yield Parcel(FEATURES, beside_neighbourhoods(named, inbox[NEIGHBOURS]))


def _named_candidates(record_hashes: Array, inbox: Inbox) -> Iterator[Parcel]:
    if SCORED in inbox:
        yield Parcel(SCORED, touching(inbox[SCORED], record_hashes))
