"""Logistic regression whose every input has a piecewise linear curve that may only rise, or only fall."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear
from scipy.special import expit

from dedupe_spark.matching.model import Curves
from dedupe_spark.matching.signals import Signals

RISES, FALLS, FREE = 1, -1, 0
Shapes = Mapping[str, tuple[int, Sequence[float]]]  # each input's direction and knots
_NEWTON_STEPS = 9


def fit_curves(inputs: Signals, truth: np.ndarray, weights: np.ndarray, shapes: Shapes, shrinkage: float) -> Curves:
    ramps = [(name, start, end) for name, (_, knots) in shapes.items() for start, end in pairwise(knots)]
    columns = [np.clip((inputs[name] - start) / (end - start), 0, 1) for name, start, end in ramps]
    design = np.stack([*columns, np.ones(len(truth))], axis=1).astype(np.float32)
    directions = np.array([*(shapes[name][0] for name, _, _ in ramps), FREE])
    bounds = np.where(directions == RISES, 0, -np.inf), np.where(directions == FALLS, 0, np.inf)
    penalty = np.append(np.full(len(ramps), shrinkage * weights.sum()), 1e-6)
    rises = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        estimates = expit(design @ rises.astype(np.float32))
        scaled = design * np.sqrt(weights * estimates * (1 - estimates))[:, None].astype(np.float32)
        hessian = (scaled.T @ scaled).astype(float) + np.diag(penalty + 1e-2)
        gradient = design.T @ (weights * (estimates - truth)).astype(np.float32) + penalty * rises
        root = cholesky(hessian)
        rises = lsq_linear(root, root @ rises - solve_triangular(root, gradient, trans="T"), bounds, method="bvls").x
    points = {}
    for name, (_, knots) in shapes.items():
        heights = np.cumsum([0, *(rise for ramp, rise in zip(ramps, rises, strict=False) if ramp[0] == name)]).round(2)
        if heights.any():
            points[name] = [float(knot) for knot in knots], (heights + 0.0).tolist()
    return Curves(round(float(rises[-1]), 2), points)
