"""The score: the probability that a pair is a match.

There are three sets of gates. `alone` sees only the pair, and gives its strength. `among_rivals` also sees the
strengths of both records' other candidates, and gives the soft labels that the table is fitted to. `in_table`
also sees that fit, and gives the score. A model that was tuned on labels then adds its correction.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit

from dedupe_spark.arrays import Array
from dedupe_spark.config.fields import NAMES, SPELLED, TITLES
from dedupe_spark.config.models import Config
from dedupe_spark.features.tags import tag_signal
from dedupe_spark.scoring.model.correction import Correction, Term, log_odds
from dedupe_spark.scoring.model.curves import Gate, Gates
from dedupe_spark.scoring.model.table_fit import TableFit, fit_table, fitted_inputs, sum_counting_shared_once, unfitted
from dedupe_spark.scoring.signals.declared import (
    CONFLICTS,
    Signal,
    Signals,
    contained_signal,
    evidence_signal,
    field_signal,
)
from dedupe_spark.scoring.signals.neighbourhoods import OF_BOTH_ENDS, WEAKEST

CURVES_FILE = Path(__file__).with_name("curves.json")
_CERTAIN = 0.99
_ENOUGH_FOR_A_COPY = 0.6  # of evidence: a word that few other records have
_POOLS = {"title": TITLES, "name": NAMES, "address": ("address",)}
_PASSED_ON = (
    Signal.SIMILARITY,
    Signal.CONTAINMENT,
    Signal.EVIDENCE,
    Signal.SHARED_CODE,
    Signal.QUALIFIER,
    Signal.REPLACED,
    Signal.ADDED,
    *CONFLICTS,
    Signal.SUFFIX_CONFLICT,
    Signal.CODE_IN_PART,
    Signal.RAREST_SHARED,
    Signal.MISSED_BOTH,
    Signal.MISSED_EITHER,
    Signal.RAREST_MISSED_BOTH,
    Signal.RAREST_MISSED_EITHER,
    Signal.CODE_MISSED_BOTH,
    Signal.CODE_MISSED_EITHER,
    Signal.TITLE_WORDS_MISSED_BOTH,
    Signal.TITLE_WORDS_MISSED_EITHER,
    Signal.MARKS_MISSED_BOTH,
    Signal.MARKS_MISSED_EITHER,
)


@dataclass(frozen=True)
class Model:
    """The three sets of gates, and the correction of a tuned model."""

    alone: Gates
    among_rivals: Gates
    in_table: Gates
    correction: Correction | None = None

    def as_json(self) -> dict[str, Any]:
        """What a run stores of it: only the correction, since the curves are the release's own."""
        return {"correction": asdict(self.correction) if self.correction else None}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Model":
        if not (correction := stored.get("correction")):
            return default_model()
        terms = {name: Term(**term) for name, term in correction["terms"].items()}
        return replace(default_model(), correction=Correction(correction["bias"], terms))

    def strength(self, signals: Signals, config: Config) -> Array:
        """The log odds of a match, from each pair's own signals alone."""
        return np.clip(logit(self.alone.probability(pair_inputs(signals, config))), WEAKEST, -WEAKEST)

    def fit(self, signals: Signals, records: float, config: Config) -> TableFit:
        """Fit to a table, from the candidate pairs of about `records` of its records."""
        inputs = pair_inputs(signals, config) | context_inputs(signals)
        return fit_table(signals, self.among_rivals.probability(inputs), records, config)

    def score(self, signals: Signals, fit: TableFit, config: Config) -> Array:
        """The probability that each pair is a match."""
        inputs = all_inputs(signals, fit, config)
        scores = self.in_table.probability(inputs)
        # The curves never saw enough of these to be sure of them.
        evidence = signals[Signal.EVIDENCE] + inputs["text_evidence"] + inputs["place_agreement"]
        needed = np.where(signals[Signal.GENERIC] > 0, 1, _ENOUGH_FOR_A_COPY)
        is_copy = (signals[Signal.EQUAL_VALUES] > 0) & (evidence >= needed)
        scores = np.maximum(scores, np.float32(_CERTAIN) * (is_copy | (signals[Signal.NEARBY_NAMESAKES] > 0)))
        if self.correction:
            scores = self.correction.probability(scores, inputs | own_inputs(signals, scores, config))
        # A title that many records share says nothing, so the other fields must single the record out.
        has_evidence = signals[Signal.EVIDENCE] >= np.where(signals[Signal.GENERIC] > 0, 1, 1e-6)
        return np.where(has_evidence | is_copy, scores, 0).round(6).astype(np.float32)


