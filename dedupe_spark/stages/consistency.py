"""Bring each component's records and pairs together, split it into consistent clusters, and settle its pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.blocks import Blocks, Inbox, Parcel
from dedupe_spark.errors import DedupeError
from dedupe_spark.kernels.arrays import Array, as_matrix, mix, positions_in, to_numpy
from dedupe_spark.kernels.consistency import spanning_links
from dedupe_spark.matching.clusters import cluster_labels
from dedupe_spark.matching.pairs import Matcher, published_map
from dedupe_spark.matching.search import RUNGS
from dedupe_spark.matching.verdicts import Outcome, has_verdict, outcomes_of

_CUT = Outcome("review", "kept apart by consistency: other members of the two clusters differ")
_TAKEN = Outcome("distinct", "one per source: the two clusters hold records of the same source")
_TALLIES = ("clusters", "clustered_records", "links_cut", "review_pairs", "stray_links")


@dataclass(frozen=True)
class Clustered:
    tables: Blocks  # "membership" of the clustered records, their "weakest" links, "pairs", and "undecided"
    counts: dict[str, int]


def make_consistent(
    records: Blocks, judged: Blocks, components: Blocks, matcher: Any, *, keep_distinct: bool
) -> Clustered:
    """`records` has "records" and "around"."""
    gathered = (records + judged.only("judged") + components).step(_gather).deliver()
    tables = gathered.step(partial(_resolve, matcher, keep_distinct)).keep()
    tally = tables.collect("tally")
    totals = tally["tally"].to_pydict() if "tally" in tally else {}
    counts = {name: sum(totals.get(name, ())) for name in _TALLIES}
    if stray := counts.pop("stray_links"):
        raise DedupeError(
            f"The connected components are wrong: {stray:,} links cross between them. Nothing was published."
        )
    return Clustered(tables, counts | {"largest_cluster": max(totals.get("largest_cluster", [1]))})


def _gather(inbox: Inbox) -> Iterator[Parcel]:
    if "records" not in inbox:
        return
    records = inbox["records"]
    homes = to_numpy(records["number"]).copy()
    if "components" in inbox:
        linked = positions_in(records["number"], inbox["components"]["number"])
        homes[linked] = components = to_numpy(inbox["components"]["component"])
        rows = records.take(linked).append_column("component", pa.array(components))
        around = inbox["around"].drop_columns(["lone_source"])
        around = around.take(positions_in(around["number"], rows["number"])).drop_columns(["number"])
        for name in around.column_names:
            rows = rows.append_column(name, around[name])
        yield from inbox.send("members", rows, mix(components))
    if "judged" in inbox:
        pairs = inbox["judged"]
        yield from inbox.send("judged", pairs, mix(homes[positions_in(records["number"], pairs["left"])]))


def _resolve(shared: Any, keep_distinct: bool, inbox: Inbox) -> Iterator[Parcel]:
    matcher: Matcher = shared.value
    if "judged" not in inbox:
        return
    pairs = inbox["judged"]
    outcomes, scores = to_numpy(pairs["outcome"]).copy(), to_numpy(pairs["score"])
    links = np.flatnonzero(has_verdict(outcomes, matcher.config, "duplicate"))
    together = np.zeros(len(pairs), bool)
    if len(links):
        members = inbox["members"].sort_by("number") if "members" in inbox else None
        left, right = (
            positions_in(members["number"], pairs[side]) if members else np.full(len(pairs), -1)
            for side in ("left", "right")
        )
        components = np.append(to_numpy(members["component"]) if members else np.zeros(0, np.int64), 0)
        if (
            members is None
            or (
                stray := (np.minimum(left, right)[links] < 0) | (components[left[links]] != components[right[links]])
            ).any()
        ):
            yield Parcel("tally", _tally(stray_links=len(links) if members is None else int(stray.sum())))
            return
        labels = cluster_labels(members, left[links], right[links], outcomes[links], scores[links], matcher)
        together = (left >= 0) & (right >= 0) & (labels[left] == labels[right])
        cut = links[~together[links]]
        is_taken = _share_a_source(labels, to_numpy(members["lone_source"]), left[cut], right[cut])
        outcomes[cut] = len(outcomes_of(matcher.config)) + is_taken
        yield from _describe_clusters(members, labels, pairs, links[together[links]], left, right, matcher, len(cut))
    rows = _pair_rows(pairs, outcomes, together, matcher, keep_distinct)
    undecided = rows.filter(to_numpy(pc.equal(rows["verdict"], "review")) & ~to_numpy(rows["together"]))
    yield from (
        Parcel("pairs", rows),
        Parcel("undecided", undecided),
        Parcel("tally", _tally(review_pairs=len(undecided))),
    )


def _share_a_source(labels: Array, sources: Array, left: Array, right: Array) -> Array:
    if not sources.any():
        return np.zeros(len(left), bool)
    held: dict[int, set[int]] = {}
    for label, source in zip(labels[sources != 0].tolist(), sources[sources != 0].tolist(), strict=True):
        held.setdefault(label, set()).add(source)
    ends = zip(labels[left].tolist(), labels[right].tolist(), strict=True)
    return np.array([not held.get(one, set()).isdisjoint(held.get(other, ())) for one, other in ends], bool)


def _describe_clusters(
    members: pa.Table,
    labels: Array,
    pairs: pa.Table,
    links: Array,
    left: Array,
    right: Array,
    matcher: Matcher,
    cut: int,
) -> Iterator[Parcel]:
    numbers, sizes = to_numpy(members["number"]), np.bincount(labels)
    clustered = sizes[labels] > 1
    yield Parcel("membership", pa.table({"number": numbers[clustered], "cluster": numbers[labels[clustered]]}))
    # The weakest link that the cluster cannot do without: the last of its maximum spanning tree.
    links = links[np.lexsort((right[links], left[links], -to_numpy(pairs["score"])[links]))]
    needed = links[spanning_links(len(labels), left[links], right[links])][::-1]
    weakest = needed[np.unique(labels[left[needed]], return_index=True)[1]]
    rows = pairs.take(weakest)
    yield Parcel(
        "weakest",
        pa.table(
            {
                "cluster": numbers[labels[left[weakest]]],
                "weakest_score": _scores(rows),
                "signals": published_map(as_matrix(rows["signals"]), matcher.config),
                "decided_by": _deciders(to_numpy(rows["outcome"]), matcher),
            }
        ),
    )
    yield Parcel(
        "tally",
        _tally(
            clusters=len(weakest),
            clustered_records=int(clustered.sum()),
            links_cut=cut,
            largest_cluster=int(sizes.max()),
        ),
    )


def _pair_rows(pairs: pa.Table, outcomes: Array, together: Array, matcher: Matcher, keep_distinct: bool) -> pa.Table:
    possible = [*outcomes_of(matcher.config), _CUT, _TAKEN]
    kept = keep_distinct | np.array([outcome.verdict != "distinct" for outcome in possible])[outcomes]
    pairs, outcomes, together = pairs.filter(kept), outcomes[kept], together[kept]
    key_rungs = np.array([RUNGS.index(outcome.rung) if outcome.rung else -1 for outcome in possible])[
        to_numpy(pairs["outcome"])
    ]
    columns = {name: pairs[name] for name in ("left", "right", "left_id", "left_source", "right_id", "right_source")}
    return pa.table(
        columns
        | {
            "rung": pa.array(RUNGS).take(np.where(key_rungs >= 0, key_rungs, to_numpy(pairs["rung"]))),
            "score": _scores(pairs),
            "signals": published_map(as_matrix(pairs["signals"]), matcher.config),
            "verdict": pa.array([outcome.verdict for outcome in possible]).take(outcomes),
            "reason": pa.array([outcome.reason for outcome in possible]).take(outcomes),
            "decided_by": _deciders(outcomes, matcher),
            "together": together,
        }
    )


def _scores(pairs: pa.Table) -> Array:
    return to_numpy(pairs["score"]).astype(float).round(6)


def _deciders(outcomes: Array, matcher: Matcher) -> pa.Array:
    names = ["key" if outcome.rung else "rule" for outcome in outcomes_of(matcher.config)]
    return pa.array([*names, "consistency", "one_per_source"]).take(outcomes)


def _tally(**counts: int) -> pa.Table:
    return pa.table({name: [counts.get(name, 0)] for name in (*_TALLIES, "largest_cluster")})
