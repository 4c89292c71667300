"""What a table's own likely matches say about it: how common they are, how alike, and which fields they agree on."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.signals.declared import Signal, Signals, field_signal

# Each estimate starts from this many imagined pairs with the usual values, which is all that a tiny table has.
PRIOR_COUNT = 20
PRIOR_RATE = 0.3
PRIOR_SPREAD = 0.2
PRIOR_MEANS = {Signal.SIMILARITY: 0.8, Signal.MISSED_BOTH: 0.2, Signal.MISSED_EITHER: 0.5}
_GRADE_EDGES = np.array([0.15, 0.45, 0.7, 0.95], np.float32)
PRIOR_GRADES = np.array([0.08, 0.07, 0.1, 0.15, 0.6])
_UNKNOWN = len(PRIOR_GRADES)


@dataclass(frozen=True)
class TableFit:
    match_rate: float  # of the records with a plausible partner, the share that have a duplicate
    mutual_rate: float  # of the pairs whose records are each other's first choice, the share that match
    typical: dict[str, tuple[float, float]]  # a signal's mean and spread among matches
    # For each field and grade of similarity: Fellegi and Sunter's log m/u, against the candidates that do not match...
    field_weights: dict[str, list[float]]
    # ...and minus the log of the share of matches that agree no better.
    field_surprises: dict[str, list[float]]
    same_origin: float = 0  # the log odds against two records of one origin being a match
    traits: dict[str, float] = field(default_factory=dict)
    doubted_merges: float = 0  # the share of the duplicates that their own facts speak against
    doubted_misses: float = 0  # and of the pairs that the scores count as missed


def fit_table(signals: Signals, probabilities: Array, config: Config) -> TableFit:
    """Estimate the fit from a sample of the plausible pairs, and each one's probability of a match."""
    probabilities = probabilities.astype(float)
    # Squared, so that the many doubtful pairs do not outvote the few sure ones.
    as_match, as_other = probabilities**2, (1 - probabilities) ** 2
    matched, records = float((probabilities * signals[Signal.FIRSTS]).sum()), float(signals[Signal.FIRSTS].sum())
    typical = {}
    for signal, usual in PRIOR_MEANS.items():
        values, total = _scaled(signals, signal), as_match.sum() + PRIOR_COUNT
        mean = ((as_match * values).sum() + PRIOR_COUNT * usual) / total
        variance = ((as_match * (values - mean) ** 2).sum() + PRIOR_COUNT * PRIOR_SPREAD**2) / total
        typical[signal.value] = round(float(mean), 4), round(float(np.sqrt(variance)), 4)
    weights, surprises = {}, {}
    for name in config.compared:
        grades = _grades(signals[field_signal(name)])
        among_matches, among_others = _shares(grades, as_match), _shares(grades, as_other)
        weights[name] = np.log(among_matches / among_others).round(4).tolist()
        surprises[name] = np.abs(np.log(np.cumsum(among_matches))).round(4).tolist()
    mutual = probabilities[signals[Signal.FIRSTS] == 2]
    return TableFit(_rate(matched, records), _rate(float(mutual.sum()), len(mutual)), typical, weights, surprises)


def origin_weight(signals: Signals, probabilities: Array) -> float:
    """How much rarer a shared origin is among sure pairs than among doubtful ones, as a logarithm. At least 0."""
    is_same, chances = signals[Signal.SAME_ORIGIN], probabilities.astype(float)
    doubts, sure = chances * (1 - chances), chances**4 * (signals[Signal.FIRSTS] > 0)
    among_doubts = ((is_same * doubts).sum() + 1e-3) / (doubts.sum() + 1)
    among_sure = ((is_same * sure).sum() + PRIOR_COUNT * among_doubts) / (sure.sum() + PRIOR_COUNT)
    return round(max(float(np.log(among_doubts / among_sure)), 0) * bool(is_same.any()), 4)


def fitted_inputs(signals: Signals, fit: TableFit, config: Config) -> Signals:
    """Each pair as seen against the table's matches."""
    rates = {"match_rate": fit.match_rate, "mutual_rate": fit.mutual_rate}
    inputs: Signals = {name: np.full(len(signals[Signal.SIMILARITY]), rate, np.float32) for name, rate in rates.items()}
    for name, (mean, spread) in fit.typical.items():
        inputs[f"unusual_{Signal(name).input_name}"] = (_scaled(signals, name) - mean) / spread
    grades = {name: _grades(signals[field_signal(name)]) for name in fit.field_weights}
    weights, surprises = (
        {name: np.array([*by_grade[name], 0], np.float32)[grade] for name, grade in grades.items()}
        for by_grade in (fit.field_weights, fit.field_surprises)
    )
    zero = np.zeros_like(signals[Signal.SIMILARITY])
    total = partial(sum_counting_shared_once, config=config, zero=zero)
    return inputs | {
        "fields_for": total({name: np.maximum(values, 0) for name, values in weights.items()}),
        "fields_against": total({name: np.maximum(-values, 0) for name, values in weights.items()}),
        "greatest_surprise": np.max(list(surprises.values()) or [zero], axis=0),  # an empty table has no fields
        "total_surprise": total(surprises),
    }


def sum_counting_shared_once(by_field: Signals, config: Config, zero: Array) -> Array:
    """Add up figures of at least 0. Of the fields with the role `shared`, only the greatest counts."""
    shared = config.with_role("shared")
    greatest = np.max([zero, *(values for name, values in by_field.items() if name in shared)], axis=0)
    # Python's `sum`, as NumPy's adds in another order when a batch holds one pair.
    return sum((by_field[name] for name in sorted(by_field) if name not in shared), greatest)


def _scaled(signals: Signals, name: str) -> Array:
    return signals[name] if name == Signal.SIMILARITY else np.log1p(signals[name])


def _grades(similarities: Array) -> Array:
    grades = sum((similarities >= edge).view(np.int8) for edge in _GRADE_EDGES)
    return np.where(np.isnan(similarities), _UNKNOWN, grades)


def _shares(grades: Array, weights: Array) -> Array:
    counts = np.bincount(grades, weights, _UNKNOWN + 1)[:_UNKNOWN] + PRIOR_COUNT * PRIOR_GRADES
    return counts / counts.sum()


def _rate(some: float, total: float) -> float:
    return round((some + PRIOR_COUNT * PRIOR_RATE) / (total + PRIOR_COUNT), 4)
