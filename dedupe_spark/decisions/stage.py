"""Bring people's decisions, and the pairs that wait for one, into the pairs that matching found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, is_in, positions_in, to_numpy
from dedupe_spark.clustering.kinds import MEMBERSHIP, PAIR_ROWS, UNDECIDED
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.scoring.kinds import DECIDED, LINKS, NEIGHBOURS
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.pair_rows import (
    BY_PERSON,
    DEPARTED,
    are_among,
    beside_neighbourhoods,
    named_pairs,
    pair_rows,
    says,
    undecided_among,
)
from dedupe_spark.scoring.verdicts import DecidedBy, Verdict
from dedupe_spark.spark.kinds import RECORD, Kind, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, owner_of, route, tally
from dedupe_spark.spark.shards import Shards

_Pair = tuple[int, int]
_BOUND = {
    "verdict": Verdict.DISTINCT,
    "reason": "a person's decision keeps the two clusters apart",
    "decided_by": DecidedBy.PERSON,
}


_NAMED = declare("named records", record_hash=RECORD)  # with FEATURES and NEIGHBOURS
_CLUSTER_MATES = Kind("cluster mates", MEMBERSHIP.schema)
_DEPARTED = Kind("departed pairs", PAIR_ROWS.schema)
_TALLY = declare_tally("queue tally", "pairs")


@dataclass(frozen=True)
class Settled:
    tables: Shards  # PAIR_ROWS and UNDECIDED
    review_pairs: int
    departed: list[dict[str, Any]]  # the source and id of both ends of the pairs that an edit still keeps apart


def score_decisions(records: Shards, resolved: Sequence[ResolvedDecision], matcher: Matcher) -> pa.Table:
    """Score the decided pairs, on the driver and apart from the candidates, so that no other pair's score moves."""
    pairs = [(decision.left, decision.right) for decision in resolved]
    named = _fetch(records, pairs)[_NAMED]
    rows = named_pairs(named, pairs, [BY_PERSON[decision.verdict] for decision in resolved], matcher)
    return rows.append_column("person", pa.array([decision.decided_by for decision in resolved]))


def with_decided(judged: Shards, decided: pa.Table, matcher: Matcher) -> Shards:
    """Add the DECIDED pairs to the judged ones, and the duplicates among them to LINKS."""
    links = decided.select(["left", "right"]).filter(
        says(to_numpy(decided["outcome"]), matcher.config, Verdict.DUPLICATE)
    )
    homes = owner_of(to_numpy(decided["left"]), judged.count)
    return judged + judged.scatter([*route(DECIDED, decided, homes), Parcel(LINKS, links)])


def settle_queue(
    records: Shards,
    clustered: Shards,
    resolved: Sequence[ResolvedDecision],
    departed: Sequence[_Pair],
    matcher: Matcher,
    *,
    keep_distinct: bool,
) -> Settled:
    """Take pairs between clusters that a person keeps apart out of the queue, and put in those that an edit parted."""
    apart = [(decision.left, decision.right) for decision in resolved if decision.verdict != Verdict.DUPLICATE]
    departed = sorted({(min(pair), max(pair)) for pair in departed})
    found = _fetch(records + clustered.only(MEMBERSHIP), [*apart, *departed])
    cluster_mates = found.joined(_CLUSTER_MATES) if _CLUSTER_MATES in found else None
    one, other = _clusters_of(cluster_mates, apart)
    apart_clusters = set(zip(np.minimum(one, other).tolist(), np.maximum(one, other).tolist(), strict=True))
    one, other = _clusters_of(cluster_mates, departed)
    parted = [pair for pair, is_parted in zip(departed, one != other, strict=True) if is_parted]
    added, ends = [], []
    if parted:
        pairs = named_pairs(found[_NAMED], parted, [DEPARTED] * len(parted), matcher)
        ends = pairs.select(["left_source", "left_id", "right_source", "right_id"]).to_pylist()
        pairs = pairs.filter(~are_among(*_clusters_of(cluster_mates, parted), apart_clusters))
        rows = pair_rows(pairs, to_numpy(pairs["outcome"]), np.zeros(len(pairs), bool), matcher.config)
        added, parted = (
            [Parcel(_DEPARTED, rows)],
            list(zip(*rows.select(["left", "right"]).to_pydict().values(), strict=True)),
        )
    shared = clustered.share((cluster_mates, apart_clusters, set(parted)))
    tables = (clustered.only(PAIR_ROWS) + clustered.scatter(added)).step(partial(_settle, shared, keep_distinct)).keep()
    return Settled(tables, tables.collect(_TALLY).totals(_TALLY)["pairs"], ends)


def _fetch(records: Shards, pairs: Sequence[_Pair]) -> Inbox:
    """The records of these pairs with their neighbourhoods, and the membership of their whole clusters."""
    record_hashes = records.share(np.unique(np.array(pairs, np.int64)))
    return records.step(partial(_pick, record_hashes)).collect(_NAMED, _CLUSTER_MATES)


def _pick(record_hashes: Any, inbox: Inbox) -> Iterator[Parcel]:
    if FEATURES in inbox:
        records = inbox[FEATURES]
        named = records.filter(is_in(to_numpy(records["record_hash"]), record_hashes.value))
        yield Parcel(_NAMED, beside_neighbourhoods(named, inbox[NEIGHBOURS]))
    if MEMBERSHIP in inbox:
        members, clusters = inbox[MEMBERSHIP], to_numpy(inbox[MEMBERSHIP]["cluster"])
        wanted = clusters[is_in(to_numpy(members["record_hash"]), record_hashes.value)]
        yield Parcel(_CLUSTER_MATES, members.filter(is_in(clusters, wanted)))


def _clusters_of(cluster_mates: pa.Table | None, pairs: Sequence[_Pair] | Array) -> tuple[Array, Array]:
    record_hashes = np.array(pairs, np.int64).reshape(-1)
    if cluster_mates is not None:
        at = positions_in(cluster_mates["record_hash"], record_hashes)
        record_hashes = np.where(at >= 0, to_numpy(cluster_mates["cluster"])[at], record_hashes)
    return record_hashes[0::2], record_hashes[1::2]


def _settle(shared: Any, keep_distinct: bool, inbox: Inbox) -> Iterator[Parcel]:
    cluster_mates, apart_clusters, departed = shared.value
    settled = [inbox[_DEPARTED]] if _DEPARTED in inbox else []
    if PAIR_ROWS in inbox:
        rows = inbox[PAIR_ROWS]
        left, right = to_numpy(rows["left"]), to_numpy(rows["right"])
        is_bound = are_among(*_clusters_of(cluster_mates, np.column_stack((left, right))), apart_clusters)
        is_bound &= to_numpy(pc.equal(rows["verdict"], Verdict.REVIEW))
        settled.append(rows.filter(~is_bound & ~are_among(left, right, departed)))
        bound = rows.filter(is_bound & keep_distinct)
        for name, value in _BOUND.items():
            bound = bound.set_column(bound.column_names.index(name), name, pa.repeat(value, len(bound)))
        settled.append(bound)
    for rows in settled:
        undecided = undecided_among(rows)
        yield from (Parcel(PAIR_ROWS, rows), Parcel(UNDECIDED, undecided))
        yield tally(_TALLY, pairs=len(undecided))
