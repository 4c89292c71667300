"""The one function that gives every verdict: an exact key, then a veto, a normalised key, and the other rules."""

from dataclasses import dataclass

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.clustering.consistency import VETO
from dedupe_spark.config.models import Bound, Config, Rule
from dedupe_spark.scoring.signals.comparer import Signals

_REVIEW_FROM = 0.2


@dataclass(frozen=True)
class Outcome:
    verdict: str
    reason: str
    rung: str | None = None  # set if a key decided
    is_veto: bool = False


BARRED = Outcome("distinct", "not compared: another group, or an excluded record", is_veto=True)


def rules_of(config: Config) -> list[Rule]:
    """The config's rules. If none of them can say `duplicate`, the threshold does, with a review band below it."""
    rules = list(config.rules or ())
    if config.threshold is not None and not any(rule.duplicate for rule in rules):
        rules.append(Rule(duplicate={"score": Bound(at_least=config.threshold)}))
        rules.append(Rule(review={"score": Bound(at_least=min(config.threshold, _REVIEW_FROM))}))
    return rules


def outcomes_of(config: Config) -> list[Outcome]:
    """Every way that a pair can be judged. `judge` returns positions in this list, and runs store them."""
    keys = [Outcome("duplicate", str(key), key.rung) for key in config.keys or ()]
    rules = [Outcome(rule.choice, str(rule), is_veto=bool(rule.distinct or rule.series)) for rule in rules_of(config)]
    barred = [BARRED] if config.within or config.exclude else []
    last = [Outcome("review", "score below the threshold"), Outcome("distinct", "no rule matched")]
    return [*keys, *rules, *barred, *last]


def judge(signals: Signals, config: Config) -> Array:
    outcomes, keys = outcomes_of(config), config.keys or ()
    chosen = np.full(len(signals["score"]), len(outcomes) - 1, np.int16)
    for number, rule in reversed(list(enumerate(rules_of(config), len(keys)))):
        chosen[_all_hold(rule.bounds, signals)] = number
    if config.threshold is not None:
        chosen[has_verdict(chosen, config, "duplicate") & (signals["score"] < np.float32(config.threshold))] = (
            len(outcomes) - 2
        )
    shared = signals["_key"].astype(np.int16)
    for number, key in enumerate(keys):
        if key.confirm:
            shared[(shared < 0) & (signals[f"_agrees:{key}"] > 0) & _all_hold(key.confirm, signals)] = number
    is_exact = np.array([*(key.rung == "exact" for key in keys), False])[shared]
    is_vetoed = np.array([outcome.is_veto for outcome in outcomes])[chosen]
    chosen = np.where((shared >= 0) & (is_exact | ~is_vetoed), shared, chosen)
    if BARRED in outcomes:
        chosen[signals["_barred"] > 0] = outcomes.index(BARRED)
    return chosen


def has_verdict(chosen: Array, config: Config, verdict: str) -> Array:
    return np.array([outcome.verdict == verdict for outcome in outcomes_of(config)])[chosen]


def support(chosen: Array, scores: Array, config: Config) -> Array:
    """How far each pair speaks for joining two groups. A duplicate always reaches `least_support`."""
    is_duplicate = has_verdict(chosen, config, "duplicate")
    if config.consistency == "average":
        values = np.where(is_duplicate, np.maximum(scores, least_support(config)), scores)
    else:
        values = is_duplicate
    return np.where(np.array([outcome.is_veto for outcome in outcomes_of(config)])[chosen], VETO, values).astype(float)


def least_support(config: Config) -> float:
    return (config.threshold or 0.5) if config.consistency == "average" else 1.0


def _all_hold(bounds: dict[str, Bound], signals: Signals) -> Array:
    return np.all([holds(bound, signals[name]) for name, bound in bounds.items()], axis=0)


def holds(bound: Bound, values: Array) -> Array:
    # Signals are single precision, and 0.88 must equal 0.88.
    passes = ~np.isnan(values)
    if bound.at_least is not None:
        passes &= values >= np.float32(bound.at_least)
    if bound.at_most is not None:
        passes &= values <= np.float32(bound.at_most)
    if bound.below is not None:
        passes &= values < np.float32(bound.below)
    return passes | (np.isnan(values) & bound.or_unknown)