@cache
def default_model() -> Model:
    stored = json.loads(CURVES_FILE.read_text())
    stages = {stage: Gates(tuple(Gate(**gate) for gate in gates)) for stage, gates in stored.items()}
    return Model(stages["alone"], stages["among_rivals"], stages["in_table"])


def pair_inputs(signals: Signals, config: Config) -> Signals:
    """The signals in a form that is the same for every table: fields are pooled by type."""

    def of(*types: str, signal: Callable[[str], str] = field_signal) -> Array:
        return rows_of(config.of_type(*types), signal)

    def rows_of(names: list[str], signal: Callable[[str], str]) -> Array:
        rows = [signals[signal(name)] for name in names]
        return np.array([*rows, np.full(len(signals[Signal.SIMILARITY]), np.nan, np.float32)])

    def total(types: Sequence[str], measure: Callable[[Array], Array], signal: Callable[[str], str]) -> Array:
        names = config.of_type(*types)
        return sum_counting_shared_once(dict(zip(names, measure(rows_of(names, signal)), strict=False)), config, zero)

    def gaps(values: Array) -> Array:
        return np.fmax(1 - values, 0)

    zero = np.zeros(len(signals[Signal.SIMILARITY]), np.float32)
    inputs = {name.input_name: signals[name] for name in _PASSED_ON}
    for kind, types in _POOLS.items():
        inputs[f"{kind}_gap"] = gaps(of(*types)).max(axis=0)
        inputs[f"{kind}_not_contained"] = gaps(of(*types, signal=contained_signal)).max(axis=0)
        inputs[f"{kind}_agreement"] = np.fmax(of(*types), 0).max(axis=0)
    return inputs | {
        "amount_gap": gaps(of("price", "number")).max(axis=0),
        "amount_agreement": np.fmax(of("price", "number"), 0).max(axis=0),
        "place_gap": gaps(of("coordinates")).max(axis=0),
        "place_agreement": np.fmax(of("coordinates"), 0).max(axis=0),
        "date_gap": gaps(of("date", "time")).max(axis=0),
        "date_agreement": np.fmax(of("date", "time"), 0).max(axis=0),
        "text_contained": np.fmax(of("text", signal=contained_signal), 0).max(axis=0),
        "text_evidence": np.fmax(of("text", signal=evidence_signal), 0).max(axis=0),
        "code_gaps": total(SPELLED, gaps, field_signal),
        "code_evidence": total(SPELLED, lambda bits: np.fmax(bits, 0), evidence_signal),
        "category_gaps": total(("category",), gaps, field_signal),
    }


def context_inputs(signals: Signals) -> Signals:
    """The inputs that say how a pair stands among its rivals."""
    inputs = {name.input_name: signals[name] for ends in OF_BOTH_ENDS for name in ends}
    beats_rivals = (signals[Signal.RIVAL_MARGIN_LEAST] > 0).astype(np.float32)
    return inputs | {"strength": signals[Signal.STRENGTH], "beats_rivals": beats_rivals}


def all_inputs(signals: Signals, fit: TableFit, config: Config) -> Signals:
    """Everything that the last set of gates sees."""
    inputs = pair_inputs(signals, config) | context_inputs(signals) | fitted_inputs(signals, fit, config)
    # Where most records have a duplicate, a record's clear favourite is probably it, however unlike they are.
    inputs["expected_partner"] = inputs["beats_rivals"] * inputs["mutual_rate"]
    inputs["expected_favourite"] = np.clip(inputs["stranger_margin_least"], 0, 2) * inputs["mutual_rate"]
    return inputs


def own_inputs(signals: Signals, scores: Array, config: Config) -> Signals:
    """The inputs that only labels can weigh, as they mean something else in each table. `scores` are uncorrected."""
    inputs = {name.input_name: signals[name] for name in (Signal.SAME_CONTENT, Signal.GENERIC, Signal.ADDED_NUMBER)}
    for name in config.compared:
        inputs[f"field:{name}"] = signals[field_signal(name)]
        inputs[f"unknown:{name}"] = np.isnan(signals[field_signal(name)])
    inputs |= {f"same:{name}": signals[tag_signal(name)] for name in config.tags}
    return inputs | {"untuned_score": log_odds(scores)}


def input_names(config: Config) -> set[str]:
    """Everything that a correction may weigh."""
    nothing = np.zeros(0, np.float32)
    signals: Signals = defaultdict(lambda: nothing)
    return {*all_inputs(signals, unfitted(config), config), *own_inputs(signals, nothing, config)}
