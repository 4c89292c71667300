"""Follow a stored run's live pairs and components outward from some changed records, to all that they can affect."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, distinct, is_among, is_in, to_numpy
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.candidates.stage import as_candidates
from dedupe_spark.clustering.kinds import COMPONENTS
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.kinds import SCORED
from dedupe_spark.scoring.pair_counts import TALLY, tally_pairs
from dedupe_spark.spark.kinds import RECORD, declare
from dedupe_spark.spark.parcels import Inbox, Parcel, Step
from dedupe_spark.spark.selections import resharded, values_where
from dedupe_spark.spark.shards import Shards

_ENDS = declare("ends of pairs", record_hash=RECORD)


@dataclass(frozen=True)
class Touched:
    """Sorted record hashes, the deleted records included."""

    renewed: Array  # whose stored pairs are void
    everyone: Array  # those, and all that are clustered again

    def untouched(self, rows: pa.Table) -> pa.Table:
        """Of some rows of a stored run, those that stay as they are. Each is of a record, or else of SCORED."""
        if "left" not in rows.column_names:
            return rows.filter(~is_among(to_numpy(rows["record_hash"]), self.everyone))
        return rows.filter(~np.logical_or(*self.void_and_open(rows)))

    def void_and_open(self, scored: pa.Table) -> tuple[Array, Array]:
        """Which stored pairs are dropped, and which are scored again."""
        left, right = to_numpy(scored["left"]), to_numpy(scored["right"])
        is_void = is_among(left, self.renewed) | is_among(right, self.renewed)
        is_open = to_numpy(scored["is_live"]) & ~is_void & is_among(left, self.everyone)
        is_open[is_open] = is_among(right[is_open], self.everyone)
        return is_void, is_open


def stranded_by(index: Shards, gone: Array) -> Array:
    """The records that must look for partners again when these go.

    Copies have only their pair with the first of them, and the many holders of a key form only a chain.
    """
    return _ends(index, partial(_stranded, index.share(gone)))


def find_touched(index: Shards, renewed: Array, met: Array, named: Array) -> Touched:
    """`met` are the records in new live pairs, or with new values; `named` are those that decisions name.

    A record that gains or loses a partner has other rivals, so each of its pairs may get another verdict.
    """
    unsettled = np.concatenate((renewed, met, _ends(index, partial(_partners, index.share(renewed)))))
    seeds = distinct(np.concatenate((unsettled, named, _ends(index, partial(_partners, index.share(unsettled))))))
    components = values_where(index, COMPONENTS, "component", "record_hash", seeds)
    members = values_where(index, COMPONENTS, "record_hash", "component", components)
    return Touched(renewed, distinct(np.concatenate((seeds, members))))


def open_pairs(index: Shards, touched: Touched, config: Config, count: int) -> Shards:
    """The stored pairs to score again, as CANDIDATES and WANTED in `count` shards; and the TALLY of those that stay."""
    return resharded(index.only(SCORED), partial(_send_open, index.share(touched), config), count)


def _ends(index: Shards, step: Step) -> Array:
    return distinct(index.only(SCORED).step_each(step).collect(_ENDS).column(_ENDS, "record_hash"))


def _stranded(gone: Any, inbox: Inbox) -> Iterator[Parcel]:
    is_tied = inbox.column(SCORED, "rung") <= RUNGS.index(Rung.NORMALISED)
    left, right, rungs = (inbox.column(SCORED, name)[is_tied] for name in ("left", "right", "rung"))
    by_key = left[is_in(right, gone.value) & (rungs != RUNGS.index(Rung.IDENTICAL))]
    yield Parcel(_ENDS, pa.table({"record_hash": np.append(right[is_in(left, gone.value)], by_key)}))


def _partners(records: Any, inbox: Inbox) -> Iterator[Parcel]:
    left, right = (inbox.column(SCORED, side)[inbox.column(SCORED, "is_live")] for side in ("left", "right"))
    partners = np.concatenate((right[is_in(left, records.value)], left[is_in(right, records.value)]))
    yield Parcel(_ENDS, pa.table({"record_hash": distinct(partners)}))


def _send_open(touched: Any, config: Config, inbox: Inbox) -> Iterator[Parcel]:
    is_void, is_open = touched.value.void_and_open(stored := inbox[SCORED])
    yield Parcel(TALLY, tally_pairs(stored.filter(~is_void & ~is_open), config))
    yield from as_candidates(stored.filter(is_open), inbox.shards)
