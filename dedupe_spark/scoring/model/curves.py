"""A probability as a product of gates. A gate adds up log odds, from one monotone curve for each input.

A pair must pass every gate, so no amount of likeness buys off a contradiction, and each input's part in a score
can be read off. Only element-wise arithmetic is used, so a score does not depend on its batch.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dedupe_spark.arrays import Array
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
