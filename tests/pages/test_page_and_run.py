"""What the review page shows is what the next run gives."""

from random import Random

import pytest

from dedupe_spark.cli import main
from tests.pages.outcomes import assert_run_gives, published_outcome, shown_outcome
from tests.pages.random_acts import RandomReader
from tests.pages.reviewing import saved, visit
from tests.pages.tangled import after_edits, run_tangled, tangled_records

pytestmark = pytest.mark.integration
_SEQUENCES, _ACTS = 3, 30


@pytest.mark.parametrize(
    ("seed", "settings"),
    [(1, {}), (2, {"consistency": "average", "partitions": 3}), (3, {"source": "shop", "one_per_source": True})],
    ids=["strict", "average", "one per source"],
)
def test_random_sequences_give_the_clusters_and_questions_that_the_page_showed(spark, tab, tmp_path, seed, settings):
    """Each sequence goes on from the run that took the one before, so it also undoes and withdraws stored decisions."""
    output, file, reader = tmp_path / "out", tmp_path / "decisions.csv", RandomReader(tab, Random(seed))
    run_tangled(output, table := tangled_records(seed), settings)
    for sequence in range(1, _SEQUENCES + 1):
        if sequence == _SEQUENCES:  # with decisions on absent records, and questions about edits
            run_tangled(output, table := after_edits(table), settings)
        before = published_outcome(output)
        assert_run_gives(shown_outcome(visit(tab, output)), before, before)
        reader.act(_ACTS)
        shown = shown_outcome(tab)
        saved(tab, file)
        if sequence < _SEQUENCES:
            assert main(["update", "--output", str(output), "--decisions", str(file)]) == 0
        else:
            run_tangled(output, table, settings, "--decisions", file)
        after = published_outcome(output)
        assert after.clusters != before.clusters
        assert_run_gives(shown, before, after)
    assert reader.done.keys() >= {"decide", "take out", "put back", "split", "withdraw", "undo"}
