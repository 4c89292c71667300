from random import Random

import pandas as pd
import pytest

from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.pipeline.in_memory import load_table, match_table
from dedupe_spark.scoring.verdicts import Verdict
from tests.pages.tangled import CONFIG, tangled_records


@pytest.mark.parametrize("settings", [{}, {"source": "shop", "one_per_source": True}])
def test_parting_two_records_joins_no_others_and_cuts_no_other_cluster(settings):
    table, random = load_table(tangled_records(0), CONFIG | settings), Random(0)

    def clusters(decided):
        labels = match_table(table, decided).clusters
        return set(pd.Series(table.record_hashes).groupby(labels).agg(frozenset))

    before = clusters(())
    chosen = sorted(sorted(cluster) for cluster in before if len(cluster) > 1)[::2]
    pairs = [sorted(random.sample(cluster, 2)) for cluster in chosen]
    after = clusters([ResolvedDecision(left, right, Verdict.DISTINCT, "Ann") for left, right in pairs])
    assert all(any(part <= whole for whole in before) for part in after)
    assert before - after == set(map(frozenset, chosen))
