"""What explaining, auditing, tuning and evaluating read of a run, whether it is in a folder or in a Spark session."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import types as T

from dedupe_spark.arrays import Array, is_among, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import Decision, ResolvedDecision, resolve_decisions
from dedupe_spark.publishing.recipe import Recipe
from dedupe_spark.publishing.state import RECORDS_TABLE
from dedupe_spark.records.key import RecordKey
from dedupe_spark.scoring.kinds import SCORED
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.verdicts import Outcome, outcomes_of
from dedupe_spark.spark.kinds import Kind
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.values.text import as_text


class RunReader(ABC):
    """A run's tables and state, on the driver. Whatever returns an iterator holds only a part of its table at a time.

    A `table` is a published one or RECORDS_TABLE, which has the input's columns as `c0`, `c1` and so on.
    """

    recipe: Recipe
    columns: T.StructType  # the input's
    record_count: int

    @property
    @abstractmethod
    def report(self) -> dict[str, Any]: ...

    @property
    @abstractmethod
    def matcher(self) -> Matcher: ...

    @property
    def config(self) -> Config:
        return self.recipe.applied

    @property
    def outcomes(self) -> list[Outcome]:
        """The ways in which this run could judge a pair."""
        return outcomes_of(self.config)

    @abstractmethod
    def batches(self, table: str, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Some columns of a whole table."""

    @abstractmethod
    def rows_where(
        self, table: str, column: str, values: Collection[Any] | Array, columns: Sequence[str] = ()
    ) -> pa.Table:
        """The rows that have one of these values in this column."""

    @abstractmethod
    def decisions(self) -> list[Decision]:
        """The decisions that hold."""

    @abstractmethod
    def parcels(self, kind: Kind) -> Iterator[pa.Table]:
        """The run's FEATURES, NEIGHBOURS or SCORED. The column `outcome` has positions in `self.outcomes`."""

    @abstractmethod
    def candidates_of(self, record_hashes: Array) -> list[dict[str, Any]]:
        """The rows of SCORED that have one of these records at either end."""

    @abstractmethod
    def features(self, record_hashes: Array) -> pa.Table:
        """These records, normalised and with their neighbourhoods, in order of hash. There must be at least one."""

    @abstractmethod
    def shards(self, *kinds: Kind, work: WorkArea | None = None) -> Shards:
        """The run's FEATURES, NEIGHBOURS or SCORED, on the executors."""

    def kept_shards(self, *kinds: Kind, work: WorkArea | None = None) -> Shards:
        """The same, read once for many steps."""
        return self.shards(*kinds, work=work).keep()

    def hashes_of(self, ids: Collection[str]) -> dict[RecordKey, int]:
        """Every record that has one of these ids."""
        rows = self.rows_where(RECORDS_TABLE, "id", ids, ["source", "id", "record_hash"]).to_pylist()
        return {RecordKey(row["source"], row["id"]): row["record_hash"] for row in rows}

    def clusters_of(self, keys: Collection[RecordKey]) -> dict[RecordKey, str]:
        """The cluster id of each of these records that the run has."""
        rows = self.rows_where("members", "record_id", {key.id for key in keys}).to_pylist() if keys else []
        return {key: row["cluster_id"] for row in rows if (key := RecordKey(row["source"], row["record_id"])) in keys}

    def records(self, record_hashes: Array) -> pa.Table:
        """These records as they were read, in order of hash."""
        return self.rows_where(RECORDS_TABLE, "record_hash", record_hashes).sort_by("record_hash")

    def texts(self, record_hashes: Array) -> pa.Table:
        """The input's columns of these records as text, under their own names, in order of hash."""
        rows = self.records(record_hashes)
        return pa.table({name: as_text(rows[f"c{at}"]) for at, name in enumerate(self.columns.names)})

    def candidates_among(self, record_hashes: Array) -> pa.Table:
        """The rows of SCORED that have both ends among these records, which are in order."""
        return self.candidates_where(
            lambda pairs: (
                is_among(to_numpy(pairs["left"]), record_hashes) & is_among(to_numpy(pairs["right"]), record_hashes)
            )
        )

    def candidates_where(self, test: Callable[[pa.Table], Array]) -> pa.Table:
        found = (pairs.filter(test(pairs)).select(SCORED.schema.names) for pairs in self.parcels(SCORED))
        return pa.concat_tables([SCORED.schema.empty_table(), *found])

    def resolved_decisions(self) -> list[ResolvedDecision]:
        """What the decisions mean for the records that are present."""
        if not (holding := self.decisions()):
            return []
        return resolve_decisions(holding, self.hashes_of({key.id for each in holding for key in each.pair}))
