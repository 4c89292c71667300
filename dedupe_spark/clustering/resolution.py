"""Split some whole components into consistent clusters, and give their pairs their final verdicts."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, offsets_of, positions_of_ends, spread, to_numpy
from dedupe_spark.arrow_types import RECORD, with_columns
from dedupe_spark.clustering.clusters import Decided, cluster_labels, with_links_of_copies
from dedupe_spark.clustering.consistency import spanning_links
from dedupe_spark.clustering.estimate import Expected
from dedupe_spark.errors import DedupeError
from dedupe_spark.scoring import pair_rows
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.pair_rows import PAIR_ROWS, says
from dedupe_spark.scoring.pairs import as_records
from dedupe_spark.scoring.verdicts import CERTAIN, Verdict, chances_of

# Each cluster of two or more is described on the row of its weakest link. The last two are as in `Expected`.
_OF_A_CLUSTER = pa.schema(
    {"cluster": RECORD, "members": pa.list_(RECORD), "joined_rightly": pa.int64(), "found": pa.int64()}
)
RESOLVED = pa.schema([*PAIR_ROWS, ("is_cut", pa.bool_()), *_OF_A_CLUSTER])


@dataclass(frozen=True)
class ClusterCounts:
    sizes: dict[int, int]  # how many clusters there are of each size from two
    expected: Expected
    links_cut: int
    review_pairs: int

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


def tally_clusters(resolved: pa.Table) -> pa.Table:
    """By cluster size, sums over some RESOLVED pairs."""
    is_open = to_numpy(pc.equal(resolved["verdict"], Verdict.REVIEW)) & ~to_numpy(resolved["together"])
    sums = {name: resolved[name].cast(pa.int64()).fill_null(0) for name in ("joined_rightly", "found", "is_cut")}
    rows = pa.table(
        {
            "size": pc.list_value_length(resolved["members"]),
            "rows": np.ones(len(resolved), np.int64),
            **sums,
            "is_open": is_open.astype(np.int64),
        }
    )
    return rows.group_by("size", use_threads=False).aggregate([(name, "sum") for name in rows.column_names[1:]])


def count_clusters(tally: pa.Table) -> ClusterCounts:
    sizes = Counter[int]()
    for row in tally.drop_null().to_pylist():
        sizes[row["size"]] += row["rows_sum"]
    rightly, found, cut, waiting = (int(to_numpy(column).sum()) for column in tally.columns[2:])
    joined = sum(size * (size - 1) // 2 * clusters for size, clusters in sizes.items())
    return ClusterCounts(dict(sorted(sizes.items())), Expected(joined, rightly, found), cut, waiting)


def resolve(matcher: Matcher, pairs: pa.Table, members: pa.Table, *, keep_distinct: bool) -> pa.Table:
    """The RESOLVED pairs, from published JUDGED ones, each with any `person` who decided it.

    `members` has the features, neighbourhood and `component` of every linked record among their ends.
    """
    config, members = matcher.config, as_records(members).sort_by("record_hash")
    given = len(pairs)
    if members and pairs["person"].null_count < len(pairs):
        decided, automatic = (pairs.filter(test(pairs["person"])) for test in (pc.is_valid, pc.is_null))
        pairs = pa.concat_tables((with_links_of_copies(automatic, decided, members, config), decided))
    by_person, overruled = _decided_and_overruled(pairs)
    outcomes, scores = to_numpy(pairs["outcome"]).copy(), to_numpy(pairs["score"])
    is_link, (left, right) = says(outcomes, config, Verdict.DUPLICATE), positions_of_ends(members["record_hash"], pairs)
    components = np.append(to_numpy(members["component"]), 0)
    within = (left >= 0) & (right >= 0) & (components[left] == components[right])
    if stray := int((is_link & ~within).sum()):
        raise DedupeError(
            f"The connected components are wrong: {stray:,} links cross between them. Nothing was published."
        )
    labels, links, ruled = np.arange(len(members)), is_link & ~by_person, by_person & within
    if is_link.any():
        rulings = Decided(left[ruled], right[ruled], is_link[ruled], len(pairs) - given) if ruled.any() else None
        labels = cluster_labels(members, left[links], right[links], outcomes[links], scores[links], matcher, rulings)
    together = within.copy()
    together[within] = labels[left[within]] == labels[right[within]]
    is_inside = together & ~overruled & ~says(outcomes, config, Verdict.DISTINCT)
    chances = np.where(by_person, CERTAIN, chances_of(outcomes * ~by_person, scores, config))
    clusters = describe_clusters(to_numpy(members["record_hash"]), labels, left[is_inside], chances[is_inside])
    weakest = _weakest_links(np.flatnonzero(is_link & together & ~overruled), labels, left, right, scores)
    is_cut = is_link & ~together & ~overruled
    is_taken = _share_a_source(labels, to_numpy(members["unique_source"]), left[is_cut], right[is_cut])
    outcomes[is_cut] = np.where(is_taken, *map(pair_rows.all_outcomes(config).index, (pair_rows.TAKEN, pair_rows.CUT)))
    places = np.full(len(pairs), -1)
    places[weakest] = np.arange(len(weakest))
    described = clusters.take(pa.array(places, mask=places < 0))
    rows = with_columns(
        pair_rows.pair_rows(pairs, outcomes, together, config),
        is_cut=is_cut,
        **{name: described[name] for name in described.column_names},
    )
    return rows.filter(~overruled & (keep_distinct | is_cut | ~says(outcomes, config, Verdict.DISTINCT)))


def _decided_and_overruled(pairs: pa.Table) -> tuple[Array, Array]:
    """The rows that are a person's, and the automatic rows about the same pairs."""
    by_person, left, right = to_numpy(pairs["person"].is_valid()), to_numpy(pairs["left"]), to_numpy(pairs["right"])
    decided = set(zip(left[by_person].tolist(), right[by_person].tolist(), strict=True))
    return by_person, pair_rows.are_among(left, right, decided) & ~by_person


