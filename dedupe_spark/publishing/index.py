"""The part of a run's state that has rows for each record or pair: what an update searches, and then revises.

Its two large tables stay as the last full run wrote them. An update lists the records whose rows there are
superseded, and keeps their present rows in a third.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, distinct, is_among, to_numpy
from dedupe_spark.candidates.kinds import LONE_WORDS, SKETCHES
from dedupe_spark.clustering.kinds import COMPONENTS
from dedupe_spark.clustering.touched_stage import Touched
from dedupe_spark.features.kinds import FEATURES, JUNK, VOID_KEYS
from dedupe_spark.publishing.stored_shards import filter_sealed, keep_shards, load_shards, shards_to_store
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.spark.kinds import Kind
from dedupe_spark.spark.selections import to_count
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.shared import Shared
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.parts import Filter
from dedupe_spark.storage.stored import Carried, Revised, Rows, Stored

FEATURES_TABLE, CANDIDATES_TABLE = "state/features", "state/candidates"
LOOKUP_TABLE = "state/lookup"  # only in a run that has a snapshot
REVISED_TABLE, SUPERSEDED_TABLE = "state/revised", "state/superseded"  # only after an update
_OF_RECORDS = {
    FEATURES_TABLE: (FEATURES, NEIGHBOURS),
    LOOKUP_TABLE: (SKETCHES, LONE_WORDS, JUNK, VOID_KEYS, COMPONENTS),
}
_RECORD_KINDS = tuple(kind for kinds in _OF_RECORDS.values() for kind in kinds)
INDEX_KINDS = (*_RECORD_KINDS, SCORED)


@dataclass(frozen=True)
class IndexLayout:
    """Where a run has each kind."""

    shards: int
    superseded: Array | None = None  # sorted record hashes; None before any update

    def tables_of(self, *kinds: Kind) -> Iterator[tuple[str, Filter]]:
        """Each table that holds some of these kinds, with what keeps its rows that count."""
        current = _all if self.superseded is None else partial(_without, Shared(self.superseded))
        yield from ((name, current) for name, held in _OF_RECORDS.items() if set(held).intersection(kinds))
        if self.superseded is not None and set(_RECORD_KINDS).intersection(kinds):
            yield REVISED_TABLE, _all
        if SCORED in kinds:
            yield CANDIDATES_TABLE, _all

    def load(self, work: WorkArea, tables: Mapping[str, Stored], *kinds: Kind) -> Shards:
        """Read afresh by each step that uses them."""
        first, *rest = (
            load_shards(work, tables[name], kept, self.shards, kinds) for name, kept in self.tables_of(*kinds)
        )
        return sum(rest, first)

    def keep(self, work: WorkArea, tables: Mapping[str, Stored], kinds: Sequence[Kind] = INDEX_KINDS) -> Shards:
        """Read once, for many steps."""
        return keep_shards(work, [(tables[name], kept) for name, kept in self.tables_of(*kinds)], self.shards, kinds)

    def after(self, touched: Touched) -> "IndexLayout":
        earlier = () if self.superseded is None else (self.superseded,)
        return IndexLayout(self.shards, distinct(np.concatenate((*earlier, touched.everyone))))

    def revised(self, tables: Mapping[str, Stored], touched: Touched, new: Shards) -> dict[str, Rows]:
        """The tables of the layout `after` an update, with `new` in place of the touched rows."""
        kept, new = partial(_untouched_parcels, Shared(touched)), to_count(new, INDEX_KINDS, self.shards)
        records = shards_to_store(new, *_RECORD_KINDS)
        return {
            **{name: Carried(tables[name]) for name in _OF_RECORDS},
            REVISED_TABLE: records
            if self.superseded is None
            else Revised(new.work, tables[REVISED_TABLE], kept, records),
            SUPERSEDED_TABLE: pa.table({"record_hash": self.after(touched).superseded}),
            CANDIDATES_TABLE: Revised(new.work, tables[CANDIDATES_TABLE], kept, shards_to_store(new, SCORED)),
        }


def index_tables(index: Shards) -> dict[str, Rows]:
    """As a full run stores them."""
    held = _OF_RECORDS | {CANDIDATES_TABLE: (SCORED,)}
    return {name: shards_to_store(index, *kinds) for name, kinds in held.items()}


def _all(rows: pa.Table) -> pa.Table:
    return rows


def _without(record_hashes: Any, rows: pa.Table) -> pa.Table:
    return rows.filter(~is_among(to_numpy(rows["record_hash"]), record_hashes.value))


def _untouched_parcels(touched: Any, parcels: pa.Table) -> pa.Table:
    return filter_sealed(touched.value.untouched, parcels)
