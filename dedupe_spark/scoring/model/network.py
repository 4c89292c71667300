"""A small monotone network: each input may only raise the log odds, or only lower them.

Its arithmetic is on whole numbers, so a score does not depend on its batch, the processor or the order of a sum.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.scoring.signals.declared import Signals

INPUT_STEPS, WEIGHT_STEPS = 256, 1024
_PAIRS_AT_ONCE = 4096  # few enough to stay in the processor's cache


class Scale(NamedTuple):
    """An input is cut to the range that the fit saw, and counted in spreads from its usual value."""

    low: float
    high: float
    usual: float
    spread: float  # below 0 for an input that lowers the odds

    def applied(self, values: Array) -> Array:
        return (np.clip(values, np.float32(self.low), np.float32(self.high)) - np.float32(self.usual)) / np.float32(
            self.spread
        )


def unit_bounds(units: int) -> tuple[Array, Array]:
    """A third of the units add up reasons for a match, and most of the rest reasons against. The last is linear."""
    rising = np.arange(units) < units // 3
    return np.where(rising, 0, -np.inf), np.where(rising | (np.arange(units) == units - 1), np.inf, 0)


@dataclass(frozen=True)
class Network:
    scales: dict[str, Scale]
    weights: dict[str, list[int]]  # of each input in each unit, in WEIGHT_STEPS
    biases: list[int]  # of each unit
    outputs: list[int]  # each unit's weight in the log odds
    bias: float

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Network":
        return cls(**{**stored, "scales": {name: Scale(*scale) for name, scale in stored["scales"].items()}})

    def log_odds(self, inputs: Signals) -> Array:
        steps, (floors, ceilings) = self._steps(inputs), unit_bounds(len(self.biases))
        total = np.empty(steps.shape[1])
        for start in range(0, len(total), _PAIRS_AT_ONCE):
            units = self._matrix.T @ steps[:, start : start + _PAIRS_AT_ONCE] + self._rest[:, None]
            total[start : start + _PAIRS_AT_ONCE] = self._outputs @ units.clip(
                floors[:, None], ceilings[:, None], out=units
            )
        return (total / (INPUT_STEPS * WEIGHT_STEPS**2) + self.bias).astype(np.float32)

    def parts(self, inputs: Signals) -> Signals:
        """How far each input moves the log odds from those of a usual pair. Together they make up the difference."""
        steps, bounds = self._steps(inputs), unit_bounds(len(self.biases))
        moved = steps.T @ self._matrix
        passed = (moved + self._rest).clip(*bounds) - self._rest.clip(*bounds)
        slopes = np.divide(passed, moved, out=np.zeros_like(moved), where=moved != 0) * self._outputs
        parts = steps * (self._matrix @ slopes.T) / (INPUT_STEPS * WEIGHT_STEPS**2)
        return dict(zip(self.scales, parts, strict=True))

    def _steps(self, inputs: Signals) -> Array:
        steps = np.empty((len(self.scales), len(inputs[next(iter(self.scales))])), np.float32)
        for row, (name, scale) in zip(steps, self.scales.items(), strict=True):
            values = inputs[name]
            # A table's traits, and the inputs of the types of field that it lacks, are the same for every pair.
            is_constant = values.strides == (0,) or not values.any()
            row[:] = np.rint(scale.applied(values[:1] if is_constant else values) * INPUT_STEPS)
        return steps

    @cached_property
    def _matrix(self) -> Array:
        return np.array([self.weights[name] for name in self.scales], float)

    @cached_property
    def _rest(self) -> Array:
        return np.array(self.biases, float) * INPUT_STEPS

    @cached_property
    def _outputs(self) -> Array:
        return np.array(self.outputs, float)
