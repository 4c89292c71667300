"""What the pairs between two groups must show for the groups to join."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from dedupe_spark.config.models import Config
from dedupe_spark.scoring.verdicts import SOFT_VETO, VETO, least_support

CLOSEST = 10
OUTVOTED = 0.2  # the greatest share of the pairs that soft vetoes may have
_LEAST_COHESION = 0.55


class Cohesion(NamedTuple):
    """How well the members of a group agree with each other."""

    records: int = 1
    pairs: int = 0
    support: float = 0  # of all those pairs

    def joined(self, other: "Cohesion", mean_support: float) -> "Cohesion":
        between = self.records * other.records
        pairs, support = self.pairs + other.pairs + between, self.support + other.support + mean_support * between
        return Cohesion(self.records + other.records, pairs, support)

    def mean_with(self, other: "Cohesion") -> float:
        pairs = self.pairs + other.pairs
        return (self.support + other.support) / pairs if pairs else 1.0


@dataclass(frozen=True)
class Agreement:
    """A large, loose group has members that are unlike each other, and cannot ask more of a newcomer.

    So each unit of the smaller group needs `least_support` from its closest partners in the larger. The pairs as a
    whole need less, the less the two groups agree within themselves.
    """

    least_support: float
    closest: int | None = None  # None for all

    @classmethod
    def of(cls, config: Config) -> "Agreement":
        return cls(least_support(config), CLOSEST if config.consistency == "average" else None)

    def mean_support(self, mine: list[int], theirs: list[int], supports: list[float], cohesion: float) -> float | None:
        """None if the groups may not join. `supports` follows the product of the members' units."""
        if VETO in supports or supports.count(SOFT_VETO) > OUTVOTED * len(supports):
            return None
        is_smaller = len(set(mine)) <= len(set(theirs))
        best: dict[int, dict[int, float]] = {}
        for units, support in zip(product(mine, theirs), supports, strict=True):
            own, other = units if is_smaller else units[::-1]
            partners = best.setdefault(own, {})
            partners[other] = max(partners.get(other, 0), support)
        rows = [sorted(partners.values(), reverse=True) for partners in best.values()]
        near, everyone = ([each for row in rows for each in row[:most]] for most in (self.closest, None))
        least, mean = self.least_support - 1e-9, sum(everyone) / len(everyone)
        return mean if sum(near) >= least * len(near) and mean >= least * max(cohesion, _LEAST_COHESION) ** 2 else None
