"""Fit gates whose every input has a piecewise linear curve that may only rise, or only fall."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from dedupe_spark.scoring.model.curves import Gate, Gates
from dedupe_spark.scoring.signals.declared import Signals

RISES, FALLS = 1, -1
Shapes = Mapping[str, tuple[int, Sequence[float]]]  # each input's direction and knots
_SHRINKAGE = 3e-5
_STEPS = 150
_FIRST_SLOPE = 0.08


def fit_gates(
    inputs: Signals, truth: np.ndarray, weights: np.ndarray, shapes: Shapes, starts: Sequence[set[str]]
) -> Gates:
    """By penalised likelihood. Each gate starts from its own inputs, and may then take up any."""
    ramps = [(name, start, end) for name, (_, knots) in shapes.items() for start, end in pairwise(knots)]
    directions = np.array([shapes[name][0] for name, _, _ in ramps], np.float32)
    design: np.ndarray = np.stack([np.clip((inputs[name] - start) / (end - start), 0, 1) for name, start, end in ramps])
    design = design.astype(np.float32) * directions[:, None]
    means, scales = design.mean(axis=1), design.std(axis=1) + 0.1
    design = (design - means[:, None]) / scales[:, None]
    shares, slopes = (weights / weights.sum()).astype(np.float32), len(starts) * len(ramps)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = parameters[:slopes].reshape(len(starts), -1)
        passed = expit(scaled.astype(np.float32) @ design + parameters[slopes:, None].astype(np.float32))
        estimates = np.clip(passed.prod(axis=0), 1e-7, 1 - 1e-6)
        errors = (1 - passed) * (shares * (estimates - truth) / (1 - estimates))
        surprise = -(shares * np.log(np.where(truth, estimates, 1 - estimates))).sum(dtype=float)
        gradient = errors @ design.T + _SHRINKAGE * scaled / scales**2
        return surprise + _SHRINKAGE / 2 * ((scaled / scales) ** 2).sum(), np.append(gradient, errors.sum(axis=1))

    first = np.append([[_FIRST_SLOPE * (name in own) for name, _, _ in ramps] for own in starts], np.ones(len(starts)))
    bounds = [(0, None)] * slopes + [(None, None)] * len(starts)
    best = minimize(loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": _STEPS}).x
    gates = []
    for rises, bias in zip(best[:slopes].reshape(len(starts), -1) / scales, best[slopes:], strict=True):
        curves = {}
        for name, (direction, knots) in shapes.items():
            own = [direction * rise for ramp, rise in zip(ramps, rises, strict=True) if ramp[0] == name]
            if (heights := np.cumsum([0, *own]).round(2) + 0.0).any():
                curves[name] = [float(knot) for knot in knots], heights.tolist()
        gates.append(Gate(round(float(bias - rises @ means), 2), curves))
    return Gates(tuple(gates))
