"""Find the records that some ids name in a folder's runs: wherever a run says a word of them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.pipeline.forget import quotes_in
from dedupe_spark.publishing.finished import FinishedRun, load_run
from dedupe_spark.publishing.migration import opened
from dedupe_spark.publishing.run_folder import FEATURES_TABLE, RunFolder
from dedupe_spark.records.key import RecordKey
from dedupe_spark.records.rejected_stage import with_owners
from dedupe_spark.records.spelling import WITH_FRACTION, plain_number, spellings
from dedupe_spark.spark.columns import stacked, text_of
from dedupe_spark.spark.driver import among
from dedupe_spark.storage.folder import Folder

_ENDS = (("left_source", "left_id"), ("right_source", "right_id"))
_NAMING = {  # each table's columns with the source and the id of a record
    "members": (("source", "record_id"),),
    "provenance": (("source", "record_id"),),
    "clusters": (("preferred_source", "preferred_id"),),
    "changes": (("preferred_source", "preferred_id"), ("previous_preferred_source", "previous_preferred_id")),
    **dict.fromkeys(("pairs", "review", "decisions"), _ENDS),
}
Hits = dict[RecordKey, RecordKey]  # from a record's key in one run to its key as people know it today


@dataclass(frozen=True)
class KeptRun:
    folder: RunFolder
    run: FinishedRun

    @classmethod
    def of(cls, place: Folder) -> "KeptRun":
        """Raises InputError if a part is missing."""
        return cls(folder := opened(place), load_run(folder))

    @property
    def config(self) -> Config:
        return self.run.recipe.applied

    @property
    def features(self) -> DataFrame | None:
        return self.folder.frame(FEATURES_TABLE) if self.folder.has_candidates else None

    @cached_property
    def has_ids_with_fractions(self) -> bool:
        return not self.run.state.records.frame.where(F.col("id").rlike(WITH_FRACTION)).isEmpty()

    def keys_named(self, ids: Collection[str]) -> set[RecordKey]:
        """Those with one of these ids that any of its tables has."""
        state, tables = self.run.state, self.run.tables
        named = [tables[name].select(*key) for name, keys in _NAMING.items() for key in keys]
        named.append(tables["merged"].select(F.inline("source_ids")))
        named.append(
            with_owners(tables["rejected"], state.records.columns, self.config).select("owner_source", "owner_id")
        )
        named += [] if state.departed is None else [state.departed.select(*key) for key in _ENDS]
        whole = (state.records.frame, self.features, self.folder.leftovers())
        named += [rows.select("source", "id") for rows in whole if rows is not None]
        return {RecordKey(*row) for row in _with_ids(stacked(named).toDF("source", "id"), ids).collect()}

    def ids_quoted(self, ids: Collection[str]) -> set[str]:
        """Those of these that its warnings name."""
        return quotes_in(self.run.report["warnings"]).intersection(ids)


@dataclass(frozen=True)
class Found:
    in_runs: list[set[RecordKey]]  # for each run, as it names them
    unknown: list[RecordKey]  # of those that were asked for


def find_records(runs: Sequence[KeptRun], asked: Sequence[RecordKey], today: Config) -> Found:
    """A key with no source names the record of any source. Raises InputError if there are several."""
    ids = {each for key in asked for each in spellings(key.id)}
    by_number: dict[str, list[tuple[int, RecordKey, RecordKey]]] = defaultdict(list)
    for at, run in enumerate(runs):
        for own, key in _hits(run, ids, today).items():
            by_number[plain_number(key.id)].append((at, own, key))
    found = Found([set() for _ in runs], [])
    for wanted in asked:
        hits = [hit for hit in by_number[plain_number(wanted.id)] if _sources_fit(wanted, hit[2])]
        # `1.0` is another spelling of `1`, unless a run has both, or has ids like `1.5`.
        has_both = len({(at, key.id) for at, _, key in hits}) > len({at for at, _, _ in hits})
        hits = [
            (at, own, key)
            for at, own, key in hits
            if key.id == wanted.id or not (has_both or runs[at].has_ids_with_fractions)
        ]
        if len(sources := sorted({plain_number(key.source) for *_, key in hits if key.source is not None})) > 1:
            raise InputError(
                f"The id {wanted.id!r} is in several sources: {', '.join(map(repr, sources[:10]))}. Pick one with "
                "--source (`source=`), or give each id its `source`. Nothing was erased."
            )
        found.unknown.extend(() if hits else [wanted])
        for at, own, _ in hits:
            found.in_runs[at].add(own)
    return found


class Erased:
    """Tells the erased records in a person's file or decision, which may leave a source out."""

    def __init__(self, keys: Iterable[RecordKey]) -> None:
        self._by_id, self.met = defaultdict(list), set[RecordKey]()
        for key in keys:
            self._by_id[key.id].append(key)

    def __call__(self, key: RecordKey) -> bool:
        self.met.update(fitting := [each for each in self._by_id.get(key.id, ()) if _sources_fit(key, each)])
        return bool(fitting)


def _hits(run: KeptRun, ids: Collection[str], today: Config) -> Hits:
    """A run with another id column may have today's among its columns. Its own ids then name other records."""
    records = run.run.state.records
    if not today.id or run.config.id == today.id or today.id not in records.columns.names:
        return {key: key for key in run.keys_named(ids)}
    source = (
        text_of(records.columns, today.source)
        if today.source and today.source in records.columns.names
        else F.col("source")
    )
    rows = records.frame.select("source", "id", source, text_of(records.columns, today.id))
    rows = _with_ids(rows.toDF("own_source", "own_id", "source", "id"), ids)
    hashed = set() if run.config.id else run.keys_named(ids)
    return {key: key for key in hashed} | {RecordKey(*row[:2]): RecordKey(*row[2:]) for row in rows.collect()}


def _with_ids(rows: DataFrame, ids: Collection[str]) -> DataFrame:
    return among(rows, "id", pa.array(sorted(ids), pa.string())).distinct()


def _sources_fit(one: RecordKey, other: RecordKey) -> bool:
    return one.source is None or other.source is None or plain_number(one.source) == plain_number(other.source)
