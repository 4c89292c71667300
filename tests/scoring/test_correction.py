"""What a tuned model may do to a score."""

import numpy as np
import pytest
from scipy.special import logit

from dedupe_spark.scoring.model.correction import Correction, Term


@pytest.mark.parametrize(("name", "weight", "moved"), [("added", 8, 3), ("added", -4, -4), ("same:barcode", 8, 8)])
def test_only_a_tag_lifts_a_hopeless_pair_past_the_limit(name, weight, moved):
    corrected = Correction(0, {name: Term(weight, 0, 1)}).probability(np.array([0.01]), {name: np.ones(1)})
    assert logit(corrected) == pytest.approx([logit(0.01) + moved])
