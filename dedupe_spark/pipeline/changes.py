"""Hold the changes against the stored records, and say what each of them does."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dedupe_spark import schemas
from dedupe_spark.arrays import Array, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.lineage.spelling_stage import respelled, respellings
from dedupe_spark.pipeline.conforming import DeletedWhen, conform, deleted_keys
from dedupe_spark.pipeline.preparation import rejected_of, spread_for
from dedupe_spark.pipeline.rematching import Changed
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.state import State
from dedupe_spark.publishing.stored_shards import records_to_store, stored_name
from dedupe_spark.reading import ORIGIN, Loaded
from dedupe_spark.records.distribute_stage import distribute
from dedupe_spark.records.identify_stage import age_of, as_rejected, identify, refuse_repeated_ids
from dedupe_spark.records.key import RecordKey
from dedupe_spark.records.spelling import AS_FLOAT, WITH_FRACTION
from dedupe_spark.spark.columns import record_hash_of, text_of, value_of
from dedupe_spark.spark.frames import collect_frame, kept_frame
from dedupe_spark.spark.work_area import WorkArea

_NAMED = 5
_MOST_BROADCAST = 200_000


class Effect(StrEnum):
    INSERTED = "inserted"
    EDITED = "edited"
    RESTATED = "restated"  # edited, but in no column that matching reads
    UNCHANGED = "unchanged"
    OUTDATED = "outdated"  # by `newest_copy`, older than the stored record
    DELETED = "deleted"
    UNKNOWN = "unknown"  # to be deleted, but not there


_WRITTEN = (Effect.INSERTED, Effect.EDITED, Effect.RESTATED)


@dataclass(frozen=True)
class Changes:
    """What an update is given."""

    rows: Loaded | DataFrame | None = None  # records that are new or edited
    deleted: Loaded | DataFrame | None = None  # ids
    deleted_when: DeletedWhen | None = None


@dataclass(frozen=True)
class Effects:
    rows: DataFrame  # the columns of the stored records, as they are to be, and `effect`
    counts: Counter[Effect]
    rejected: DataFrame | None
    has_float_keys: bool

    @property
    def changed(self) -> int:
        """How many records matching has to reckon with."""
        return sum(self.counts[each] for each in (Effect.INSERTED, Effect.EDITED, Effect.DELETED))

    def as_reported(self) -> dict[str, int]:
        counts = {each.value: self.counts[each] for each in Effect if each is not Effect.RESTATED}
        return counts | {Effect.EDITED.value: self.counts[Effect.EDITED] + self.counts[Effect.RESTATED]}

    @property
    def written(self) -> DataFrame:
        return self._having(*_WRITTEN).drop("effect")

    def applied_to(self, stored: DataFrame) -> DataFrame:
        gone = self._having(*_WRITTEN, Effect.DELETED).select("source", "id")
        return _joined(stored, gone, self.counts.total(), "anti").union(self.written)

    def hashes(self, work: WorkArea) -> Changed:
        some = self._having(*_WRITTEN, Effect.DELETED).select(stored_name("record_hash"), "effect")
        record_hashes, effects = (to_numpy(column) for column in collect_frame(work, some).columns)

        def of(*wanted: Effect) -> Array:
            return np.sort(record_hashes[np.isin(effects, [each.value for each in wanted])])

        return Changed(of(Effect.INSERTED, Effect.EDITED), of(Effect.RESTATED), of(Effect.DELETED))

    def _having(self, *effects: Effect) -> DataFrame:
        return self.rows.where(F.col("effect").isin([each.value for each in effects]))


@dataclass(frozen=True)
class _Given:
    rows: DataFrame  # `source`, `id`, the input's columns by position, and `is_deleted`
    missing: list[str]
    rejected: DataFrame | None


def effects_of(
    work: WorkArea, changes: Changes, state: State, config: Config, salt: int, progress: Progress
) -> Effects:
    """Raises InputError for changes that cannot be applied."""
    stored, given = state.records.frame, _identified(work, changes, state, config, progress)
    rows = given.rows
    if changes.deleted is not None:
        keys = deleted_keys(changes.deleted.rows if isinstance(changes.deleted, Loaded) else changes.deleted, config)
        rows = rows.unionByName(keys.distinct().withColumn("is_listed", F.lit(True)), allowMissingColumns=True)
    rows = kept_frame(
        work, rows if changes.deleted is not None else rows.withColumn("is_listed", F.lit(None).cast("boolean"))
    )
    is_float = F.col("id").rlike(AS_FLOAT) | F.col("source").rlike(AS_FLOAT)
    size, floats = rows.agg(F.count("*"), F.count_if(is_float)).collect()[0]
    if (floats or state.has_float_keys) and size:
        rows = _as_stored_spells(work, rows, stored, has_sources=bool(config.source))
    before = kept_frame(work, stored.join(_sized(rows.select("id"), size), "id", "semi"))
    if changes.deleted is not None:
        rows = _with_listed_deletes(rows, before, size, has_sources=not config.source or "source" in keys.columns)
    compared = _compare(rows, before, size, given.missing, state, config, salt)
    compared = kept_frame(work, compared)
    counts = Counter({Effect(effect): count for effect, count in compared.groupBy("effect").count().collect()})
    rejected = given.rejected
    if counts[Effect.UNKNOWN]:
        progress.warn(f"not deleted, as the table has no such records: {_named(compared, counts[Effect.UNKNOWN])}.")
    if counts[Effect.OUTDATED]:
        reason = F.lit(f"superseded: the stored record is newer by {config.newest_copy}")
        outdated = compared.where(F.col("effect") == Effect.OUTDATED.value)
        outdated = as_rejected(outdated.withColumns({"origin": F.lit("the changes"), "reason": reason}), state.columns)
        rejected = outdated if rejected is None else rejected.union(outdated)
    has_floats = bool(floats) and not compared.where(is_float & (F.col("effect") == Effect.INSERTED.value)).isEmpty()
    return Effects(compared, counts, rejected, state.has_float_keys or has_floats)


def _identified(work: WorkArea, changes: Changes, state: State, config: Config, progress: Progress) -> _Given:
    if (source := changes.rows) is None:
        empty = state.records.frame.drop(stored_name("record_hash")).limit(0)
        return _Given(empty.withColumn("is_deleted", F.lit(False)), [], None)
    rows, is_typed = (source.rows, source.is_typed) if isinstance(source, Loaded) else (source, True)
    conformed = conform(rows, state.columns, config, changes.deleted_when, progress, is_typed=is_typed)
    identified = identify(work, conformed.rows, ORIGIN if isinstance(source, Loaded) else None, config, 0, ())
    if distribute(identified.records, spread_for(identified.records.count)) is None:
        refuse_repeated_ids(identified, config)
    rejected, count = rejected_of(source, identified)
    if identified.rejected_count and not config.newest_copy:
        progress.warn(f"{identified.rejected_count:,} rows have no id; they are in the table `rejected`.")
    records = records_to_store(identified.records).drop(stored_name("record_hash"))
    records = records.withColumnRenamed(f"c{len(state.columns)}", "is_deleted")
    return _Given(records, conformed.missing, rejected.select(*schemas.REJECTED.names) if count else None)


def _as_stored_spells(work: WorkArea, rows: DataFrame, stored: DataFrame, *, has_sources: bool) -> DataFrame:
    """Take `1.0` for the stored `1`, and the other way round, unless some id such as `1.5` shows that they differ."""
    if not stored.select("id").union(rows.select("id")).where(F.col("id").rlike(WITH_FRACTION)).isEmpty():
        return rows
    keys = stored.select("source", "id")
    if has_sources:  # a deleted id may have come without one
        keys = keys.union(keys.withColumn("source", F.lit(None).cast("string"))).distinct()
    return kept_frame(work, respelled(rows, "id", respellings(rows.select("source", "id").distinct(), keys)))


def _with_listed_deletes(rows: DataFrame, before: DataFrame, size: int, *, has_sources: bool) -> DataFrame:
    """One row for each record. A record that is both given and listed as deleted is deleted."""
    listed = rows.where(F.col("is_listed")).select("source", "id")
    if not has_sources:
        listed = listed.select("id").join(before.select("source", "id"), "id", "left")
        if shared := listed.groupBy("id").count().where(F.col("count") > 1).orderBy("id").first():
            raise InputError(
                f"The deleted id {shared.id!r} is in several sources. Give the deleted records a column `source`."
            )
    others = _joined(rows.where(F.isnull("is_listed")), listed, size, "anti")
    return others.unionByName(listed.distinct().withColumn("is_deleted", F.lit(True)), allowMissingColumns=True)


def _compare(
    rows: DataFrame, before: DataFrame, size: int, missing: list[str], state: State, config: Config, salt: int
) -> DataFrame:
    columns = state.columns
    given = [name for name in columns.names if name not in missing and name not in (config.id, config.source)]
    kept = [name for name in columns.names if name not in given]
    matched = [name for name in given if name in config.matched_columns]

    def contents(names: list[str]) -> Column:
        return F.array(F.lit(""), *(text_of(columns, name) for name in names))

    facts = {"everything": contents(given), "matched": contents(matched)}
    if is_timed := config.newest_copy in given:
        ages = age_of(rows.unionByName(before, allowMissingColumns=True), columns, config)
        facts["age"] = F.struct(*(key.alias(f"key{at}") for at, key in enumerate(ages)))
    earlier = F.struct(*(value_of(columns, name) for name in kept), *(fact.alias(name) for name, fact in facts.items()))
    both = _joined(rows.withColumns(facts), before.select("source", "id", earlier.alias("was")), size, "left")
    was = F.col("was")
    effects = {
        Effect.UNKNOWN: was.isNull() & F.col("is_deleted"),
        Effect.INSERTED: was.isNull(),
        Effect.OUTDATED: (F.col("age") < was["age"]) & ~F.col("is_deleted") if is_timed else F.lit(False),
        Effect.DELETED: F.col("is_deleted"),
        Effect.EDITED: F.col("matched") != was["matched"],
        Effect.RESTATED: F.col("everything") != was["everything"],
        Effect.UNCHANGED: F.lit(True),
    }
    values = (
        F.when(was.isNotNull(), was[f"c{at}"]).otherwise(F.col(f"c{at}")).alias(f"c{at}")
        if name in kept
        else F.col(f"c{at}")
        for at, name in enumerate(columns.names)
    )
    effect = F.coalesce(*(F.when(holds, each.value) for each, holds in effects.items()))
    return both.select(
        record_hash_of(salt).alias(stored_name("record_hash")), "source", "id", *values, effect.alias("effect")
    )


def _joined(rows: DataFrame, others: DataFrame, size: int, how: str) -> DataFrame:
    """By source and id. `size` is about that of `others`."""
    others = others.withColumnsRenamed({"source": "other_source", "id": "other_id"})
    is_same = (F.col("id") == F.col("other_id")) & F.col("source").eqNullSafe(F.col("other_source"))
    return rows.join(_sized(others, size), is_same, how).drop("other_source", "other_id")


def _sized(rows: DataFrame, size: int) -> DataFrame:
    """Spark cannot tell the size of what comes from Python."""
    return rows.hint("broadcast" if size <= _MOST_BROADCAST else "merge")


def _named(compared: DataFrame, count: int) -> str:
    unknown = compared.where(F.col("effect") == Effect.UNKNOWN.value).select("source", "id")
    shown = ", ".join(str(RecordKey(*row)) for row in unknown.orderBy("source", "id").take(_NAMED))
    return shown + (f" and {count - _NAMED:,} more" if count > _NAMED else "")
