"""Each record's strongest partners, and what they say of a pair: a match should stand out from its rivals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from dedupe_spark.arrays import Array, order_by, rank_in_run, run_starts

NEIGHBOURS = 8
WEAKEST = -8.0  # in log odds
_STRANGER = -1.0
_PAIRS_AT_ONCE = 8192


@dataclass(frozen=True)
class Neighbourhoods:
    """A row for each record, strongest partner first. Unused places have strength WEAKEST."""

    partners: Array
    strengths: Array
    sources: Array  # each partner's lone source, or 0


def strongest_partners(
    records: int, owners: Array, partners: Array, strengths: Array, sources: Array
) -> Neighbourhoods:
    bits = (np.float32(0) - strengths.astype(np.float32)).view(np.int32).astype(np.int64)
    order = order_by((owners << 32) + np.where(bits < 0, -(bits & 0x7FFFFFFF), bits), partners)  # strongest first
    ranks = rank_in_run(run_starts(owners[order]))
    order, ranks = order[ranks < NEIGHBOURS], ranks[ranks < NEIGHBOURS]

    def laid_out(values: Array, filler: float) -> Array:
        table = np.full((records, NEIGHBOURS), filler, values.dtype)
        table[owners[order], ranks] = values[order]
        return table

    return Neighbourhoods(laid_out(partners, 0), laid_out(strengths, WEAKEST), laid_out(sources, 0))


def context_signals(
    around: Neighbourhoods, numbers: Array, sources: Array, left: Array, right: Array, strength: Array
) -> dict[str, Array]:
    """`left` and `right` are rows of `around`, whose records have these numbers and lone sources."""
    parts = []
    for start in range(0, max(len(left), 1), _PAIRS_AT_ONCE):
        at = slice(start, start + _PAIRS_AT_ONCE)
        one = _view(around, numbers, sources, left[at], right[at], strength[at])
        other = _view(around, numbers, sources, right[at], left[at], strength[at])
        part = {"_firsts": (one["margin"] > 0).astype(np.float32) + (other["margin"] > 0)}
        for name in one:
            part[f"_{name}_least"] = np.minimum(one[name], other[name])
            part[f"_{name}_most"] = np.maximum(one[name], other[name])
        parts.append(part)
    signals = {name: np.concatenate([part[name] for part in parts]).astype(np.float32) for name in parts[0]}
    return signals | {"margin": signals["_margin_least"]}


def _view(
    around: Neighbourhoods, numbers: Array, sources: Array, mine: Array, theirs: Array, strength: Array
) -> dict[str, Any]:
    # Places along the first axis, so that each reduction runs over whole rows.
    partners, their_partners = around.partners[mine].T.copy(), around.partners[theirs].T.copy()
    others = np.where(partners == numbers[theirs], WEAKEST, around.strengths[mine].T.copy())
    through = np.full(others.shape, WEAKEST, np.float32)  # how strongly the other end holds each of my partners
    for partner, held in zip(their_partners, around.strengths[theirs].T.copy(), strict=True):
        np.copyto(through, held, where=partners == partner)
    is_rival = sources[theirs] == around.sources[mine].T
    rival = np.where(is_rival, others, WEAKEST).max(axis=0)
    likely, also_theirs = expit(others), expit(through)
    return {  # `sum` adds row by row; NumPy's own would add a lone pair in another order, and round it otherwise
        "margin": strength - others.max(axis=0),
        "rival_margin": np.where(sources[theirs] != 0, strength - rival, 0),
        "stranger_margin": strength - np.where(through < _STRANGER, others, WEAKEST).max(axis=0),
        "unshared": sum(likely * (1 - also_theirs)) / (sum(likely) + 0.5),
        "shared": sum(likely * also_theirs),
        "bridge": np.minimum(likely, also_theirs).max(axis=0),
        "crowd": ((np.abs(others - strength) < 1) & (others > WEAKEST)).sum(axis=0),
    }
