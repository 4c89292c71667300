"""Turn the duplicate links within some components into consistent clusters."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, is_in, positions_in, to_numpy
from dedupe_spark.candidates.sources import Rung
from dedupe_spark.clustering.agreement import Agreement
from dedupe_spark.clustering.consistency import Constraints, Links, consistent_clusters
from dedupe_spark.clustering.second_round import SecondRound
from dedupe_spark.clustering.torn import links_of_torn_records
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.matcher import Matcher, with_context
from dedupe_spark.scoring.pair_rows import says
from dedupe_spark.scoring.signals.comparer import Comparer
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.scoring.verdicts import Verdict, outcomes_of, support

_FEW = 3  # with under a pair for this many records, it is quicker to tokenise only the pairs' ends


class Decided(NamedTuple):
    """Pairs of rows that a person has joined, or else keeps apart."""

    left: Array
    right: Array
    is_duplicate: Array
    inherited: int = 0  # how many links, at the end of the others, `with_links_of_copies` has added for their sake


def cluster_labels(
    records: pa.Table,
    left: Array,
    right: Array,
    outcomes: Array,
    scores: Array,
    matcher: Matcher,
    decided: Decided | None = None,
) -> Array:
    """Label each record by the lowest row of its cluster. Records have their neighbourhoods, and are in hash order.

    Decisions join and cut the clusters that the job finds without them. So a decision moves no record into a cluster
    that nobody named, and the review page can foresee its effect without scoring a pair.
    """
    own = slice(len(left) - (decided.inherited if decided else 0))
    sources = np.unique(np.append(np.uint64(0), to_numpy(records["unique_source"])), return_inverse=True)[1][1:] - 1
    labels = _by_evidence(records, left[own], right[own], outcomes[own], scores[own], matcher, sources)
    if decided is None:
        return labels
    content = to_numpy(records["content"])
    order = np.lexsort((right, left, *precedence(content[left] == content[right], outcomes, scores, matcher.config)))
    return _as_decided(labels, left[order], right[order], decided, sources)


def precedence(are_copies: Array, outcomes: Array, scores: Array, config: Config) -> tuple[Array, Array, Array]:
    """The keys by which `np.lexsort` puts links in their turn: exact keys, then copies, then by score."""
    return -scores, ~are_copies, ~_are_exact(outcomes, config)


def _are_exact(outcomes: Array, config: Config) -> Array:
    return np.array([outcome.rung is Rung.EXACT for outcome in outcomes_of(config)])[outcomes]


def _by_evidence(
    records: pa.Table, left: Array, right: Array, outcomes: Array, scores: Array, matcher: Matcher, sources: Array
) -> Array:
    config = matcher.config
    content = to_numpy(records["content"])
    # Only the first of several copies looked for partners, so the others borrow its neighbourhood. They do so only
    # if they are linked to it, since other components may or may not be in this table.
    stand_ins, copies = np.arange(len(records)), content[left] == content[right]
    np.minimum.at(stand_ins, right[copies], left[copies])

    @cache
    def comparer() -> Comparer:
        return matcher.comparer(records)

    def judge(one: Array, other: Array) -> Array:
        if config.consistency == "off" or not len(one):
            return np.ones(len(one))
        if _FEW * len(one) < len(records) and not comparer.cache_info().currsize:
            rows, ends = np.unique(np.append(one, other), return_inverse=True)
            signals = matcher.comparer(records.take(rows)).compare(*ends.reshape(2, -1))
        else:
            signals = comparer().compare(one, other)
        signals[Signal.STRENGTH] = matcher.model.strength(signals, config)
        signals = with_context(signals, records, stand_ins[one], stand_ins[other])
        return support(matcher.decide(signals), signals[Signal.SCORE], config)

    order = np.lexsort((right, left, *precedence(copies, outcomes, scores, config)))
    if config.distinguishing is not None:
        is_keyed = np.array([outcome.rung is not None for outcome in outcomes_of(config)])[outcomes]
        is_torn = np.zeros(len(left), bool)
        is_torn[~copies] = links_of_torn_records(left[~copies], right[~copies], scores[~copies], judge)
        order = order[~is_torn[order] | is_keyed[order]]
    keyed, nobody = int(_are_exact(outcomes, config).sum()), np.zeros(0, np.int64)
    links = Links(left[order], right[order], support(outcomes, scores, config)[order], keyed=keyed)
    labels = consistent_clusters(links, Constraints(sources, nobody, nobody), judge, Agreement.of(config))
    if config.consistency != "average" or config.has_duplicate_rules:
        return labels
    return SecondRound(records, stand_ins, sources, matcher, judge).join(labels, links)


def _as_decided(labels: Array, left: Array, right: Array, decided: Decided, sources: Array) -> Array:
    """People's duplicates join first. Then each link within a cluster does, in turn, unless a constraint forbids it.

    `forecast.js` does the same in the review page.
    """
    held, joins = labels[left] == labels[right], np.flatnonzero(decided.is_duplicate)
    joins = joins[np.lexsort((decided.right[joins], decided.left[joins]))]
    left, right = np.concatenate((decided.left[joins], left[held])), np.concatenate((decided.right[joins], right[held]))
    forced = Links(left, right, np.ones(len(left)), decided=len(joins), keyed=int(held.sum()))
    constraints = Constraints(sources, decided.left[~decided.is_duplicate], decided.right[~decided.is_duplicate])
    return consistent_clusters(forced, constraints, lambda one, _: np.ones(len(one)), Agreement(1.0))


def with_links_of_copies(pairs: pa.Table, decided: pa.Table, members: pa.Table, config: Config) -> pa.Table:
    """The pairs, and then the first copy's links for each copy that a decision may part from it, and for one other.

    Copies are linked only through the first of them.
    """
    record_hashes, content = to_numpy(members["record_hash"]), to_numpy(members["content"])
    is_named = _may_be_parted(decided, members, config)
    groups: dict[tuple[int, int], list[int]] = {}
    for row in np.flatnonzero(is_in(content, content[is_named]) & (content != 0)).tolist():
        groups.setdefault((content[row], members["component"][row].as_py()), []).append(row)
    stand_ins = {
        first: [first, *(row for row in rest if is_named[row]), *[row for row in rest if not is_named[row]][:1]]
        for first, *rest in groups.values()
        if rest
    }
    if not stand_ins:
        return pairs
    left, right = (positions_in(record_hashes, pairs[side]) for side in ("left", "right"))
    is_link = says(to_numpy(pairs["outcome"]), config, Verdict.DUPLICATE) & (np.minimum(left, right) >= 0)
    firsts, inherited = np.array(list(stand_ins)), {}
    for link in np.flatnonzero(is_link & (is_in(left, firsts) | is_in(right, firsts))).tolist():
        for one in stand_ins.get(left[link], [left[link]]):
            for other in stand_ins.get(right[link], [right[link]]):
                if one != other:
                    inherited[min(one, other), max(one, other)] = link
    for pair in zip(left.tolist(), right.tolist(), strict=True):
        inherited.pop(pair, None)
    added = pairs.take(np.fromiter(inherited.values(), np.int64))
    ends = np.array(list(inherited), np.int64).reshape(-1, 2)
    for side, rows in zip(("left", "right"), ends.T.copy(), strict=True):
        added = added.set_column(added.column_names.index(side), side, members["record_hash"].take(rows))
    return pa.concat_tables((pairs, added))


def _may_be_parted(decided: pa.Table, members: pa.Table, config: Config) -> Array:
    """The members that a decision within their component names, where a person or a source can cut a cluster."""
    ends = np.array([positions_in(members["record_hash"], decided[side]) for side in ("left", "right")])
    components = to_numpy(members["component"])
    is_within = (ends >= 0).all(axis=0) & (components[ends[0]] == components[ends[1]])
    is_apart = is_within & ~says(to_numpy(decided["outcome"]), config, Verdict.DUPLICATE)
    may_be_cut = is_in(components, components[ends[0, is_apart]]) | (to_numpy(members["unique_source"]) != 0)
    return may_be_cut & is_in(np.arange(len(members)), ends[:, is_within].ravel())
