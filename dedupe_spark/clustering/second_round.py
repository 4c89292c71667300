"""Join the linked clusters whose profiles match.

Among many titles of one thing, each has words of its own, and some give a wrong size. Those pairs keep a loose group
in pieces, though most members of each piece say the same.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, combine, cross, is_in, rank_in_run, run_starts
from dedupe_spark.clustering.agreement import OUTVOTED
from dedupe_spark.clustering.consistency import REPRESENTATIVES, Judge, Links
from dedupe_spark.clustering.profiles import profiles_of
from dedupe_spark.scoring.matcher import Matcher, with_context
from dedupe_spark.scoring.signals.declared import RARE_CODE, Signal, Signals, field_signal
from dedupe_spark.scoring.verdicts import SOFT_VETO, VETO, Verdict, has_verdict, least_support

_ROUNDS = 40
_FEWEST_MEMBERS = 3  # of the larger cluster, so that it has a majority
_SURER = 0.4  # the part of the way from the threshold to 1, as one wrong join makes many wrong pairs
_LEAST_SUPPORT = 0.3  # of the members' pairs, as a share of the threshold
_OUTVOTED_BY_PROFILES = 0.8
_MOST_HOLDERS = 2  # of the rarest word that two profiles share, for each member of the clusters


@dataclass(frozen=True)
class SecondRound:
    records: pa.Table
    stand_ins: Array  # the row whose neighbourhood each record has
    sources: Array  # a cluster holds each number at most once; -1 is free
    matcher: Matcher
    judge: Judge

    def join(self, labels: Array, links: Links) -> Array:
        """Each round, two clusters join if each is the other's best. So no cluster depends on another component."""
        refused = np.zeros(0, np.uint64)
        for _ in range(_ROUNDS):
            sizes, ends = np.bincount(labels), np.sort((labels[links.left], labels[links.right]), axis=0)
            at = np.flatnonzero((ends[0] != ends[1]) & (sizes[ends].max(axis=0) >= _FEWEST_MEMBERS))
            at = at[np.sort(np.unique(ends[0, at] << 32 | ends[1, at], return_index=True)[1])]
            meetings = combine(*(each << 32 | sizes[each] for each in ends[:, at]))
            if not (is_open := ~is_in(meetings, refused)).any():
                break
            at, meetings = at[is_open], meetings[is_open]
            is_joined, is_refused = self._meet(labels, ends[:, at], links.left[at], links.right[at])
            refused, renamed = np.append(refused, meetings[is_refused]), np.arange(len(labels))
            renamed[ends[1, at[is_joined]]] = ends[0, at[is_joined]]
            labels = renamed[labels]
        return labels

    def _meet(self, labels: Array, ends: Array, left: Array, right: Array) -> tuple[Array, Array]:
        """Which pairs of clusters join, and which may not. `left` and `right` are the best link of each."""
        config, clusters = self.matcher.config, np.unique(ends)
        members = np.flatnonzero(is_in(labels, clusters))
        members = members[np.argsort(labels[members], kind="stable")]
        owners, ends = np.searchsorted(clusters, labels[members]), np.searchsorted(clusters, ends)
        signals = self._compare(members, owners, ends, left, right)
        agree = has_verdict(self.matcher.decide(signals), config, Verdict.DUPLICATE)
        agree &= signals[Signal.SCORE] >= np.interp(_SURER, (0, 1), (least_support(config), 1))
        # In a large, mixed table even the everyday words of one part look rare, but many others hold those too.
        holders = 2 ** ((1 - signals[Signal.RAREST_SHARED]) * self.matcher.frequencies.bits)
        agree &= holders <= _MOST_HOLDERS * np.bincount(owners)[ends].sum(axis=0)
        hopeful = np.flatnonzero(agree)
        chosen = _mutual_firsts(hopeful[np.argsort(-signals[Signal.STRENGTH][hopeful], kind="stable")], ends)
        is_named_alike = signals[Signal.SHARED_CODE] >= RARE_CODE
        if config.main_title:
            is_named_alike |= signals[field_signal(config.main_title)] == 1
        outvoted = np.where(is_named_alike[chosen], _OUTVOTED_BY_PROFILES, OUTVOTED)
        agree[chosen] = self._members_agree(members, owners, ends[:, chosen], outvoted)
        return agree & is_in(np.arange(len(agree)), chosen), ~agree

    def _compare(self, members: Array, owners: Array, ends: Array, left: Array, right: Array) -> Signals:
        matcher = self.matcher
        signals = matcher.comparer(profiles_of(self.records.take(members), owners, matcher.config)).compare(*ends)
        # A large cluster makes its own words common, and they tell no less for that.
        own_bits = np.log2(np.bincount(owners)[ends].max(axis=0)).round(3) / matcher.frequencies.bits
        signals[Signal.STRENGTH] = matcher.model.strength(signals, matcher.config)
        signals[Signal.EVIDENCE] = signals[Signal.EVIDENCE] + (own_bits * (signals[Signal.EVIDENCE] > 0)).astype("f4")
        return with_context(signals, self.records, self.stand_ins[left], self.stand_ins[right])

    def _members_agree(self, members: Array, owners: Array, ends: Array, outvoted: Array) -> Array:
        """No source may be in both, no hard veto between them, and at most that share of soft ones."""
        count, sides = ends.shape[1], []
        for clusters in ends:
            meeting_of = np.full(owners[-1] + 1, -1)
            meeting_of[clusters] = np.arange(count)
            at = np.flatnonzero(meeting_of[owners] >= 0)
            at = at[np.argsort(meeting_of[owners[at]], kind="stable")]
            sides.append((meeting_of[owners[at]], members[at]))
        held = [(meetings << 32 | self.sources[rows])[self.sources[rows] >= 0] for meetings, rows in sides]
        are_few = [rank_in_run(run_starts(meetings)) < REPRESENTATIVES for meetings, _ in sides]
        (mine, one), (theirs, other) = (
            [each[kept] for each in side] for side, kept in zip(sides, are_few, strict=True)
        )
        first, second = cross(mine, theirs, count)
        supports = self.judge(*np.sort((one[first], other[second]), axis=0))

        def mean(values: Array) -> Array:
            return np.bincount(mine[first], values, count) / np.bincount(mine[first], minlength=count)

        agree = (mean(supports == VETO) == 0) & (mean(supports == SOFT_VETO) <= outvoted)
        agree &= mean(np.maximum(supports, 0)) >= _LEAST_SUPPORT * least_support(self.matcher.config)
        return agree & ~is_in(np.arange(count), np.intersect1d(*held) >> 32)


def _mutual_firsts(pairs: Array, ends: Array) -> Array:
    """Of these pairs, best first, those that are the best of both their ends."""
    best, places = np.full(ends.max() + 1, len(pairs)), np.arange(len(pairs))
    for side in ends:
        np.minimum.at(best, side[pairs], places)
    return pairs[(best[ends[:, pairs]] == places).all(axis=0)]
