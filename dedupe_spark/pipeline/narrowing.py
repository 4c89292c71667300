"""Set some new records among the stored ones that are near them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from dedupe_spark.arrays import Array, is_in
from dedupe_spark.candidates.lookup_stage import Lookup, records_near
from dedupe_spark.candidates.search import Search, plan_search
from dedupe_spark.features.keys_stage import Keyed, group_by_keys, without_void_keys
from dedupe_spark.features.kinds import FEATURES, JUNK, NORMALISED, RAW, VOID_KEYS
from dedupe_spark.features.normalise_stage import Normalised
from dedupe_spark.pipeline.matching import Job
from dedupe_spark.pipeline.preparation import shards_for_rows
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.spark.kinds import HASH, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.selections import resharded, to_count
from dedupe_spark.spark.shards import Shards

MOST_SEARCHED_WHOLE = 20_000  # records; a look-up among so few would cost more than it saves
_VOID_VALUES = declare("void values", key=pa.int16(), value=HASH)


@dataclass(frozen=True)
class Indexed:
    """A table as a run has matched it."""

    index: Shards  # INDEX_KINDS
    records: int
    matcher: Matcher
    limits: list[float]  # as in `Keyed`

    @property
    def search(self) -> Search:
        return plan_search(self.matcher.config, self.matcher.frequencies.records)

    def shards_for(self, records: int) -> int:
        """For some of its records, or as many like them."""
        return max(math.ceil(self.index.count * records / max(self.records, records, 1)), shards_for_rows(records))


@dataclass(frozen=True)
class Narrowed:
    records: Shards  # the FEATURES of the new records and those near them
    marks: Shards  # the JUNK and VOID_KEYS of the new ones, by what the table has set aside
    raw: Shards  # of the new ones

    def keyed(self, table: Indexed, job: Job) -> Keyed:
        """Also set aside what the new records make too common."""
        return group_by_keys(self.raw, self.records.step(_as_normalised), job.config, table.limits)


def narrow(table: Indexed, normalised: Normalised, stale: Array, job: Job) -> Narrowed:
    """`job` counts the new records. The `stale` ones of the table are passed over."""
    index, config = table.index, job.config
    with job.progress.stage("lookup") as counts:
        new, near = without_void_keys(normalised.records, config, void_values(index)), None
        if table.records > MOST_SEARCHED_WHOLE:
            # Twice as many as a run keeps, since a stored record may choose a new one that would not choose it.
            search = replace(search := table.search, keep=2 * search.keep)
            near = records_near(index, new, stale, Lookup(config, index.share(table.matcher.frequencies), search))
        counts["searched"] = searched = table.records if near is None else len(near)
        count = table.shards_for(searched + job.records)
        stored = resharded(index.only(FEATURES), partial(_send_near, index.share((near, stale))), count)
        new = to_count(new + normalised.raw, (FEATURES, JUNK, VOID_KEYS, RAW), count)
        return Narrowed(new.only(FEATURES) + stored, new.only(JUNK, VOID_KEYS), new.only(RAW))


def void_values(index: Shards) -> pa.Table:
    """Each `key` and `value` that the table has set aside."""
    return index.only(VOID_KEYS).step_each(_void_values).collect(_VOID_VALUES)[_VOID_VALUES]


def _as_normalised(inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(NORMALISED, inbox[FEATURES])


def _void_values(inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(_VOID_VALUES, inbox[VOID_KEYS].group_by(["key", "value"], use_threads=False).aggregate([]))


def _send_near(shared: Any, inbox: Inbox) -> Iterator[Parcel]:
    (near, stale), record_hashes = shared.value, inbox.column(FEATURES, "record_hash")
    is_near = ~is_in(record_hashes, stale) if near is None else is_in(record_hashes, near)
    return inbox.send(FEATURES, inbox.chunked(FEATURES).filter(is_near), record_hashes[is_near])
