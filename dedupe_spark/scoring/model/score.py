"""The score: the probability that a pair is a match.

There are three sets of gates. `alone` sees only the pair, and gives its strength. `among_rivals` also sees the
strengths of both records' other candidates, and gives the soft labels that the table is fitted to. `in_table`
also sees that fit, and gives the score. A model that was tuned on labels then adds its correction.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config
from dedupe_spark.features.table import SPELLED
from dedupe_spark.features.tags import tag_signal
from dedupe_spark.scoring.model.correction import Correction, Term, log_odds
from dedupe_spark.scoring.model.curves import Gate, Gates
from dedupe_spark.scoring.model.table_fit import TableFit, fit_table, fitted_inputs, unfitted
from dedupe_spark.scoring.signals.comparer import Signals, field_signal
from dedupe_spark.scoring.signals.conflicts import CONFLICTS
from dedupe_spark.scoring.signals.neighbourhoods import WEAKEST

CURVES_FILE = Path(__file__).with_name("curves.json")
_PASSED_ON = (
    *("similarity", "containment", "evidence", "shared_code", "qualifier", "replaced", "added", *CONFLICTS),
    *("_suffix_conflict", "_code_in_part", "_rarest_shared"),
    *(f"_{what}_{sides}" for what in ("missed", "rarest_missed", "code_missed") for sides in ("both", "either")),
    *(f"_{what}_{sides}" for what in ("title_words_missed", "marks_missed") for sides in ("both", "either")),
)
_IN_CONTEXT = ("margin", "rival_margin", "stranger_margin", "unshared", "shared", "bridge", "crowd")


@dataclass(frozen=True)
class Model:
    alone: Gates
    among_rivals: Gates
    in_table: Gates
    correction: Correction | None = None

    def as_json(self) -> dict[str, Any]:
        """The curves are the release's own, so only the correction is stored."""
        return {"correction": asdict(self.correction) if self.correction else None}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Model":
        if not (correction := stored.get("correction")):
            return default_model()
        terms = {name: Term(**term) for name, term in correction["terms"].items()}
        return replace(default_model(), correction=Correction(correction["bias"], terms))

    def strength(self, signals: Signals, config: Config) -> Array:
        return np.clip(logit(self.alone.probability(pair_inputs(signals, config))), WEAKEST, -WEAKEST)

    def fit(self, signals: Signals, records: float, config: Config) -> TableFit:
        inputs = pair_inputs(signals, config) | context_inputs(signals)
        return fit_table(signals, self.among_rivals.probability(inputs), records, config)

    def score(self, signals: Signals, fit: TableFit, config: Config) -> Array:
        inputs = all_inputs(signals, fit, config)
        scores = self.in_table.probability(inputs)
        if self.correction:
            scores = self.correction.probability(scores, inputs | own_inputs(signals, scores, config))
        # A title that many records share says nothing, so the other fields must single the record out.
        has_evidence = signals["evidence"] >= np.where(signals["_generic"] > 0, 1, 1e-6)
        return np.where(has_evidence, scores, 0).round(6).astype(np.float32)


@cache
def default_model() -> Model:
    stored = json.loads(CURVES_FILE.read_text())
    stages = {stage: Gates(tuple(Gate(**gate) for gate in gates)) for stage, gates in stored.items()}
    return Model(stages["alone"], stages["among_rivals"], stages["in_table"])


def pair_inputs(signals: Signals, config: Config) -> Signals:
    """The signals in a form that is the same for every table: fields are pooled by type."""

    def of(*types: str, prefix: str = "") -> Array:
        names = [name for name, field in config.compared.items() if field.type in types]
        rows = [signals[prefix + name if prefix else field_signal(name)] for name in names]
        return np.array([*rows, np.full(len(signals["similarity"]), np.nan, np.float32)])

    def gaps(values: Array) -> Array:
        return np.fmax(1 - values, 0)

    zero = np.zeros(len(signals["similarity"]), np.float32)
    inputs = {name.strip("_"): signals[name] for name in _PASSED_ON}
    for kind in ("title", "name", "address"):
        inputs[f"{kind}_gap"] = gaps(of(kind)).max(axis=0)
        inputs[f"{kind}_not_contained"] = gaps(of(kind, prefix="_contained:")).max(axis=0)
        inputs[f"{kind}_agreement"] = np.fmax(of(kind), 0).max(axis=0)
    return inputs | {
        "amount_gap": gaps(of("price", "number")).max(axis=0),
        "amount_agreement": np.fmax(of("price", "number"), 0).max(axis=0),
        "place_gap": gaps(of("coordinates")).max(axis=0),
        "place_agreement": np.fmax(of("coordinates"), 0).max(axis=0),
        "date_gap": gaps(of("date")).max(axis=0),
        "date_agreement": np.fmax(of("date"), 0).max(axis=0),
        "text_contained": np.fmax(of("text", prefix="_contained:"), 0).max(axis=0),
        "text_evidence": np.fmax(of("text", prefix="_bits:"), 0).max(axis=0),
        # Python's `sum`, as NumPy's adds in another order when a batch holds one pair.
        "code_gaps": sum(gaps(of(*SPELLED)), zero),
        "code_evidence": sum(np.fmax(of(*SPELLED, prefix="_bits:"), 0), zero),
        "category_gaps": sum(gaps(of("category")), zero),
    }


def context_inputs(signals: Signals) -> Signals:
    inputs = {f"{name}_{end}": signals[f"_{name}_{end}"] for name in _IN_CONTEXT for end in ("least", "most")}
    beats_rivals = (signals["_rival_margin_least"] > 0).astype(np.float32)
    return inputs | {"strength": signals["_strength"], "beats_rivals": beats_rivals}


def all_inputs(signals: Signals, fit: TableFit, config: Config) -> Signals:
    inputs = pair_inputs(signals, config) | context_inputs(signals) | fitted_inputs(signals, fit)
    # Where most records have a duplicate, a record's clear favourite is probably it, however unlike they are.
    inputs["expected_partner"] = inputs["beats_rivals"] * inputs["mutual_rate"]
    inputs["expected_favourite"] = np.clip(inputs["stranger_margin_least"], 0, 2) * inputs["mutual_rate"]
    return inputs


def own_inputs(signals: Signals, scores: Array, config: Config) -> Signals:
    """What only labels can weigh, as it means something else in each table. `scores` are without a correction."""
    inputs = {name.strip("_"): signals[name] for name in ("_same_content", "_generic", "added_number")}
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
