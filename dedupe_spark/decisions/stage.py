"""Bring people's decisions, and the pairs that wait for one, into the pairs that matching found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, is_in, positions_in, to_numpy
from dedupe_spark.decisions.history import Ruling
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
from dedupe_spark.spark.parcels import Inbox, Parcel, owner_of, route
from dedupe_spark.spark.shards import Blocks

_Pair = tuple[int, int]
_BOUND = {"verdict": "distinct", "reason": "a person's decision keeps the two clusters apart", "decided_by": "person"}


@dataclass(frozen=True)
class Settled:
    tables: Blocks  # "pairs" and "undecided"
    review_pairs: int
    departed: list[dict[str, Any]]  # the source and id of both ends of the pairs that an edit still keeps apart


def score_rulings(records: Blocks, rulings: Sequence[Ruling], matcher: Matcher) -> pa.Table:
    """On the driver and apart from the candidates, so that deciding one pair moves no other pair's score."""
    pairs = [(ruling.left, ruling.right) for ruling in rulings]
    named = _fetch(records, pairs)["named"]
    rows = named_pairs(named, pairs, [BY_PERSON[ruling.verdict] for ruling in rulings], matcher)
    return rows.append_column("person", pa.array([ruling.decided_by for ruling in rulings]))


def with_decided(judged: Blocks, decided: pa.Table, matcher: Matcher) -> Blocks:
    """Adds the "decided" pairs, and the "links" among them."""
    links = decided.select(["left", "right"]).filter(says(to_numpy(decided["outcome"]), matcher.config, "duplicate"))
    homes = owner_of(to_numpy(decided["left"]), judged.count)
    return judged + judged.scatter([*route("decided", decided, homes), Parcel("links", links)])


def settle_queue(
    records: Blocks,
    clustered: Blocks,
    rulings: Sequence[Ruling],
    departed: Sequence[_Pair],
    matcher: Matcher,
    *,
    keep_distinct: bool,
) -> Settled:
    """Pairs between clusters that a person keeps apart leave the queue, and pairs that an edit parted enter it."""
    apart = [(ruling.left, ruling.right) for ruling in rulings if ruling.verdict != "duplicate"]
    departed = sorted({(min(pair), max(pair)) for pair in departed})
    found = _fetch(records + clustered.only("membership"), [*apart, *departed])
    fellows = found.joined("fellows") if "fellows" in found else None
    one, other = _clusters_of(fellows, apart)
    apart_clusters = set(zip(np.minimum(one, other).tolist(), np.maximum(one, other).tolist(), strict=True))
    one, other = _clusters_of(fellows, departed)
    parted = [pair for pair, is_parted in zip(departed, one != other, strict=True) if is_parted]
    added, ends = [], []
    if parted:
        pairs = named_pairs(found["named"], parted, [DEPARTED] * len(parted), matcher)
        ends = pairs.select(["left_source", "left_id", "right_source", "right_id"]).to_pylist()
        pairs = pairs.filter(~are_among(*_clusters_of(fellows, parted), apart_clusters))
        rows = pair_rows(pairs, to_numpy(pairs["outcome"]), np.zeros(len(pairs), bool), matcher.config)
        added, parted = (
            [Parcel("departed", rows)],
            list(zip(*rows.select(["left", "right"]).to_pydict().values(), strict=True)),
        )
    shared = clustered.share((fellows, apart_clusters, set(parted)))
    tables = (clustered.only("pairs") + clustered.scatter(added)).step(partial(_settle, shared, keep_distinct)).keep()
    tally = tables.collect("tally")
    return Settled(tables, int(to_numpy(tally["tally"]["pairs"]).sum()) if "tally" in tally else 0, ends)


def _fetch(records: Blocks, pairs: Sequence[_Pair]) -> Inbox:
    """The "named" records with their neighbourhoods, and the membership of the "fellows" in their clusters."""
    numbers = records.share(np.unique(np.array(pairs, np.int64)))
    return records.step(partial(_pick, numbers)).collect("named", "fellows")


def _pick(numbers: Any, inbox: Inbox) -> Iterator[Parcel]:
    if "records" in inbox:
        records = inbox["records"]
        named = records.filter(is_in(to_numpy(records["number"]), numbers.value))
        yield Parcel("named", beside_neighbourhoods(named, inbox["around"]))
    if "membership" in inbox:
        members, clusters = inbox["membership"], to_numpy(inbox["membership"]["cluster"])
        wanted = clusters[is_in(to_numpy(members["number"]), numbers.value)]
        yield Parcel("fellows", members.filter(is_in(clusters, wanted)))


def _clusters_of(fellows: pa.Table | None, pairs: Sequence[_Pair] | Array) -> tuple[Array, Array]:
    numbers = np.array(pairs, np.int64).reshape(-1)
    if fellows is not None:
        at = positions_in(fellows["number"], numbers)
        numbers = np.where(at >= 0, to_numpy(fellows["cluster"])[at], numbers)
    return numbers[0::2], numbers[1::2]


def _settle(shared: Any, keep_distinct: bool, inbox: Inbox) -> Iterator[Parcel]:
    fellows, apart_clusters, departed = shared.value
    settled = [inbox["departed"]] if "departed" in inbox else []
    if "pairs" in inbox:
        rows = inbox["pairs"]
        left, right = to_numpy(rows["left"]), to_numpy(rows["right"])
        is_bound = are_among(*_clusters_of(fellows, np.column_stack((left, right))), apart_clusters)
        is_bound &= to_numpy(pc.equal(rows["verdict"], "review"))
        settled.append(rows.filter(~is_bound & ~are_among(left, right, departed)))
        bound = rows.filter(is_bound & keep_distinct)
        for name, value in _BOUND.items():
            bound = bound.set_column(bound.column_names.index(name), name, pa.repeat(value, len(bound)))
        settled.append(bound)
    for rows in settled:
        undecided = undecided_among(rows)
        yield from (Parcel("pairs", rows), Parcel("undecided", undecided))
        yield Parcel("tally", pa.table({"pairs": [len(undecided)]}))
