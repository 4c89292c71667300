"""Follow a stored run's pairs and components outward from some changed records, to all that the changes can affect."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, distinct, is_in, to_numpy
from dedupe_spark.candidates.kinds import CANDIDATES
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.clustering.kinds import COMPONENTS
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.kinds import SCORED
from dedupe_spark.scoring.pair_counts import TALLY, tally_pairs
from dedupe_spark.spark.kinds import RECORD, WANTED, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.selections import resharded, values_where
from dedupe_spark.spark.shards import Shards

_ENDS = declare("ends of pairs", record_hash=RECORD)


@dataclass(frozen=True)
class Touched:
    """Sorted record hashes, the deleted records included. Each set is within the next."""

    renewed: Array  # whose stored pairs are void
    unsettled: Array  # which gain or lose a partner, so that the score of each of their pairs may move
    everyone: Array  # with the partners of those, and then whole components


def copies_behind(index: Shards, firsts: Array) -> Array:
    """The records that these stood for as the first of several copies. They have no other pairs of their own."""
    return _ends(index, partial(_copies, index.share(firsts)))


def find_touched(index: Shards, renewed: Array, met: Array, named: Array) -> Touched:
    """`met` are the records in new pairs, or with new values; `named` are those that decisions name."""
    unsettled = distinct(np.concatenate((renewed, met, _ends(index, partial(_partners, index.share(renewed))))))
    seeds = np.concatenate((unsettled, named, _ends(index, partial(_partners, index.share(unsettled)))))
    components = values_where(index, COMPONENTS, "component", "record_hash", seeds := distinct(seeds))
    members = values_where(index, COMPONENTS, "record_hash", "component", components)
    return Touched(renewed, unsettled, distinct(np.concatenate((seeds, members))))


def pairs_among(index: Shards, new: Shards, touched: Touched, config: Config, count: int) -> Shards:
    """CANDIDATES and WANTED in `count` shards: the new ones, and the stored pairs between touched records.

    Also gives the TALLY of all the other stored pairs, which stay as they are.
    """
    return resharded(index.only(SCORED) + new, partial(_send_pairs, index.share(touched), config), count)


def _ends(index: Shards, step: Any) -> Array:
    return distinct(index.only(SCORED).step_each(step).collect(_ENDS).column(_ENDS, "record_hash"))


def _copies(firsts: Any, inbox: Inbox) -> Iterator[Parcel]:
    left, right, rungs = (inbox.column(SCORED, name) for name in ("left", "right", "rung"))
    is_copy = rungs == RUNGS.index(Rung.IDENTICAL)
    yield Parcel(_ENDS, pa.table({"record_hash": right[is_copy][is_in(left[is_copy], firsts.value)]}))


def _partners(records: Any, inbox: Inbox) -> Iterator[Parcel]:
    left, right = inbox.column(SCORED, "left"), inbox.column(SCORED, "right")
    partners = np.concatenate((right[is_in(left, records.value)], left[is_in(right, records.value)]))
    yield Parcel(_ENDS, pa.table({"record_hash": distinct(partners)}))


def _send_pairs(shared: Any, config: Config, inbox: Inbox) -> Iterator[Parcel]:
    touched, stored = shared.value, inbox[SCORED]
    ends = inbox.column(SCORED, "left"), inbox.column(SCORED, "right")
    is_touched = is_in(ends[0], touched.everyone) & is_in(ends[1], touched.everyone)
    yield Parcel(TALLY, tally_pairs(stored.filter(~is_touched), config))
    holds = is_touched & ~is_in(ends[0], touched.renewed) & ~is_in(ends[1], touched.renewed)
    pairs = pa.concat_tables((stored.select(CANDIDATES.schema.names).filter(holds), inbox[CANDIDATES]))
    left, right = to_numpy(pairs["left"]), to_numpy(pairs["right"])
    yield from inbox.send(CANDIDATES, pairs, left)
    yield from inbox.send(WANTED, pa.table({"record_hash": right, "by_shard": inbox.owner(left)}), right)
