"""A DataFrame of packed Arrow batches, cut into shards that run Python steps and send each other parcels of rows.

Spark's shuffle costs about a microsecond a row, and matching moves dozens of rows for each record. Packed by
destination they cost only their bytes.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple, Self, TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from dedupe_spark.spark import jvm, listings, packing
from dedupe_spark.spark.calls import PACKED_ROWS, collect_packed, packed_frame
from dedupe_spark.spark.carried_types import arrow_schema_of
from dedupe_spark.spark.kinds import SCANNED, Kind
from dedupe_spark.spark.packing import (
    LARGE_VALUE_OPTIONS,
    PACKED,
    Held,
    held,
    inbox_of,
    pack,
    packed_batches,
    unpack,
    unpacked,
)
from dedupe_spark.spark.parcels import Inbox, Parcel, Step
from dedupe_spark.spark.plans import Plan, Read, Run, kinds_read, run_shards
from dedupe_spark.spark.shared import Shared
from dedupe_spark.spark.tasks import Batches, map_batches, name_of
from dedupe_spark.spark.work_area import WorkArea

_frame_numbers = itertools.count()


class _Mapped(NamedTuple):
    """A step on the batches of a frame, or on some parcels at a time, with no shuffle."""

    source: "DataFrame | Shards"
    inboxes: Callable[[Batches], Iterator[Inbox]]
    step: Step

    def task(self, folder: str | None) -> Callable[[Batches], Batches]:
        _, inboxes, step = self

        def run(batches: Batches) -> Batches:
            return packed_batches(0, held(parcel for inbox in inboxes(batches) for parcel in step(inbox)), folder)

        return run


class _Delivered(NamedTuple):
    source: "Shards"


_Source: TypeAlias = DataFrame | pa.Table | _Mapped | _Delivered  # a frame or a listing has PACKED rows


@dataclass(frozen=True)
class Shards:
    """Parcels spread over a fixed number of shards.

    Like a DataFrame it is lazy, and each method gives a new one. What is used twice is computed twice, unless kept.
    """

    work: WorkArea
    count: int
    frames: Mapping[int, _Source]
    plans: tuple[Plan, ...]  # what is read from those, or made of them
    kept_at: str | None = None

    @classmethod
    def from_packed(cls, work: WorkArea, frame: DataFrame, count: int) -> Self:
        """The parcels in a frame of PACKED rows."""
        return cls._of_source(work, frame, count)

    @classmethod
    def _of_source(cls, work: WorkArea, source: _Source, count: int) -> Self:
        return cls(work, count, {(number := next(_frame_numbers)): source}, (Read(number),))

    @classmethod
    def from_frame(cls, work: WorkArea, frame: DataFrame, kind: Kind, hash_column: str, count: int) -> Self:
        """Deliver each row to the shard that owns its hash, and keep it."""

        def send(inbox: Inbox) -> Iterator[Parcel]:
            return inbox.send(kind, inbox[SCANNED], inbox.column(SCANNED, hash_column))

        return cls.scan(work, frame, send, count).keep().deliver()

    @classmethod
    def scan_as(cls, work: WorkArea, frame: DataFrame, kind: Kind, count: int) -> Self:
        """A frame's rows as parcels of this kind, for `step_each` to read or to send on."""

        def hold(inbox: Inbox) -> Iterator[Parcel]:
            yield Parcel(kind, inbox[SCANNED])

        return cls.scan(work, frame, hold, count)

    @classmethod
    def scan(cls, work: WorkArea, frame: DataFrame, step: Step, count: int) -> Self:
        """Run a step on a frame's rows, as SCANNED, in batches. Its parcels are in the first shard until delivered."""
        schema = arrow_schema_of(frame.schema)  # whatever the session's time zone and width of strings

        def inboxes(batches: Batches) -> Iterator[Inbox]:
            for some in packing.gathered(batches, lambda batch: batch.nbytes):
                rows = pa.Table.from_batches(some)
                yield Inbox(0, count, {SCANNED.name: [rows if rows.schema == schema else rows.cast(schema)]})

        return cls._of_source(work, _Mapped(frame, inboxes, step), count)

    @classmethod
    def from_parcels(cls, work: WorkArea, parcels: Iterable[Parcel], count: int) -> Self:
        """Deliver parcels that were made on the driver, which must be small."""
        folder = work.new_folder("scattered") if work.lists_parcels(count) else None
        return cls._of_source(
            work, listings.delivered(listings.listing_of(packed_batches(0, held(parcels), folder))), count
        )

    def scatter(self, parcels: Iterable[Parcel]) -> Self:
        """Deliver parcels that were made on the driver to as many shards as these."""
        return self.from_parcels(self.work, parcels, self.count)

    def share(self, value: Any) -> Any:
        """Wrap a large value for steps, which read it as `.value`."""
        return Shared(value)

    def step(self, step: Step) -> Self:
        """Run a function on each shard that holds anything. Its parcels stay there until they are delivered."""
        return replace(self, plans=(Run(step, self.plans),), kept_at=None)

    def step_each(self, step: Step) -> Self:
        """Run a function on some parcels at a time, of any shards, with no shuffle. Deliver or collect its parcels."""
        count = self.count

        def inboxes(batches: Batches) -> Iterator[Inbox]:
            runs = packing.gathered(_parcels_in(batches), lambda parcel: parcel.rows.nbytes)
            return (inbox_of(0, count, parcels) for parcels in runs)

        return self._of_source(self.work, _Mapped(self, inboxes, step), count)

    def only(self, *kinds: Kind) -> Self:
        """The parcels of these kinds."""
        names = frozenset(kind.name for kind in kinds)
        return replace(self, plans=tuple(plan.only(names) for plan in self.plans))

    def deliver(self) -> Self:
        """Address each parcel to its destination. The next step gets it from a file, or by Spark's shuffle."""
        if self.count == 1:
            return self
        return replace(self._of(_Delivered(self)), kept_at=self.kept_at)

    def __add__(self, other: "Shards") -> Self:
        """Both sets of parcels, shard by shard."""
        return type(self)(self.work, self.count, {**self.frames, **other.frames}, self.plans + other.plans)

    def keep(self) -> Self:
        """Compute the parcels now, and store them in the work area. No later failure computes them again."""
        name = self._name or "parcels"
        if self.work.lists_parcels(self.count):
            folder = self.work.new_folder(name)
            return replace(self._of(self._listing(folder)), kept_at=f"file:{folder}")
        kept = self.work.keep(self.packed(), name, LARGE_VALUE_OPTIONS | {"compression": "none"})
        return replace(self._of(kept.frame), kept_at=kept.path)

    def release(self) -> None:
        """Free what `keep` stored. All that is still wanted of it must itself be kept."""
        if self.kept_at:
            self.work.discard(self.kept_at)

    def collect(self, *kinds: Kind) -> Inbox:
        """Compute the shards, and bring the parcels of these kinds to the driver."""
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(self.work.scratch()) if self.work.lists_parcels(self.count) else None
            rows = self.only(*kinds)._listing(folder).sort_by([("shard", "ascending"), ("position", "ascending")])
            parcels = _parcels_in(rows.to_batches())
            # Copied, since a file that is still mapped cannot be deleted from a network disk.
            return inbox_of(0, self.count, (each._replace(rows=unpack(pack(each.rows))) for each in parcels))

    def stream(self, kind: Kind) -> Iterator[pa.Table]:
        """The parcels of one kind, of which the driver holds one partition's at a time."""
        for row in self.only(kind).packed().toLocalIterator():
            yield from (parcel.rows for parcel in unpacked(pa.RecordBatch.from_pylist([row.asDict()], PACKED)))

    def to_frame(self, kind: Kind, schema: StructType) -> DataFrame:
        """The rows of one kind as a DataFrame. Straight after a step, its partitions are the shards, in order."""
        wanted, plain = self.only(kind), partial(packing.plain_batches, schema=arrow_schema_of(schema))
        if any(isinstance(plan, Run) for plan in wanted.plans):
            return wanted._run(wanted.plans, lambda _, parcels: plain(parcels), schema)
        return map_batches(self.work, wanted._spread(), lambda batches: plain(_parcels_in(batches)), schema, "unpack")

    @property
    def _name(self) -> str:
        sources = (plan if isinstance(plan, Run) else self.frames[plan.frame] for plan in self.plans)
        return "_and_".join(name_of(each.step) for each in sources if isinstance(each, Run | _Mapped))

    def _of(self, source: _Source) -> Self:
        return self._of_source(self.work, source, self.count)

    @property
    def _is_listable(self) -> bool:
        """Whether the driver may list all that the plans read. A frame of PACKED rows holds the parcels themselves."""
        sources = [self.frames[number] for number in kinds_read(self.plans)]
        inner = (each.source for each in sources if isinstance(each, _Mapped | _Delivered))
        return (
            self.work.lists_parcels(self.count)
            and all(isinstance(each, pa.Table | _Mapped | _Delivered) for each in sources)
            and all(each._is_listable for each in inner if isinstance(each, Shards))
        )

    def _listing(self, folder: str | None) -> pa.Table:
        """Compute the parcels, as PACKED rows on the driver. New ones go to files in the folder, if there is one."""
        if not (folder and self._is_listable):
            return listings.checked(self.work, collect_packed(self.packed(folder)))
        found = [self._listed(plan.frame, plan.kinds, folder) for plan in self.plans if isinstance(plan, Read)]
        if runs := [plan for plan in self.plans if isinstance(plan, Run)]:
            with self.work.scratch() as scratch:
                read = [(at, self._listed(at, kinds, scratch)) for at, kinds in kinds_read(runs).items()]
                rows = pa.concat_tables(each.append_column("frame", pa.repeat(at, len(each))) for at, each in read)
                task = partial(_run_plans, runs, self.count, partial(packed_batches, folder=folder))
                found.append(
                    listings.run_tasks(self.work, rows, rows["shard"].to_numpy(), task, self._name, self.count)
                )
        return pa.concat_tables(found)

    def _listed(self, number: int, kinds: frozenset[str] | None, folder: str) -> pa.Table:
        source = self.frames[number]
        if isinstance(source, _Delivered):
            source = listings.delivered(source.source._listing(folder))
        elif isinstance(source, _Mapped) and isinstance(source.source, Shards):
            with self.work.scratch() as scratch:
                rows = source.source._listing(scratch)
                shards = max(self.count, source.source.count)
                tasks = listings.spread(rows, max(shards, jvm.cores(self.work.spark)))
                source = listings.run_tasks(self.work, rows, tasks, source.task(folder), name_of(source.step), shards)
        elif isinstance(source, _Mapped):
            source = listings.checked(self.work, collect_packed(self._read(number, None, folder)))
        return listings.of_kinds(source, kinds)

    def packed(self, folder: str | None = None) -> DataFrame:
        """The parcels as PACKED rows. Those that a step makes go to files in the folder, if there is one."""
        frames = [self._read(plan.frame, plan.kinds, folder) for plan in self.plans if isinstance(plan, Read)]
        if runs := [plan for plan in self.plans if isinstance(plan, Run)]:
            frames.append(self._run(runs, partial(packed_batches, folder=folder), PACKED_ROWS))
        return reduce(lambda one, other: one.union(other), frames)

    def _spread(self) -> DataFrame:
        """The same in as many partitions as shards. Of the names of parcel files, Spark makes one for each core."""
        return self.packed().repartition(self.count) if self.work.has_parcel_files and self.count > 1 else self.packed()

    def _read(self, number: int, kinds: frozenset[str] | None, folder: str | None = None) -> DataFrame:
        source = self.frames[number]
        if isinstance(source, _Mapped):
            rows = source.source.packed() if isinstance(source.source, Shards) else source.source
            frame = map_batches(self.work, rows, source.task(folder), PACKED_ROWS, name_of(source.step))
        elif isinstance(source, _Delivered):
            frame = source.source.packed(folder).withColumn("shard", F.col("destination"))
        else:
            frame = packed_frame(self.work.spark, source) if isinstance(source, pa.Table) else source
        return frame if kinds is None else frame.where(F.col("kind").isin(sorted(kinds)))

    def _run(
        self, plans: Sequence[Plan], emit: Callable[[int, Iterator[Held]], Batches], schema: StructType
    ) -> DataFrame:
        """Bring what the plans read into a partition for each shard, and run them there."""
        count = self.count
        frames = (self._read(at, kinds).selectExpr("*", f"{at} AS frame") for at, kinds in kinds_read(plans).items())
        rows = reduce(lambda one, other: one.union(other), frames)
        rows = rows.coalesce(1) if count == 1 else rows.repartition(count, F.expr(_placement(self.work.spark, count)))
        return map_batches(self.work, rows, partial(_run_plans, plans, count, emit), schema, self._name or "gather")


class ShardTable(NamedTuple):
    """The parcels of one kind, seen as a table."""

    shards: Shards
    kind: Kind
    schema: StructType

    def to_frame(self) -> DataFrame:
        return self.shards.to_frame(self.kind, self.schema)


def _run_plans(
    plans: Sequence[Plan], count: int, emit: Callable[[int, Iterator[Held]], Batches], batches: Batches
) -> Batches:
    for shard, parcels in run_shards(plans, count, batches):
        yield from emit(shard, parcels)


def _parcels_in(batches: Batches) -> Iterator[Held]:
    return (parcel for batch in batches for parcel in unpacked(batch))


@lru_cache(8)
def _placement(spark: SparkSession, count: int) -> str:
    """An expression of `shard` that Spark hashes to the partition of that number. Any other would only be uneven."""
    tried = spark.range(32 * count, numPartitions=1).selectExpr("int(id)", f"pmod(hash(int(id)), {count})").collect()
    keys = {partition: key for key, partition in tried}
    return f"array({', '.join(str(keys.get(shard, 0)) for shard in range(count))})[shard]"
