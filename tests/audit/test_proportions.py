import numpy as np
import pytest
from scipy.special import expit

from dedupe_spark.audit.proportions import share_of_pairs
from dedupe_spark.tuning.logistic import fit_logistic


@pytest.mark.parametrize("recall", [0.8, 0.98])
def test_the_interval_allows_for_records_whose_pairs_are_all_missed_together(recall):
    rng = np.random.default_rng(0)
    totals = rng.geometric(0.2, 20_000) - 1
    hits = totals * (rng.random(len(totals)) < recall)
    truth, held = hits.sum() / totals.sum(), 0
    for _ in range(300):
        drawn = rng.choice(len(totals), 200, replace=False)
        share = share_of_pairs(hits[drawn], totals[drawn], totals[drawn].sum())
        held += share.low <= truth <= share.high
    assert held >= 276


def test_with_nothing_missed_the_interval_is_the_rule_of_three_on_records():
    share = share_of_pairs(np.full(100, 5), np.full(100, 5), 500)
    assert share.estimate == share.high == 1
    assert share.low == pytest.approx(0.025 ** (1 / 100))


def test_logistic_weights_follow_many_labels_and_stay_near_the_prior_with_few():
    rng = np.random.default_rng(0)
    inputs, offsets = rng.normal(size=(5000, 2)), rng.normal(size=5000)
    labels = rng.random(5000) < expit(offsets + inputs @ [2, 0])
    assert fit_logistic(inputs, offsets, labels, np.ones(2)).weights == pytest.approx([2, 0], abs=0.15)
    assert abs(fit_logistic(inputs[:10], offsets[:10], labels[:10], np.full(2, 0.1)).weights).max() < 0.1
