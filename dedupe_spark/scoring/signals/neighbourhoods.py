"""Each record's strongest partners, and what they say of a pair: a match should stand out from its rivals."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from dedupe_spark.arrays import Array, order_by, rank_in_run, run_starts
from dedupe_spark.scoring.signals.declared import Signal, Signals, of_both_ends

MOST_NEIGHBOURS = 8
WEAKEST = -8.0  # in log odds
_STRANGER = -1.0
_PAIRS_AT_ONCE = 8192


@dataclass(frozen=True)
class Neighbourhoods:
    """Each record's strongest partners, as a row with the strongest first. Unused places have strength WEAKEST."""

    partners: Array
    strengths: Array
    sources: Array  # each partner's unique source, or 0


class _View(NamedTuple):
    """The pairs as one of their ends sees them."""

    margin: Any
    rival_margin: Any
    stranger_margin: Any
    unshared: Any
    shared: Any
    bridge: Any
    crowd: Any
    lift: Any


# The two signals that each figure of a `_View` gives.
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
        one = _view(neighbours, record_hashes, sources, left[at], right[at], strength[at])
        other = _view(neighbours, record_hashes, sources, right[at], left[at], strength[at])
        part: Signals = {Signal.FIRSTS: (one.margin > 0).astype(np.float32) + (other.margin > 0)}
        parts.append(part | of_both_ends(OF_BOTH_ENDS, one, other))
    signals = {name: np.concatenate([part[name] for part in parts]).astype(np.float32) for name in parts[0]}
    return signals | {Signal.MARGIN: signals[Signal.MARGIN_LEAST]}


def _view(
    neighbours: Neighbourhoods, record_hashes: Array, sources: Array, mine: Array, theirs: Array, strength: Array
) -> _View:
    # Places along the first axis, so that each reduction runs over whole rows.
    partners, their_partners = neighbours.partners[mine].T.copy(), neighbours.partners[theirs].T.copy()
    others = np.where(partners == record_hashes[theirs], WEAKEST, neighbours.strengths[mine].T.copy())
    through = np.full(others.shape, WEAKEST, np.float32)  # how strongly the other end holds each of my partners
    for partner, held in zip(their_partners, neighbours.strengths[theirs].T.copy(), strict=True):
        np.copyto(through, held, where=partners == partner)
    is_rival = sources[theirs] == neighbours.sources[mine].T
    rival = np.where(is_rival, others, WEAKEST).max(axis=0)
    likely, also_theirs = expit(others), expit(through)
    return _View(  # `sum` adds row by row; NumPy's own would add a lone pair in another order, and round it otherwise
        margin=strength - others.max(axis=0),
        rival_margin=np.where(sources[theirs] != 0, strength - rival, 0),
        stranger_margin=strength - np.where(through < _STRANGER, others, WEAKEST).max(axis=0),
        unshared=sum(likely * (1 - also_theirs)) / (sum(likely) + 0.5),
        shared=sum(likely * also_theirs),
        bridge=np.minimum(likely, also_theirs).max(axis=0),
        crowd=((np.abs(others - strength) < 1) & (others > WEAKEST)).sum(axis=0),
        lift=strength - sum(others) / MOST_NEIGHBOURS,
    )
