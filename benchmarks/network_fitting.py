"""Fit a monotone network to labelled pairs from many tables."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dedupe_spark.scoring.model.network import WEIGHT_STEPS, Network, Scale, unit_bounds
from dedupe_spark.scoring.signals.declared import Signals

_BATCH, _FIRST_RATE, _DECAY = 512, 0.02, 3e-4
_OFFSET_PRIOR = 0.01


@dataclass(frozen=True)
class Examples:
    inputs: Signals
    truth: np.ndarray
    weights: np.ndarray
    tables: np.ndarray  # the number of each pair's table


@dataclass(frozen=True)
class Recipe:
    directions: Mapping[str, int]  # 1 for an input that may only raise the odds, -1 for only lower
    units: int
    passes: int
    # With an offset for each table, which is then thrown away, the weights learn only what ranks the pairs of a
    # table. Without, they learn to tell the tables apart, and that does not carry over.
    has_offsets: bool
    dropout: float = 0
    blur: float = 0  # of the traits, which have only one value in each table


def fit_network(examples: Examples, recipe: Recipe, seed: int = 0) -> Network:
    """By Adam, on the weighted likelihood. After each step the weights are put back on their side of 0."""
    rng, units = np.random.default_rng(seed), recipe.units
    scales = {name: _scale(examples.inputs[name], way) for name, way in recipe.directions.items()}
    design = np.stack([scale.applied(examples.inputs[name]) for name, scale in scales.items()], axis=1, dtype="f4")
    traits = np.flatnonzero([name.startswith("table_") for name in scales])
    floors, ceilings = (bound.astype("f4") for bound in unit_bounds(units))
    first = np.abs(rng.normal(0, 0.1, (len(scales), units)))
    first *= rng.random(first.shape) < 0.3
    starts = first, rng.normal(0, 0.5, units), np.full(units, 0.15), np.zeros(1), np.zeros(examples.tables.max() + 1)
    weights, biases, outputs, bias, offsets = fitted = [each.astype("f4") for each in starts]
    means, squares = ([np.zeros_like(each) for each in fitted] for _ in range(2))
    shares, truth = (examples.weights / examples.weights.mean() / _BATCH).astype("f4"), examples.truth.astype("f4")
    order = np.concatenate([rng.permutation(len(design)) for _ in range(recipe.passes)])
    batches = order[: len(order) // _BATCH * _BATCH].reshape(-1, _BATCH)
    for step, at in enumerate(batches):
        inputs, tables = design[at], examples.tables[at]
        inputs[:, traits] += recipe.blur * rng.standard_normal((_BATCH, len(traits)), "f4")
        inputs *= (rng.random((8, len(scales))) >= recipe.dropout).repeat(_BATCH // 8, axis=0)
        sums = inputs @ weights + biases
        passed = sums.clip(floors, ceilings)
        errors = (expit(passed @ outputs + bias + 2 * offsets[tables]) - truth[at]) * shares[at]
        blame = (passed == sums) * errors[:, None] * outputs
        gradients = (
            inputs.T @ blame + _DECAY * weights,
            blame.sum(axis=0),
            errors @ passed + _DECAY * outputs,
            errors.sum(),
            recipe.has_offsets * (np.bincount(tables, errors, len(offsets)) + _OFFSET_PRIOR * offsets / len(offsets)),
        )
        rate = _FIRST_RATE * min(1, (step + 1) / 30) * (1 - step / len(batches)) * (1 - 0.99 ** (step + 1)) ** 0.5
        for values, mean, square, gradient in zip(fitted, means, squares, gradients, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            values -= rate * mean / (np.sqrt(square) + 1e-7)
        np.maximum(weights, 0, out=weights)
        np.maximum(outputs, 0, out=outputs)
    by_input = dict(zip(scales, _in_steps(weights), strict=True))
    return Network(scales, by_input, _in_steps(biases), _in_steps(outputs), round(float(bias[0]), 3))


def _scale(values: np.ndarray, direction: int) -> Scale:
    low, high = np.quantile(values[::7], [0.001, 0.999])
    values = values.clip(low, high if high > low else values.max())
    spread = (values.std() + 0.1 * np.ptp(values) + 1e-3) * direction
    return Scale(*(round(float(each), 4) for each in (values.min(), values.max(), values.mean(), spread)))


def _in_steps(values: np.ndarray) -> list:
    return np.round(values * WEIGHT_STEPS).astype(int).tolist()
