"""Each record's strongest partners, and what they say of a pair: a match should stand out from its rivals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dedupe_spark.arrays import Array, order_by, rank_in_run, run_starts
from dedupe_spark.compiled import kernel, record_type
from dedupe_spark.scoring.signals.declared import Signal, Signals, of_both_ends

MOST_NEIGHBOURS = 8
WEAKEST = -8.0  # in log odds
_STRANGER = -1.0
_PAIRS_AT_ONCE = 8192
_UNLIKELY = expit(np.float32(WEAKEST))


@dataclass(frozen=True)
class Neighbourhoods:
    """Each record's strongest partners, as a row with the strongest first. Unused places have strength WEAKEST."""

    partners: Array
    strengths: Array
    sources: Array  # each partner's unique source, or 0


# The figures of a pair as one of its ends sees it.
_FIGURES = ("margin", "rival_margin", "stranger_margin", "unshared", "shared", "bridge", "crowd", "lift")
_VIEW = record_type([(name, np.float32) for name in _FIGURES])
# The two signals that each of those gives.
OF_BOTH_ENDS = (
    (Signal.MARGIN_LEAST, Signal.MARGIN_MOST),
    (Signal.RIVAL_MARGIN_LEAST, Signal.RIVAL_MARGIN_MOST),
    (Signal.STRANGER_MARGIN_LEAST, Signal.STRANGER_MARGIN_MOST),
    (Signal.UNSHARED_LEAST, Signal.UNSHARED_MOST),
    (Signal.SHARED_PARTNERS_LEAST, Signal.SHARED_PARTNERS_MOST),
    (Signal.BRIDGE_LEAST, Signal.BRIDGE_MOST),
    (Signal.CROWD_LEAST, Signal.CROWD_MOST),
    (Signal.LIFT_LEAST, Signal.LIFT_MOST),
)


def strongest_partners(
    records: int, owners: Array, partners: Array, strengths: Array, sources: Array
) -> Neighbourhoods:
    """Keep the best of each record's partners. `owners` has the record's row for each partner."""
    bits = (np.float32(0) - strengths.astype(np.float32)).view(np.int32).astype(np.int64)
    order = order_by((owners << 32) + np.where(bits < 0, -(bits & 0x7FFFFFFF), bits), partners)  # strongest first
    ranks = rank_in_run(run_starts(owners[order]))
    order, ranks = order[ranks < MOST_NEIGHBOURS], ranks[ranks < MOST_NEIGHBOURS]

    def laid_out(values: Array, filler: float) -> Array:
        table = np.full((records, MOST_NEIGHBOURS), filler, values.dtype)
        table[owners[order], ranks] = values[order]
        return table

    return Neighbourhoods(laid_out(partners, 0), laid_out(strengths, WEAKEST), laid_out(sources, 0))


def context_signals(
    neighbours: Neighbourhoods, record_hashes: Array, sources: Array, left: Array, right: Array, strength: Array
) -> Signals:
    """How each pair stands among its records' other partners. `left` and `right` are rows of the other arguments."""
    parts = []
    for start in range(0, max(len(left), 1), _PAIRS_AT_ONCE):
        at = slice(start, start + _PAIRS_AT_ONCE)
        ends, views = (left[at], right[at]), np.empty((2, len(left[at])), _VIEW)
        partners, strengths, rivals = (
            [each.take(rows, axis=0) for rows in ends]
            for each in (neighbours.partners, neighbours.strengths, neighbours.sources)
        )
        likely = list(map(expit, strengths))
        for mine, theirs in ((0, 1), (1, 0)):
            own, other = ((partners[end], strengths[end], likely[end]) for end in (mine, theirs))
            end = record_hashes[ends[theirs]], sources[ends[theirs]]
            _view(strength[at].astype(np.float32), *end, rivals[mine], *own, *other, views=views[mine])
        part: Signals = {Signal.FIRSTS: (views["margin"] > 0).sum(axis=0)}
        parts.append(part | of_both_ends(OF_BOTH_ENDS, *([view[name] for name in _FIGURES] for view in views)))
    signals = {name: np.concatenate([part[name] for part in parts]).astype(np.float32) for name in parts[0]}
    return signals | {Signal.MARGIN: signals[Signal.MARGIN_LEAST]}


@kernel(compiled_from=200)
def _view(
    strength: Array,
    their_hash: Array,
    their_source: Array,
    sources: Array,
    partners: Array,
    strengths: Array,
    likely: Array,
    their_partners: Array,
    their_strengths: Array,
    their_likely: Array,
    views: Array,
) -> None:
    """Each argument has a row for each pair. All sums are in single precision, and in the order of the places."""
    weakest, zero, one = np.float32(WEAKEST), np.float32(0), np.float32(1)
    for pair in range(len(strength)):
        best = rival = stranger = np.float32(-np.inf)
        unshared = shared = bridge = crowd = chances = total = zero
        for place in range(MOST_NEIGHBOURS):
            partner, held, chance = partners[pair, place], strengths[pair, place], likely[pair, place]
            if partner == their_hash[pair]:
                held, chance = weakest, _UNLIKELY
            through, their_chance = weakest, _UNLIKELY  # how strongly the other end holds this partner
            for theirs in range(MOST_NEIGHBOURS):
                if their_partners[pair, theirs] == partner:
                    through, their_chance = their_strengths[pair, theirs], their_likely[pair, theirs]
            best = max(best, held)
            rival = max(rival, held if sources[pair, place] == their_source[pair] else weakest)
            stranger = max(stranger, held if through < _STRANGER else weakest)
            unshared += chance * (one - their_chance)
            shared += chance * their_chance
            bridge = max(bridge, min(chance, their_chance))
            crowd += one if abs(held - strength[pair]) < one and held > weakest else zero
            chances += chance
            total += held
        view = views[pair]
        view.margin, view.stranger_margin = strength[pair] - best, strength[pair] - stranger
        view.rival_margin = strength[pair] - rival if their_source[pair] else zero
        view.unshared = unshared / (chances + np.float32(0.5))
        view.shared, view.bridge, view.crowd = shared, bridge, crowd
        view.lift = strength[pair] - total / np.float32(MOST_NEIGHBOURS)
