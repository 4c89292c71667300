"""Bring each component's records and pairs together, split it into consistent clusters, and settle its pairs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, mix, positions_in, positions_of_ends, to_numpy
from dedupe_spark.clustering.clusters import Decided, cluster_labels, with_links_of_copies
from dedupe_spark.clustering.consistency import spanning_links
from dedupe_spark.clustering.estimate import Expected
from dedupe_spark.clustering.kinds import COMPONENTS, MEMBERSHIP, PAIR_ROWS, UNDECIDED, WEAKEST_LINKS
from dedupe_spark.clustering.large_components import LARGE
from dedupe_spark.config.models import Config
from dedupe_spark.errors import DedupeError
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.scoring import pair_rows
from dedupe_spark.scoring.kinds import DECIDED, JUDGED, NEIGHBOURS
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.verdicts import CERTAIN, Verdict, chances_of
from dedupe_spark.spark.kinds import COUNT, RECORD, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally
from dedupe_spark.spark.shards import Shards

_MEMBERS = declare("component members", record_hash=RECORD, component=RECORD)  # with FEATURES and NEIGHBOURS
_SIZES = declare("cluster sizes", size=COUNT, clusters=COUNT)
_EXPECTED = [each.name for each in fields(Expected)]
_TALLY = declare_tally(
    "consistency tally",
    "links_cut",
    "review_pairs",
    "stray_links",
    "large_components",
    "in_large_components",
    *_EXPECTED,
)
_PAIR_KINDS = (JUDGED, DECIDED)


@dataclass(frozen=True)
class Clustered:
    tables: Shards  # MEMBERSHIP, WEAKEST_LINKS, PAIR_ROWS and UNDECIDED
    sizes: dict[int, int]  # how many clusters there are of each size from two
    expected: Expected
    links_cut: int
    review_pairs: int
    large_components: int
    in_large_components: int  # records

    @property
    def clusters(self) -> int:
        """How many have two or more records."""
        return sum(self.sizes.values())

    @property
    def clustered_records(self) -> int:
        return sum(size * clusters for size, clusters in self.sizes.items())

    @property
    def largest_cluster(self) -> int:
        return max(self.sizes, default=1)


def make_consistent(
    records: Shards, judged: Shards, components: Shards, matcher: Any, *, keep_distinct: bool
) -> Clustered:
    """Split COMPONENTS into clusters. `records` has FEATURES and NEIGHBOURS; `judged` has JUDGED and any DECIDED."""
    gathered = (records.only(FEATURES, NEIGHBOURS) + judged.only(*_PAIR_KINDS) + components).step(_gather).deliver()
    tables = gathered.step(partial(_resolve, matcher, keep_distinct)).keep()
    found = tables.collect(_TALLY, _SIZES)
    counts = found.totals(_TALLY)
    if stray := counts.pop("stray_links"):
        raise DedupeError(
            f"The connected components are wrong: {stray:,} links cross between them. Nothing was published."
        )
    sizes = Counter[int]()
    for row in found[_SIZES].to_pylist():
        sizes[row["size"]] += row["clusters"]
    expected = Expected(*map(counts.pop, _EXPECTED))
    return Clustered(tables, dict(sorted(sizes.items())), expected, **counts)


def _gather(inbox: Inbox) -> Iterator[Parcel]:
    if FEATURES not in inbox:
        return
    records = inbox[FEATURES]
    homes = to_numpy(records["record_hash"]).copy()
    if COMPONENTS in inbox:
        linked = positions_in(records["record_hash"], inbox[COMPONENTS]["record_hash"])
        homes[linked] = components = to_numpy(inbox[COMPONENTS]["component"])
        rows = records.take(linked).append_column("component", pa.array(components))
        yield from inbox.send(_MEMBERS, pair_rows.beside_neighbourhoods(rows, inbox[NEIGHBOURS]), mix(components))
    for kind in _PAIR_KINDS:
        if kind in inbox:
            pairs = inbox[kind]
            yield from inbox.send(kind, pairs, mix(homes[positions_in(records["record_hash"], pairs["left"])]))


def _resolve(shared: Any, keep_distinct: bool, inbox: Inbox) -> Iterator[Parcel]:
    matcher: Matcher = shared.value
    config = matcher.config
    if not (found := [inbox[kind] for kind in _PAIR_KINDS if kind in inbox]):
        return
    members = inbox[_MEMBERS].sort_by("record_hash") if _MEMBERS in inbox else None
    if len(found) == 2 and members:
        found[0] = with_links_of_copies(found[0], found[1], members, config)
    pairs = pa.concat_tables(found, promote_options="default").combine_chunks()
    by_person, overruled = _decided_and_overruled(pairs)
    outcomes, together = to_numpy(pairs["outcome"]).copy(), np.zeros(len(pairs), bool)
    is_link = pair_rows.says(outcomes, config, Verdict.DUPLICATE)
    if is_link.any():
        if members is None:
            yield tally(_TALLY, stray_links=int(is_link.sum()))
            return
        left, right = positions_of_ends(members["record_hash"], pairs)
        components = to_numpy(members["component"])
        within = (left >= 0) & (right >= 0) & (components[left] == components[right])
        if stray := int((is_link & ~within).sum()):
            yield tally(_TALLY, stray_links=stray)
            return
        links, is_decided = is_link & ~by_person, by_person & within
        decided = Decided(left[is_decided], right[is_decided], is_link[is_decided]) if is_decided.any() else None
        scores = to_numpy(pairs["score"])
        labels = cluster_labels(members, left[links], right[links], outcomes[links], scores[links], matcher, decided)
        together = within & (labels[left] == labels[right])
        inside = np.flatnonzero(together & ~overruled & ~pair_rows.says(outcomes, config, Verdict.DISTINCT))
        chances = np.where(by_person, CERTAIN, chances_of(outcomes * ~by_person, scores, config))
        yield tally(_TALLY, **asdict(Expected.of(labels, left[inside], chances[inside])))
        cut = np.flatnonzero(is_link & ~together & ~overruled)
        is_taken = _share_a_source(labels, to_numpy(members["unique_source"]), left[cut], right[cut])
        outcomes[cut] = np.where(is_taken, *map(pair_rows.all_outcomes(config).index, (pair_rows.TAKEN, pair_rows.CUT)))
        holding = np.flatnonzero(is_link & together & ~overruled)
        yield from _describe_clusters(members, labels, pairs, holding, left, right, config)
        sizes = np.unique(components, return_counts=True)[1]
        large = sizes[sizes > LARGE]
        yield tally(_TALLY, links_cut=len(cut), large_components=len(large), in_large_components=int(large.sum()))
    kept = ~overruled & (keep_distinct | ~pair_rows.says(outcomes, config, Verdict.DISTINCT))
    rows = pair_rows.pair_rows(pairs.filter(kept), outcomes[kept], together[kept], config)
    undecided = pair_rows.undecided_among(rows)
    yield from (Parcel(PAIR_ROWS, rows), Parcel(UNDECIDED, undecided))
    yield tally(_TALLY, review_pairs=len(undecided))


def _decided_and_overruled(pairs: pa.Table) -> tuple[Array, Array]:
    """The rows that are a person's, and the automatic rows about the same pairs."""
    if "person" not in pairs.column_names:
        return np.zeros(len(pairs), bool), np.zeros(len(pairs), bool)
    by_person, left, right = to_numpy(pairs["person"].is_valid()), to_numpy(pairs["left"]), to_numpy(pairs["right"])
    decided = set(zip(left[by_person].tolist(), right[by_person].tolist(), strict=True))
    return by_person, pair_rows.are_among(left, right, decided) & ~by_person


