"""The first release's score, under which its tuned models and its stored runs are still read.

A probability is a product of gates, and a gate adds up log odds from one monotone curve for each input.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from scipy.special import expit, logit

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.model.inputs import context_inputs, pair_inputs
from dedupe_spark.scoring.model.table_fit import TableFit, fit_table, fitted_inputs
from dedupe_spark.scoring.signals.declared import Signals


@dataclass(frozen=True)
class Gate:
    bias: float
    curves: dict[str, tuple[list[float], list[float]]]  # each input's knots, and the log odds at them

    def log_odds(self, inputs: Signals) -> Array:
        total = np.full(len(inputs["similarity"]), self.bias, np.float32)
        ramp = np.empty_like(total)
        for name, (knots, heights) in self.curves.items():
            for start, end, rise in zip(knots, knots[1:], np.diff(heights), strict=False):
                if rise:
                    np.clip(inputs[name], start, end, out=ramp)
                    ramp -= np.float32(start)
                    ramp *= np.float32(rise / (end - start))
                    total += ramp
        return total


@dataclass(frozen=True)
class Gates:
    gates: tuple[Gate, ...]

    def probability(self, inputs: Signals) -> Array:
        return np.prod([expit(gate.log_odds(inputs)) for gate in self.gates], axis=0)


@dataclass(frozen=True)
class Curves:
    name: ClassVar[Literal["curves"]] = "curves"
    most_without_evidence: ClassVar[float] = 1.0
    most_lift: ClassVar[float] = np.inf

    alone: Gates
    among_rivals: Gates
    in_table: Gates

    def strength(self, signals: Signals, config: Config) -> Array:
        return logit(self.alone.probability(pair_inputs(signals, config)))

    def fit(self, signals: Signals, records: float, config: Config) -> TableFit:
        inputs = pair_inputs(signals, config) | context_inputs(signals)
        return fit_table(signals, self.among_rivals.probability(inputs), records, config)

    def inputs(self, signals: Signals, fit: TableFit, config: Config) -> Signals:
        inputs = pair_inputs(signals, config) | context_inputs(signals) | fitted_inputs(signals, fit, config)
        inputs["expected_partner"] = inputs["beats_rivals"] * inputs["mutual_rate"]
        inputs["expected_favourite"] = np.clip(inputs["stranger_margin_least"], 0, 2) * inputs["mutual_rate"]
        return inputs

    def probability(self, inputs: Signals) -> Array:
        return self.in_table.probability(inputs)


@cache
def released_curves() -> Curves:
    stored = json.loads(Path(__file__).with_name("curves.json").read_text())
    return Curves(**{stage: Gates(tuple(Gate(**gate) for gate in gates)) for stage, gates in stored.items()})
