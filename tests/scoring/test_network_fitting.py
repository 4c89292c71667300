"""The script that fits the shipped networks."""

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.network_fitting import Examples, Recipe, fit_network

RECIPE = Recipe({"alike": 1, "gap": -1}, units=10, passes=30, has_offsets=False)


def examples(odds_of, pairs=20_000):
    rng = np.random.default_rng(0)
    inputs = {name: rng.random(pairs, "f4") for name in RECIPE.directions}
    chances = expit(odds_of(**inputs))
    return Examples(inputs, rng.random(pairs) < chances, np.ones(pairs), np.zeros(pairs, int)), chances


def test_it_recovers_known_chances_and_the_same_weights_every_time():
    drawn, chances = examples(lambda alike, gap: 6 * alike - 8 * gap**2)
    network = fit_network(drawn, RECIPE)
    assert np.abs(expit(network.log_odds(drawn.inputs)) - chances).mean() < 0.03
    assert fit_network(drawn, RECIPE) == network


def test_labels_cannot_turn_an_input_against_its_direction():
    drawn, _ = examples(lambda alike, gap: 6 * alike + 3 * gap - 4)
    low, high = fit_network(drawn, RECIPE).log_odds({"alike": np.full(2, 0.5, "f4"), "gap": np.array([0, 1], "f4")})
    assert high <= low
    assert high == pytest.approx(low, abs=0.5)
