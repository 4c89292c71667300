"""The score: the probability that a pair is a match. A model that was tuned on labels adds its correction."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.model.correction import Correction, Term
from dedupe_spark.scoring.model.inputs import own_inputs
from dedupe_spark.scoring.model.networks import Networks, shipped_networks
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.signals.declared import Signal, Signals, evidence_signal, field_signal
from dedupe_spark.scoring.signals.facts import are_cut_short
from dedupe_spark.scoring.signals.neighbourhoods import WEAKEST

_CERTAIN, _MOST_WITHOUT_EVIDENCE = 0.99, 0.45
_TELLING = 0.6  # of evidence: a word that few other records have


@dataclass(frozen=True)
class Model:
    base: Networks = field(default_factory=shipped_networks)
    correction: Correction | None = None

    def as_json(self) -> dict[str, Any]:
        """What a run stores of it."""
        return {"correction": asdict(self.correction) if self.correction else None}

    @staticmethod
    def from_json(stored: Mapping[str, Any]) -> "Model":
        if not (correction := stored["correction"]):
            return Model()
        terms = {name: Term(**term) for name, term in correction["terms"].items()}
        return Model(correction=Correction(correction["bias"], terms))

    def strength(self, signals: Signals, config: Config) -> Array:
        """The log odds of a match, from each pair's own signals alone."""
        return np.clip(self.base.strength(signals, config), WEAKEST, -WEAKEST)

    def unfitted(self, config: Config) -> TableFit:
        """The fit of a table with no pairs."""
        return self.base.fit(_no_pairs(), config)

    def score(self, signals: Signals, fit: TableFit, config: Config) -> Array:
        """The probability that each pair is a match."""
        limits = _Limits.of(signals, config)
        return limits.settle(self.unsettled(signals, fit, config, limits.clip))

    def unsettled(
        self, signals: Signals, fit: TableFit, config: Config, clip: Callable[[Array], Array] = np.asarray
    ) -> Array:
        """The probability before it is held to what the shared values can bear."""
        inputs = self.base.inputs(signals, fit, config)
        scores = clip(self.base.probability(inputs))
        if not self.correction:
            return scores
        return self.correction.probability(scores, inputs | own_inputs(signals, scores, config))

    def input_names(self, config: Config) -> set[str]:
        """Everything that a correction may weigh."""
        signals = _no_pairs()
        return {*self.base.inputs(signals, self.unfitted(config), config), *own_inputs(signals, np.zeros(0), config)}


def within_evidence(scores: Array, signals: Signals, config: Config) -> Array:
    """Hold another model's probabilities to what the values that each pair shares can bear."""
    limits = _Limits.of(signals, config)
    return limits.settle(limits.clip(scores))


class _Limits(NamedTuple):
    floor: Array
    ceiling: Array
    is_possible: Array

    @classmethod
    def of(cls, signals: Signals, config: Config) -> "_Limits":
        evidence, is_generic = _evidence(signals, config), signals[Signal.GENERIC] > 0
        is_copy = (signals[Signal.EQUAL_VALUES] > 0) & (evidence >= np.where(is_generic, 1, _TELLING))
        is_named = signals[Signal.ANONYMOUS] == 0
        is_copy = is_named & (is_copy | (signals[Signal.SAME_CONTENT] > 0) | are_cut_short(signals, config))
        # No fit saw enough of these to be sure of them.
        floor = np.float32(_CERTAIN) * (is_copy | (signals[Signal.NEARBY_NAMESAKES] > 0))
        # To lead all rivals proves little, if what the two share could be anything.
        ceiling = np.where((evidence < _TELLING) | ~is_named, _MOST_WITHOUT_EVIDENCE, 1).astype(np.float32)
        # A title that many records share says nothing, so the other fields must single the record out.
        return cls(floor, ceiling, is_copy | (signals[Signal.EVIDENCE] >= np.where(is_generic | ~is_named, 1, 1e-6)))

    def clip(self, scores: Array) -> Array:
        return np.maximum(np.minimum(scores, self.ceiling), self.floor)

    def settle(self, scores: Array) -> Array:
        return np.where(self.is_possible, scores, 0).round(6).astype(np.float32)


def _evidence(signals: Signals, config: Config) -> Array:
    """With that of long text and coordinates."""
    evidence = signals[Signal.EVIDENCE]
    for kind, name_of in (("text", evidence_signal), ("coordinates", field_signal)):
        evidence = evidence + np.fmax.reduce(
            [np.zeros_like(evidence), *(signals[name_of(name)] for name in config.of_type(kind))]
        )
    return evidence


def _no_pairs() -> Signals:
    return defaultdict(lambda: np.zeros(0, np.float32))
