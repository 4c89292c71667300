"""Bring each of an update's changes to the stored record that it names, and count what they do."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dedupe_spark import schemas
from dedupe_spark.arrays import Array, distinct, is_in, matches, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.lineage.spelling_stage import as_stored_spells
from dedupe_spark.pipeline.conforming import DeletedWhen, conform, deleted_keys, require_one_layout
from dedupe_spark.pipeline.preparation import rejected_of, shards_for_rows
from dedupe_spark.pipeline.rematching import MOST_TOUCHED, Changed
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.finished import FinishedRun
from dedupe_spark.publishing.revising import records_among
from dedupe_spark.publishing.stored_shards import records_to_store
from dedupe_spark.reading import ORIGIN, Loaded
from dedupe_spark.records.effects import Effect, Layout, compare_with_stored
from dedupe_spark.records.identify_stage import (
    Identified,
    age_of,
    as_rejected,
    identify,
    is_day_first,
    refuse_repeated_ids,
    row_columns,
)
from dedupe_spark.records.key import RecordKey
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records, text_names
from dedupe_spark.records.spelling import AS_FLOAT
from dedupe_spark.spark.columns import column_named, record_hash_of
from dedupe_spark.spark.frames import kept_frame
from dedupe_spark.spark.kinds import COUNT, RECORD, TEXT, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea

_NAMED = 5
_GIVEN, _STORED, _LISTED, _OUTDATED = (
    Kind(f"{each} rows", ROWS.schema) for each in ("given", "stored", "listed", "outdated")
)
_EFFECTS = declare("effects", record_hash=RECORD, source=TEXT, id=TEXT, effect=TEXT)
_COUNTS = declare("effect counts", effect=TEXT, count=COUNT, as_floats=COUNT)
_UNKNOWN = declare("unknown records", source=TEXT, id=TEXT)
_HASHES = declare("named hashes", record_hash=RECORD)
_REPEATED = "repeated"
_WRITTEN = (Effect.INSERTED, Effect.EDITED, Effect.RESTATED)


@dataclass(frozen=True)
class Changes:
    """What an update is given."""

    rows: Loaded | DataFrame | None = None  # records that are new or edited
    deleted: Loaded | DataFrame | None = None  # ids
    deleted_when: DeletedWhen | None = None
    day_first: bool | None = None  # of the dates in `newest_copy`, if the run does not say


@dataclass(frozen=True)
class Effects:
    written: Records  # the table as it is to be, but with only the new and edited records in its shards
    effects: Shards  # of those and the deleted ones
    counts: Counter[Effect]
    rejected: DataFrame | None

    @property
    def changed(self) -> int:
        """How many records matching has to reckon with."""
        return sum(self.counts[each] for each in (Effect.INSERTED, Effect.EDITED, Effect.DELETED))

    def as_reported(self) -> dict[str, int]:
        counts = {each.value: self.counts[each] for each in Effect if each is not Effect.RESTATED}
        return counts | {Effect.EDITED.value: self.counts[Effect.EDITED] + self.counts[Effect.RESTATED]}

    def applied_to(self, stored: DataFrame) -> DataFrame:
        gone = self.effects.to_frame(_EFFECTS, schemas.text_columns(("source", "id"))).toDF("its_source", "its_id")
        is_same = (F.col("id") == F.col("its_id")) & F.col("source").eqNullSafe(F.col("its_source"))
        # Spark cannot tell the size of what comes from Python, and might broadcast it.
        return stored.join(gone.hint("merge"), is_same, "anti").union(records_to_store(self.written))

    def hashes(self) -> Changed:
        found = self.effects.collect(_EFFECTS)
        record_hashes, effects = found.column(_EFFECTS, "record_hash"), found.column(_EFFECTS, "effect")

        def of(*wanted: Effect) -> Array:
            return np.sort(record_hashes[np.isin(effects, [each.value for each in wanted])])

        return Changed(of(Effect.INSERTED, Effect.EDITED), of(Effect.RESTATED), of(Effect.DELETED))


@dataclass(frozen=True)
class _Given:
    missing: list[str]  # the stored columns that the changes lack
    identified: Identified | None = None
    rejected: DataFrame | None = None
    ages: Mapping[str, Column] = field(default_factory=dict)  # sort keys by `newest_copy`


def effects_of(work: WorkArea, changes: Changes, run: FinishedRun, progress: Progress) -> Effects:
    """Raises InputError for changes that cannot be applied."""
    state, config, salt = run.state, run.recipe.applied, run.snapshot.salt if run.snapshot else 0
    given = (
        _Given(state.columns.names) if changes.rows is None else _identify(work, changes.rows, changes, run, progress)
    )
    identified, missing, rejected, ages = given.identified, given.missing, given.rejected, given.ages
    frames, rows = {}, identified.records.count if identified else 0
    if identified:
        frames[_GIVEN] = records_to_store(identified.records).withColumnRenamed(f"c{len(state.columns)}", "is_deleted")
        if identified.records.has_float_keys or state.has_float_keys:
            frames[_GIVEN] = as_stored_spells(work, frames[_GIVEN], state.records.frame)
    if changes.deleted is not None:
        frames[_LISTED] = _listed(work, changes.deleted, run)
    takes_all = run.snapshot is None or rows > MOST_TOUCHED
    count = shards_for_rows(rows + takes_all * state.record_count)

    def placed(kind: Kind, frame: DataFrame) -> Shards:
        columns = [record_hash_of(salt).alias("record_hash"), F.col("source"), F.col("id")]
        if kind != _LISTED:
            columns = [*row_columns(state.columns, salt), *(key.alias(name) for name, key in ages.items())]
        marks = [F.col("is_deleted")] * (kind == _GIVEN)
        return Shards.from_frame(work, frame.select(*columns, *marks), kind, "record_hash", count)

    shards = sum((placed(kind, frame) for kind, frame in frames.items()), Shards.from_parcels(work, [], count))
    if frames:
        shards += placed(_STORED, state.records.frame if takes_all else _stored_among(shards, run))
    compared = shards.step(partial(_compare, _layout(state.columns, missing, config, list(ages)))).keep()
    found, counts, floats = compared.collect(_COUNTS, _UNKNOWN), Counter[Any](), 0
    for row in found[_COUNTS].to_pylist():
        counts[row["effect"]] += row["count"]
        floats += row["as_floats"]
    if identified and counts.pop(_REPEATED, 0):
        refuse_repeated_ids(identified, config)
        raise InputError("Two rows of the changes name one record.")
    _warn_of_unknown(found[_UNKNOWN], counts[Effect.UNKNOWN], progress)
    records = state.record_count + counts[Effect.INSERTED] - counts[Effect.DELETED]
    written = Records(
        compared.only(ROWS), state.columns, records, salt, state.hashed_columns, state.has_float_keys or floats > 0
    )
    if counts[Effect.OUTDATED]:
        outdated = _outdated(replace(written, shards=compared.only(_OUTDATED).step_each(_as_rows)), config)
        rejected = outdated if rejected is None else rejected.union(outdated)
    return Effects(written, compared.only(_EFFECTS), counts, rejected)


def _identify(
    work: WorkArea, source: Loaded | DataFrame, changes: Changes, run: FinishedRun, progress: Progress
) -> _Given:
    config, columns, ages = run.recipe.applied, run.state.columns, {}
    rows, origin, is_typed = (
        (source.rows, ORIGIN, source.is_typed) if isinstance(source, Loaded) else (source, None, True)
    )
    require_one_layout(source.headers if isinstance(source, Loaded) else {}, columns)
    conformed = conform(rows, columns, config, changes.deleted_when, progress, is_typed=is_typed)
    if config.newest_copy and config.newest_copy not in conformed.missing:
        # One day's dates seldom show whether the day comes first, but the table's do.
        place = f"c{columns.names.index(config.newest_copy)}"
        both = conformed.rows.select(column_named(config.newest_copy).alias(place)).union(
            run.state.records.frame.select(place)
        )
        day_first = is_day_first(
            both,
            columns,
            config.newest_copy,
            config.input.day_first if changes.day_first is None else changes.day_first,
        )
        config = config.model_copy(update={"input": config.input.model_copy(update={"day_first": day_first})})
        ages = {f"age{at}": key for at, key in enumerate(age_of(columns, str(config.newest_copy), day_first))}
    identified = identify(work, conformed.rows, origin, config, 0, ())
    rejected, count = rejected_of(source, identified)
    if identified.rejected_count and not config.newest_copy:
        progress.warn(f"{identified.rejected_count:,} rows have no id; they are in the table `rejected`.")
    return _Given(conformed.missing, identified, rejected.select(*schemas.REJECTED.names) if count else None, ages)


def _listed(work: WorkArea, deleted: Loaded | DataFrame, run: FinishedRun) -> DataFrame:
    """The source and id of each deleted record. An id that only one source has needs none."""
    config, stored = run.recipe.applied, run.state.records.frame
    keys = deleted_keys(deleted.rows if isinstance(deleted, Loaded) else deleted, config)
    lacks_sources = "source" not in keys.columns
    keys = keys.withColumn("source", F.lit(None).cast("string")) if lacks_sources else keys
    stored = stored.withColumn("source", F.lit(None).cast("string")) if lacks_sources else stored
    if run.state.has_float_keys or not keys.where(F.col("id").rlike(AS_FLOAT)).isEmpty():
        keys = as_stored_spells(work, keys, stored)
    if config.source and lacks_sources:
        keys = kept_frame(
            work, keys.select("id").distinct().join(run.state.records.frame.select("source", "id"), "id", "left")
        )
        if shared := keys.groupBy("id").count().where(F.col("count") > 1).orderBy("id").first():
            raise InputError(f"The deleted id {shared.id!r} is in several sources. Give each id its `source`.")
    return keys


def _stored_among(given: Shards, run: FinishedRun) -> DataFrame:
    named = given.step_each(_hashes).collect(_HASHES).column(_HASHES, "record_hash")
    return records_among(given.work, run.state.records, distinct(named))


def _layout(columns: schemas.Schema, missing: list[str], config: Config, ages: list[str]) -> Layout:
    texts, kept = text_names(columns), {*missing, config.id, config.source}
    matched = [place for name, place in texts.items() if name not in kept and name in config.matched_columns]
    others = [place for name, place in texts.items() if name not in kept and name not in config.matched_columns]
    return Layout(matched, others, [f"c{at}" for at, name in enumerate(columns.names) if name in kept], ages)


def _hashes(inbox: Inbox) -> Iterator[Parcel]:
    return (Parcel(_HASHES, inbox[kind].select(["record_hash"])) for kind in (_GIVEN, _LISTED))


def _compare(layout: Layout, inbox: Inbox) -> Iterator[Parcel]:
    listed, given = inbox[_LISTED].select(ROWS.schema.names), inbox.column(_GIVEN, "record_hash")
    listed = listed.take(np.unique(to_numpy(listed["record_hash"]), return_index=True)[1])
    alone = listed.filter(~is_in(to_numpy(listed["record_hash"]), given))
    is_stored = is_in(to_numpy(alone["record_hash"]), inbox.column(_STORED, "record_hash"))
    keys, effects = [alone], [np.where(is_stored, Effect.DELETED.value, Effect.UNKNOWN.value)]
    if _GIVEN in inbox:
        stored = inbox[_STORED] if _STORED in inbox else inbox[_GIVEN].slice(0, 0)
        rows, of_rows = compare_with_stored(inbox[_GIVEN], stored, to_numpy(listed["record_hash"]), layout)
        yield Parcel(ROWS, rows.filter(np.isin(of_rows, _WRITTEN)))
        yield Parcel(_OUTDATED, rows.filter(of_rows == Effect.OUTDATED.value))
        keys, effects = [alone, rows.select(ROWS.schema.names)], [*effects, of_rows]
    done = pa.concat_tables(keys).append_column("effect", pa.array(effect := np.concatenate(effects), pa.string()))
    yield Parcel(_EFFECTS, done.filter(np.isin(effect, (*_WRITTEN, Effect.DELETED))))
    yield Parcel(_UNKNOWN, _first_keys(done.filter(effect == Effect.UNKNOWN.value)))
    inserted = done.filter(effect == Effect.INSERTED.value)
    floats = sum(int(matches(inserted[name], AS_FLOAT).sum()) for name in ("source", "id"))
    counts = Counter(effect.tolist()) + Counter({_REPEATED: len(given) - len(distinct(given))})
    tallies = [{"effect": name, "count": count, "as_floats": floats} for name, count in counts.items()]
    yield Parcel(_COUNTS, pa.Table.from_pylist(tallies, _COUNTS.schema))


def _as_rows(inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(ROWS, inbox[_OUTDATED])


def _outdated(records: Records, config: Config) -> DataFrame:
    why = {
        "origin": F.lit("the changes"),
        "reason": F.lit(f"superseded: the stored record is newer by {config.newest_copy}"),
    }
    return as_rejected(records_to_store(records).withColumns(why), records.columns)


def _first_keys(rows: pa.Table) -> pa.Table:
    return rows.select(["source", "id"]).sort_by([("source", "ascending"), ("id", "ascending")]).slice(0, _NAMED)


def _warn_of_unknown(examples: pa.Table, count: int, progress: Progress) -> None:
    if count:
        shown = ", ".join(str(RecordKey(**row)) for row in _first_keys(examples).to_pylist())
        more = f" and {count - _NAMED:,} more" if count > _NAMED else ""
        progress.warn(f"unknown ids were not deleted, as the table has no such records: {shown}{more}.")
