"""What kind of table this is, as its own pairs show it: a clean list, a table of pairs, or one of large groups."""

import numpy as np
from scipy.special import expit, logit

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config
from dedupe_spark.field_types.base import Trait
from dedupe_spark.scoring.signals.declared import Signal, Signals

_LARGE = 3000  # records; from here on the size says nothing more
_IMAGINED = 10  # pairs with the usual values, which are most of what a tiny table has


def traits_of(signals: Signals, odds: Array, config: Config) -> dict[str, float]:
    """From a sample of the plausible pairs, and their log odds as if the table were a usual one.

    Only records with a plausible partner count, so rows that are like no other do not move the traits.
    """
    own = signals[Signal.SAME_CONTENT] == 0
    copies, odds, firsts = int((~own).sum()), odds[own].astype(float), signals[Signal.FIRSTS][own]
    chances, bridges = expit(odds), signals[Signal.BRIDGE_LEAST][own]
    records = firsts.sum() + copies
    best, doubts = chances * firsts, chances * (1 - chances)

    def mean(values: Array, weights: Array, usual: float, imagined: float = _IMAGINED) -> float:
        return ((values * weights).sum() + usual * imagined) / (weights.sum() + imagined)

    def log_rate(weights: Array, usual: float) -> float:
        return np.log((weights.sum() + usual * _IMAGINED) / (firsts.sum() + _IMAGINED))

    def near(level: float) -> float:
        return (firsts * np.exp(-((odds - level) ** 2))).sum() + 5

    traits = {
        "table_size": np.log(np.clip(records, 1, _LARGE)),
        "table_unique_sources": bool(config.one_per_source),
        "table_people": bool(config.of_type(Trait.PERSONAL)) and not config.main_title,
        "table_copies": np.sqrt(copies / (records + 2 * _IMAGINED)),
        "table_match_rate": log_rate(best, 0.7),
        "table_sure_rate": log_rate(firsts * expit(odds - 3), 0.35),
        "table_sureness": logit(mean(chances, best, 0.7, 4)),
        "table_mutual_rate": logit(mean(chances, firsts == 2, 0.6)),
        "table_partners": np.log((2 * chances.sum() + 6) / (best.sum() + 4)),
        "table_triangles": mean(bridges, best, 0.3),
        "table_triangle_odds": mean(np.clip(odds, -6, 6), np.clip(5 * bridges - 3.75, 0, 1), 2),
        "table_similarity": mean(signals[Signal.SIMILARITY][own], best, 0.8),
        "table_doubt": np.log((doubts.sum() + 1) / (chances.sum() + 5)),
        "table_near_misses": np.log(near(-2) / near(1)),
        "table_doubtful_triangles": mean(bridges, doubts, 0.3, 3),
        "table_doubtful_firsts": mean(firsts, doubts, 1, 3),
        "table_doubtful_lift": mean(signals[Signal.LIFT_LEAST][own], doubts, 3, 3),
    }
    return {name: round(float(value), 3) for name, value in traits.items()}
