"""Check the verdicts on a sample of pairs against the records' own facts, so that the estimate has a second witness."""

from dataclasses import replace

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config, differs_signal
from dedupe_spark.field_types.base import Trait
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.signals.declared import Signal, Signals, field_signal
from dedupe_spark.scoring.verdicts import Verdict, chances_of, has_verdict, judge

_PLAINLY_OTHER = 0.25
_FEW_PAIRS = 5  # imagined sound ones, so that one odd pair condemns nothing


def checked_fit(signals: Signals, config: Config, model: Model) -> TableFit:
    """The fit to a sample of the plausible pairs, with what their facts say of its verdicts."""
    fit = model.base.fit(signals, config)
    scores = model.score(signals, fit, config)
    outcomes = judge(signals | {Signal.SCORE: scores}, config)
    is_merged, conflicts = has_verdict(outcomes, config, Verdict.DUPLICATE), _share_in_conflict(signals, config)
    # Copies do disagree at times, so a conflict counts as an even chance.
    is_by_score = (signals[Signal.KEY] < 0) & (signals[Signal.EQUAL_VALUES] == 0)
    doubts = np.maximum(conflicts, is_by_score * _fooled_unseen(signals, scores >= 0.5, is_merged, config)) / 2
    is_contradicted = (conflicts > 0) | (signals[Signal.REPLACED] > 0)
    left_apart = chances_of(outcomes, scores, config) * ~is_merged
    surplus = is_contradicted @ left_apart / max(left_apart.sum(), 1) - _mean(is_contradicted, is_merged)
    return replace(
        fit, doubted_merges=round(_mean(doubts, is_merged), 4), doubted_misses=round(max(float(surplus), 0), 4)
    )


def _share_in_conflict(signals: Signals, config: Config) -> Array:
    """Of the short fields that both records have. People move, so fields that they share do not count."""
    names = [name for name in config.of_type(Trait.STEADY) if config.fields[name].role is None]
    values = np.array([signals[field_signal(name)] for name in names]).reshape(
        len(names), len(signals[Signal.SIMILARITY])
    )
    return (values < _PLAINLY_OTHER).sum(axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


def _fooled_unseen(signals: Signals, is_high: Array, is_merged: Array, config: Config) -> Array:
    """Siblings with high scores show how often the score is fooled. So it is where the field that tells is blank."""
    found = np.zeros(len(is_high))
    for name in config.parting_fields:
        classes = signals[differs_signal(name)]
        found = np.maximum(found, np.isnan(classes) * _mean(classes == 1, (is_high | is_merged) & ~np.isnan(classes)))
    return found


def _mean(values: Array, among: Array) -> float:
    return float(values[among].sum() / (among.sum() + _FEW_PAIRS))