def _share_a_source(labels: Array, sources: Array, left: Array, right: Array) -> Array:
    held: dict[int, set[int]] = {}
    for label, source in zip(labels[sources != 0].tolist(), sources[sources != 0].tolist(), strict=True):
        held.setdefault(label, set()).add(source)
    ends = zip(labels[left].tolist(), labels[right].tolist(), strict=True)
    return np.array([not held.get(one, set()).isdisjoint(held.get(other, ())) for one, other in ends], bool)


def describe_clusters(record_hashes: Array, labels: Array, rows: Array, chances: Array) -> pa.Table:
    """In order of label. The compared pairs within a cluster, of which `rows` has one end, stand for all its pairs."""
    sizes = np.bincount(labels)
    firsts = np.flatnonzero(sizes > 1)
    compared, found = (
        np.bincount(labels[rows], weights, len(sizes)).astype(np.int64)[firsts] for weights in (None, chances)
    )
    in_order = record_hashes[np.argsort(labels, kind="stable")][spread(offsets_of(sizes)[firsts], sizes[firsts])[1]]
    members = pa.ListArray.from_arrays(offsets_of(sizes := sizes[firsts]).astype(np.int32), in_order)
    rightly = sizes * (sizes - 1) // 2 * (found // np.maximum(compared, 1))
    return pa.table([record_hashes[firsts], members, rightly, found], schema=_OF_A_CLUSTER)


def _weakest_links(links: Array, labels: Array, left: Array, right: Array, scores: Array) -> Array:
    """In order of label, the link that each cluster cannot do without: the last of its maximum spanning tree."""
    if not len(links):
        return links
    links = links[np.lexsort((right[links], left[links], -scores[links]))]
    needed = links[spanning_links(len(labels), left[links], right[links])][::-1]
    return needed[np.unique(labels[left[needed]], return_index=True)[1]]
