"""Fit the score's three networks to labelled tables."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from benchmarks.cases import Case
from benchmarks.network_fitting import Examples, Recipe, fit_network
from benchmarks.variants import CLEAN, WEIGHTS, WHOLE
from dedupe_spark.scoring.model import meanings
from dedupe_spark.scoring.model.network import Network
from dedupe_spark.scoring.model.networks import NETWORKS_FILE, Networks, fit_fields, inputs_alone, inputs_among_rivals
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.model.traits import traits_of
from dedupe_spark.scoring.signals.declared import Signal, Signals

_ALONE = Recipe(meanings.directions(meanings.ALONE), units=25, passes=2, has_offsets=True, dropout=0.1)
_AMONG_RIVALS = Recipe(meanings.directions(meanings.AMONG_RIVALS), units=25, passes=2, has_offsets=True, dropout=0.1)
_IN_TABLE = Recipe(meanings.directions(meanings.IN_TABLE), units=25, passes=6, has_offsets=False, blur=0.1)
_PAIRS_PER_WEIGHT = 2000
_PLAUSIBLE = 0.35
_FULL_OF_TWINS = "clean by its labels only"


class Weighing(NamedTuple):
    """How much the pairs of each kind of table count."""

    by_variant: dict[str, float]
    invented: float
    chosen: float  # pairs that were picked for labelling
    most: float  # for one pair of a small table
    vetoed: float = 1  # a pair whose score decides nothing


_FOR_RANKING = Weighing({}, invented=0.5, chosen=1, most=1.5)
# Wear and chosen pairs do not have the odds of real tables. A wrong merge in a clean list weighs more.
_FOR_THE_SCALE = Weighing(
    {WHOLE: 3, CLEAN: 2.5, _FULL_OF_TWINS: 0.4, "worn": 0.5, "invented": 1.5, "invented clean": 3},
    invented=0.7,
    chosen=0.4,
    most=20,
    vetoed=0.25,
)

Drawn = Sequence[tuple[np.ndarray, np.ndarray]]  # of each case, some pairs and their weights


def fit_networks(cases: Sequence[Case]) -> Networks:
    drawn = [_draw(case, _FOR_RANKING) for case in cases]
    alone = _fit_alone(cases, drawn)
    among_rivals, inputs = _fit_among_rivals(cases, drawn, alone)
    return Networks(
        alone, among_rivals, _fit(cases, [_draw(case, _FOR_THE_SCALE) for case in cases], inputs, _IN_TABLE)
    )


def _fit_alone(cases: Sequence[Case], drawn: Drawn) -> Network:
    inputs = [
        inputs_alone({name: values[pairs] for name, values in case.signals.items()}, case.config)
        for case, (pairs, _) in zip(cases, drawn, strict=True)
    ]
    return _fit(cases, drawn, inputs, _ALONE)


def _fit_among_rivals(cases: Sequence[Case], drawn: Drawn, alone: Network) -> tuple[Network, list[Signals]]:
    """Also returns each case's inputs for the last network."""
    inputs, samples = [], []
    for case, (pairs, _) in zip(cases, drawn, strict=True):
        strength = Model(Networks(alone, alone, alone)).strength(case.signals, case.config)
        records, sample = case.with_neighbourhoods(strength), case.sample(strength)
        signals = case.in_context(sample, strength, records)
        fit = fit_fields(signals, case.config)
        inputs.append(inputs_among_rivals(case.in_context(pairs, strength, records), fit, case.config))
        samples.append((signals, fit))
    network = _fit(cases, drawn, inputs, _AMONG_RIVALS)
    for case, own, (signals, fit) in zip(cases, inputs, samples, strict=True):
        odds = network.log_odds(inputs_among_rivals(signals, fit, case.config))
        own["standing"], traits = network.log_odds(own), traits_of(signals, odds, case.config)
        own |= {name: np.full(len(own["standing"]), value, np.float32) for name, value in traits.items()}
    return network, inputs


def write_networks(networks: Networks) -> None:
    text = json.dumps(asdict(networks), indent=1)
    NETWORKS_FILE.write_text(re.sub(r"\s+(?=[-\d\]])", "", text) + "\n")  # a line for each list


def _fit(cases: Sequence[Case], drawn: Drawn, inputs: Sequence[Signals], recipe: Recipe) -> Network:
    examples = Examples(
        {name: np.concatenate([each[name] for each in inputs]) for name in recipe.directions},
        np.concatenate([case.truth[pairs] for case, (pairs, _) in zip(cases, drawn, strict=True)]),
        np.concatenate([weights for _, weights in drawn]),
        np.repeat(np.arange(len(cases)), [len(pairs) for pairs, _ in drawn]),
    )
    return fit_network(examples, recipe)


def _kind_of(case: Case) -> str:
    """A list in which over 5% of the records have a near-equal twin shows its labels' gaps more than what is clean."""
    twins = np.flatnonzero(case.signals[Signal.SIMILARITY][: case.candidates] > 0.9)
    has_many = len(np.union1d(case.left[twins], case.right[twins])) > 0.05 * len(case.records)
    return _FULL_OF_TWINS if case.variant == CLEAN and has_many else case.variant


def _draw(case: Case, weighing: Weighing) -> tuple[np.ndarray, np.ndarray]:
    """Some labelled pairs with their weights. A case counts by its variant, not by its size or its hopeless pairs."""
    budget, rng = int(_PAIRS_PER_WEIGHT * WEIGHTS[case.variant]), np.random.default_rng(1)
    usable = case.is_labelled & (case.signals[Signal.SAME_CONTENT] == 0)
    plausible = usable & (case.truth | (case.signals[Signal.SIMILARITY] > _PLAUSIBLE))
    close = rng.permutation(np.flatnonzero(plausible))[:budget]
    far = rng.permutation(np.flatnonzero(usable & ~plausible))[: budget // 2]
    far_weight = (usable & ~plausible).sum() / max(len(far), 1) * (len(close) / plausible.sum() if len(close) else 1)
    weights = np.repeat([1, far_weight], [len(close), len(far)]) * min(budget / max(len(close), 1), weighing.most)
    weights *= weighing.by_variant.get(_kind_of(case), 1) * (1 if case.labelled.pairs is None else weighing.chosen)
    pairs = np.concatenate((close, far))
    weights *= np.where(case.are_vetoed(pairs), weighing.vetoed, 1)
    return pairs, weights * (weighing.invented if case.name.startswith("invented") else 1)
