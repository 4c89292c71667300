"""The shipped score: three networks, each of which takes up the one before.

`alone` sees only the pair, and gives its strength. `among_rivals` also sees both records' other candidates, and how
the table's likely matches behave. It ranks the pairs of any table, but not on one scale. `in_table` also sees what
kind of table this is, and gives the probability.
"""

import json
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.model.inputs import context_inputs, pair_inputs
from dedupe_spark.scoring.model.meanings import IN_TABLE
from dedupe_spark.scoring.model.network import Network
from dedupe_spark.scoring.model.table_fit import TableFit, fit_table, fitted_inputs, origin_weight
from dedupe_spark.scoring.model.traits import traits_of
from dedupe_spark.scoring.signals.declared import Signal, Signals

NETWORKS_FILE = Path(__file__).with_name("networks.json")
_SUMS = ("missed", "_gaps", "evidence", "numbers_")


@dataclass(frozen=True)
class Networks:
    alone: Network
    among_rivals: Network
    in_table: Network

    def strength(self, signals: Signals, config: Config) -> Array:
        return self.alone.log_odds(inputs_alone(signals, config))

    def fit(self, signals: Signals, config: Config) -> TableFit:
        fit = fit_fields(signals, config)
        odds = self.among_rivals.log_odds(inputs_among_rivals(signals, fit, config))
        return replace(fit, traits=traits_of(signals, odds, config))

    def inputs(self, signals: Signals, fit: TableFit, config: Config) -> Signals:
        inputs = inputs_among_rivals(signals, fit, config)
        traits = {
            name: np.broadcast_to(np.float32(value), len(inputs["strength"])) for name, value in fit.traits.items()
        }
        return inputs | traits | {"standing": self.among_rivals.log_odds(inputs)}

    def probability(self, inputs: Signals) -> Array:
        return expit(self.in_table.log_odds(inputs))

    def unfamiliar(self, fit: TableFit) -> list[str]:
        """The respects in which a table lies beyond those that the networks were fitted on."""
        scales = ((name, self.in_table.scales[name], value) for name, value in fit.traits.items())
        beyond = (
            name for name, scale, value in scales if max(scale.low - value, value - scale.high) > abs(scale.spread)
        )
        return sorted({IN_TABLE[name][1] for name in beyond})

    def parts(self, inputs: Signals) -> Signals:
        """A network's part in the next is shared out among its own inputs."""
        parts = self.in_table.parts(inputs)
        for name, network in (("standing", self.among_rivals), ("strength", self.alone)):
            whole, own = parts.pop(name), network.parts(inputs)
            taker = self.in_table if name == "standing" else self.among_rivals
            moved = inputs[name] - taker.scales[name].usual
            slope = np.divide(whole, moved, out=np.zeros_like(whole), where=np.abs(moved) > 1e-3)
            parts |= {each: parts.get(each, 0) + slope * part for each, part in own.items()}
        return parts


@cache
def shipped_networks() -> Networks:
    return Networks(**{name: Network.from_json(each) for name, each in json.loads(NETWORKS_FILE.read_text()).items()})


def is_logged(name: str) -> bool:
    """Whether an input is a sum, of which the networks take the logarithm, since its first few parts count most."""
    return any(part in name for part in _SUMS) and ":" not in name and not name.startswith("unusual_")


def inputs_alone(signals: Signals, config: Config) -> Signals:
    inputs = pair_inputs(signals, config)
    sums = (name for name in inputs if is_logged(name) and inputs[name].any())  # many are all 0
    inputs |= {name: np.log1p(inputs[name]) for name in sums}
    return inputs | {name.input_name: signals[name] for name in (Signal.GENERIC, Signal.EQUAL_VALUES)}


def fit_fields(signals: Signals, config: Config) -> TableFit:
    """The fit without its traits. A pair counts as a match if it is strong, and leads the records unlike it."""
    odds = signals[Signal.STRENGTH] - 1 + np.clip(signals[Signal.STRANGER_MARGIN_LEAST], -2, 2) / 2
    against = origin_weight(signals, expit(odds))
    fit = fit_table(signals, expit(odds - 2 * against * signals[Signal.SAME_ORIGIN]), config)
    return replace(fit, same_origin=against)


def inputs_among_rivals(signals: Signals, fit: TableFit, config: Config) -> Signals:
    inputs = inputs_alone(signals, config) | context_inputs(signals) | fitted_inputs(signals, fit, config)
    return inputs | {"same_origin": signals[Signal.SAME_ORIGIN] * np.float32(fit.same_origin)}
