"""Which of today's clusters carries on each cluster of the previous run."""

from dataclasses import dataclass

import numpy as np

from dedupe_spark.arrays import Array, combine, run_starts

NOWHERE = -1  # the cluster of a record that was withdrawn


@dataclass(frozen=True)
class Parts:
    """A part is the members of one previous cluster that are in one cluster today, or that were withdrawn."""

    previous: Array
    today: Array
    size: Array
    unedited: Array
    previous_size: Array
    is_heir: Array  # one part of each previous cluster; the withdrawn part only if there is no other


def divide(
    record_hashes: Array, previous: Array, today: Array, is_edited: Array, is_preferred: Array
) -> tuple[Parts, Array, Array]:
    """The parts of whole previous clusters; and each record that an edit parted from the heir, with a member of it.

    The heir has the most members, then the most unedited ones, then the preferred record.
    """
    order = np.lexsort((record_hashes, ~is_preferred, is_edited, today, previous))
    starts = run_starts(previous[order], today[order])
    part_of, firsts = np.cumsum(starts) - 1, order[starts]
    size, unedited, has_preferred = (
        np.bincount(part_of, weights).astype(np.int64) for weights in (None, ~is_edited[order], is_preferred[order])
    )
    previous, today = previous[firsts], today[firsts]
    family = np.cumsum(run_starts(previous)) - 1
    ranking = np.lexsort((today, -has_preferred, -unedited, -size, today == NOWHERE, family))
    heirs = ranking[run_starts(family[ranking])]
    is_heir = heirs[family] == np.arange(len(family))
    parts = Parts(previous, today, size, unedited, np.bincount(family, size).astype(np.int64)[family], is_heir)

    stayers = firsts[heirs[family]][part_of]
    has_left = (~is_heir & (today != NOWHERE))[part_of] & (is_edited[order] | is_edited[stayers])
    return parts, record_hashes[order[has_left]], record_hashes[stayers[has_left]]


def keepers(parts: Parts) -> Array:
    """Of all the parts in some of today's clusters, those whose id lives on.

    Where heirs meet, the largest keeps its id; then the one with the most unedited members; then the lowest id.
    """
    ranking = np.lexsort((parts.previous, -parts.unedited, -parts.size, ~parts.is_heir, parts.today))
    is_first = np.zeros(len(ranking), bool)
    is_first[ranking[run_starts(parts.today[ranking])]] = True
    return is_first & parts.is_heir


def fresh_ids(lowest_hashes: Array, earlier_runs: int) -> Array:
    """Ids that no earlier run can have given, even to a cluster with the same lowest member."""
    return (combine(lowest_hashes, earlier_runs) >> np.uint64(1)).astype(np.int64)
