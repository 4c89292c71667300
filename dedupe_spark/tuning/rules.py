"""Hold the rules against the labels: where they disagree, which inferred ones to lift, and which vetoes to add."""

from dataclasses import dataclass

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Distinction, Rule
from dedupe_spark.features.tags import tag_signal
from dedupe_spark.inference.rules import INFERRED_RULES, is_inferred
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.scoring.verdicts import Outcome, Verdict, all_hold, has_verdict, judge, outcomes_of, veto_of
from dedupe_spark.tuning.pool import Pool

_FEWEST_STOPPED = 3  # one or two may be slips of the hand
# A tag becomes a veto once the untuned score expected this many duplicates among the pairs that share it...
_FEWEST_EXPECTED = 5
_SLIPS = 0.05  # ...and the labels show at most this share of them


@dataclass(frozen=True)
class Disagreement:
    outcome: Outcome
    labelled: int  # how many labelled pairs have this outcome
    contradicted: Array  # the positions of those with the opposite label


def disagreements(pool: Pool) -> list[Disagreement]:
    """Of the config without a model, worst first. A pair sent to review contradicts nobody."""
    config = pool.matcher.config
    chosen = judge(pool.labelled.signals, config)
    is_wrong = (has_verdict(chosen, config, Verdict.DUPLICATE) != pool.is_match) & ~has_verdict(
        chosen, config, Verdict.REVIEW
    )
    found = [
        Disagreement(outcome, int((chosen == number).sum()), np.flatnonzero(is_wrong & (chosen == number)))
        for number, outcome in enumerate(outcomes_of(config))
    ]
    return sorted((each for each in found if len(each.contradicted)), key=lambda each: -len(each.contradicted))


def rules_to_lift(pool: Pool) -> tuple[Rule, ...]:
    """The inferred rules that stop labelled duplicates. The score weighs their signals, and takes over from them."""
    config, stopped = pool.matcher.config, {}
    for rule in (rule for rule in config.rules or () if is_inferred(rule)):
        alone = config.model_copy(update={"rules": (rule,), "distinguishing": None})
        number = len(config.keys or ())
        stopped[str(rule)] = (judge(pool.labelled.signals, alone) == number) & pool.is_match
    if np.any(list(stopped.values()), axis=0).sum() < _FEWEST_STOPPED:
        return ()
    return tuple(rule for rule in INFERRED_RULES if np.any(stopped.get(str(rule), False)))


def upheld_distinctions(pool: Pool) -> tuple[Distinction, ...]:
    """The entries of `distinguishing`, less the inferred ones that part labelled duplicates."""
    config, signals = pool.matcher.config, pool.labelled.signals

    def is_contradicted(kind: Distinction) -> bool:
        labels = pool.is_match[all_hold(veto_of(kind).bounds, signals)]
        return pool.has_inferred_distinctions and labels.sum() >= max(_FEWEST_STOPPED, _SLIPS * len(labels))

    return tuple(kind for kind in config.distinguishing or () if not is_contradicted(kind))


def never_shared(pool: Pool, tags: tuple[str, ...]) -> tuple[str, ...]:
    """The tags that duplicates do not share, as a shop lists each product once."""
    signals = pool.labelled.signals

    def rules_out(is_same: Array) -> bool:
        expected = float(signals[Signal.SCORE][is_same].sum())
        return expected >= _FEWEST_EXPECTED and pool.is_match[is_same].sum() <= _SLIPS * expected

    return tuple(tag for tag in tags if rules_out(signals[tag_signal(tag)] == 1))
