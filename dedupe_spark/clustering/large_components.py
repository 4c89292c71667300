"""Split very large components in rounds of whole-array steps, where a link at a time would take too long."""

from collections.abc import Callable

import numpy as np

from dedupe_spark.arrays import Array, rank_in_run, run_starts

LARGE = 5000  # records in a component
REPRESENTATIVES = 6


class Groups:
    """Each round, a group offers its best link to a larger group, and joins it if their representatives agree.

    Only the order of the positions matters, so the result does not depend on what else is in the batch.
    """

    def __init__(self, units: Array, judge: Callable[[Array, Array], Array], least_support: float) -> None:
        """`units` has a member's position for each record. Records with one unit start as one group."""
        self._units, self._judge, self._least_support = units, judge, least_support
        self._labels, self._sizes = units.copy(), np.bincount(units, minlength=len(units))
        self._representatives = np.full((len(units), REPRESENTATIVES), -1)
        order = np.argsort(units, kind="stable")
        places = rank_in_run(run_starts(units[order]))
        first = places < REPRESENTATIVES
        self._representatives[units[order[first]], places[first]] = order[first]

    def join(self, left: Array, right: Array, support: Array) -> Array:
        """Of these links, strongest first, those that joined two groups."""
        live, joined = np.arange(len(left)), [np.zeros(0, np.int64)]
        while len(live := live[self._labels[left[live]] != self._labels[right[live]]]):
            guests, hosts = self._smaller_and_larger(self._labels[left[live]], self._labels[right[live]])
            offers = self._offers(guests, hosts)
            links = live[offers]
            agreed = self._agree(guests[offers], hosts[offers], left[links], right[links], support[links])
            joined.append(links[agreed])
            meetings = guests << 32 | hosts
            live = live[~np.isin(meetings, meetings[offers])]
            self._merge(guests[offers[agreed]], hosts[offers[agreed]])
        return np.concatenate(joined)

    def _smaller_and_larger(self, one: Array, other: Array) -> tuple[Array, Array]:
        is_smaller = (self._sizes[one] << 32 | one) < (self._sizes[other] << 32 | other)
        return np.where(is_smaller, one, other), np.where(is_smaller, other, one)

    def _offers(self, guests: Array, hosts: Array) -> Array:
        at = np.arange(len(guests))
        best = np.full(len(self._labels), len(at))
        for ends in (guests, hosts):
            np.minimum.at(best, ends, at)
        offers = np.flatnonzero(best[guests] == at)
        offers = offers[~np.isin(hosts[offers], guests[offers])]
        # A guest may become a representative, whom the next must meet. So only a full host takes several at once.
        is_taken = self._sizes[hosts[offers]] >= REPRESENTATIVES
        is_taken[np.unique(hosts[offers], return_index=True)[1]] = True
        return offers[is_taken]

    def _agree(self, guests: Array, hosts: Array, left: Array, right: Array, support: Array) -> Array:
        """No pair may be vetoed, and the mean over each two units' best pair must suffice."""
        mine, theirs = self._representatives[guests], self._representatives[hosts]
        meetings, my_place, their_place = np.nonzero((mine >= 0)[:, :, None] & (theirs >= 0)[:, None, :])
        one, other = mine[meetings, my_place], theirs[meetings, their_place]
        is_guest = self._labels[left] == guests
        linked, link_end = np.where(is_guest, left, right), np.where(is_guest, right, left)
        unjudged = (one != linked[meetings]) | (other != link_end[meetings])
        meetings, one, other = meetings[unjudged], one[unjudged], other[unjudged]
        support = np.concatenate((support, self._judge(np.minimum(one, other), np.maximum(one, other))))
        meetings = np.concatenate((np.arange(len(guests)), meetings))
        units = self._units[np.concatenate((linked, one))] << 32 | self._units[np.concatenate((link_end, other))]
        order = np.lexsort((-support, units))
        best = order[run_starts(units[order])]
        shortfall = np.bincount(meetings[best], self._least_support - support[best], len(guests))
        return (shortfall <= 1e-9) & (np.bincount(meetings, support < 0, len(guests)) == 0)

    def _merge(self, guests: Array, hosts: Array) -> None:
        has_room = self._sizes[hosts] < REPRESENTATIVES
        both = np.hstack((self._representatives[hosts[has_room]], self._representatives[guests[has_room]]))
        filled_first = np.argsort(both < 0, axis=1, kind="stable")[:, :REPRESENTATIVES]
        self._representatives[hosts[has_room]] = np.take_along_axis(both, filled_first, axis=1)
        np.add.at(self._sizes, hosts, self._sizes[guests])
        renamed = np.arange(len(self._labels))
        renamed[guests] = hosts
        self._labels = renamed[self._labels]
