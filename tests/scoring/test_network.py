"""The shipped networks: monotone, the same in any batch, and the sum of their parts."""

import numpy as np
import pytest

from dedupe_spark.scoring.model import meanings
from dedupe_spark.scoring.model.networks import shipped_networks

INPUTS = {"alone": meanings.ALONE, "among_rivals": meanings.AMONG_RIVALS, "in_table": meanings.IN_TABLE}
each_network = pytest.mark.parametrize("name", INPUTS)


def drawn(network, pairs):
    rng = np.random.default_rng(0)
    return {name: rng.uniform(each.low - 1, each.high + 1, pairs).astype("f4") for name, each in network.scales.items()}


@each_network
def test_each_input_moves_the_odds_only_in_its_declared_direction(name):
    network = getattr(shipped_networks(), name)
    inputs = drawn(network, 500)
    assert list(network.scales) == list(INPUTS[name])
    for each, (direction, _) in INPUTS[name].items():
        raised = network.log_odds(inputs | {each: inputs[each] + np.float32(0.3)})
        assert (direction * (raised - network.log_odds(inputs))).min() >= 0, each


@each_network
def test_a_pair_has_the_very_same_odds_in_any_batch(name):
    network = getattr(shipped_networks(), name)
    inputs = drawn(network, 9000)
    together = network.log_odds(inputs)
    for at in (slice(0, 1), slice(4095, 4098), slice(7, 9000, 3)):
        assert network.log_odds({each: values[at] for each, values in inputs.items()}).tolist() == together[at].tolist()


@each_network
def test_the_parts_make_up_the_difference_from_a_usual_pair(name):
    network = getattr(shipped_networks(), name)
    inputs, usual = drawn(network, 200), {each: np.array([scale.usual], "f4") for each, scale in network.scales.items()}
    assert sum(network.parts(inputs).values()) == pytest.approx(
        network.log_odds(inputs) - network.log_odds(usual), abs=1e-3
    )
