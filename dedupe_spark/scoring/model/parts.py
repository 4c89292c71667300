"""A pair's score as a sum of parts, in log odds."""

from collections import defaultdict

import numpy as np

from dedupe_spark.config.models import Config
from dedupe_spark.scoring.model import meanings
from dedupe_spark.scoring.model.correction import log_odds
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.signals.declared import Signals

USUAL = "a usual candidate pair"
_MEANINGS = {**meanings.ALONE, **meanings.AMONG_RIVALS, **meanings.IN_TABLE}
_SMALLEST = 0.005


def parts_of_score(model: Model, signals: Signals, fit: TableFit, config: Config) -> dict[str, float]:
    """For the first pair of `signals`, largest first. They add up to the log odds of its score."""
    inputs, parts = model.base.inputs(signals, fit, config), defaultdict[str, float](float)
    for name, values in model.base.parts(inputs).items():
        parts[_MEANINGS[name][1]] += float(values[0])
    plain = float(model.base.in_table.log_odds(inputs)[0])
    usual = plain - sum(parts.values())
    untuned, tuned = (each.score(signals, fit, config) for each in (Model(model.base), model))
    if untuned[0] == 0 or untuned[0] > model.base.probability(inputs)[0] + 1e-5:
        reason = "being copies, or namesakes on one spot" if untuned[0] else "sharing too little to single one out"
        parts[reason] = float(log_odds(untuned)[0]) - plain
    parts["the labels that the model was tuned on"] = float(np.diff(log_odds(np.append(untuned[0], tuned[0])))[0])
    shown = sorted((each for each in parts.items() if abs(each[1]) >= _SMALLEST), key=lambda each: -abs(each[1]))
    return {name: round(value, 2) for name, value in ((USUAL, usual), *shown)}