def _share_a_source(labels: Array, sources: Array, left: Array, right: Array) -> Array:
    if not sources.any():
        return np.zeros(len(left), bool)
    held: dict[int, set[int]] = {}
    for label, source in zip(labels[sources != 0].tolist(), sources[sources != 0].tolist(), strict=True):
        held.setdefault(label, set()).add(source)
    ends = zip(labels[left].tolist(), labels[right].tolist(), strict=True)
    return np.array([not held.get(one, set()).isdisjoint(held.get(other, ())) for one, other in ends], bool)


def _describe_clusters(
    members: pa.Table, labels: Array, pairs: pa.Table, links: Array, left: Array, right: Array, config: Config
) -> Iterator[Parcel]:
    record_hashes, sizes = to_numpy(members["record_hash"]), np.bincount(labels)
    clustered = sizes[labels] > 1
    yield Parcel(
        MEMBERSHIP, pa.table({"record_hash": record_hashes[clustered], "cluster": record_hashes[labels[clustered]]})
    )
    # The weakest link that the cluster cannot do without: the last of its maximum spanning tree.
    links = links[np.lexsort((right[links], left[links], -to_numpy(pairs["score"])[links]))]
    needed = links[spanning_links(len(labels), left[links], right[links])][::-1]
    weakest = needed[np.unique(labels[left[needed]], return_index=True)[1]]
    rows = pairs.take(weakest)
    described = {
        "cluster": record_hashes[labels[left[weakest]]],
        "weakest_score": pair_rows.scores_of(rows),
        "signals": pair_rows.signals_of(rows, config),
        "decided_by": pair_rows.deciders_of(rows, to_numpy(rows["outcome"]), config),
    }
    yield Parcel(WEAKEST_LINKS, pa.table(described))
    yield Parcel(_SIZES, pa.table(np.unique(sizes[sizes > 1], return_counts=True), ["size", "clusters"]))
