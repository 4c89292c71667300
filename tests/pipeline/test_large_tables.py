"""A small part of a large table is found as well as it is alone, and better than plain baselines find it."""

import numpy as np
import pandas as pd
import pytest

from dedupe_spark.candidates.search import plan_search
from dedupe_spark.datasets import baselines, listings, people
from dedupe_spark.datasets.labelled_sets import LabelledSet
from dedupe_spark.datasets.padding import PADDING, padded
from dedupe_spark.inference import resolve
from dedupe_spark.pipeline import in_memory
from tests.pipeline.tables import PRODUCTS

TABLES = {"people": lambda: people.people(600, 0.3, 1), "listings": lambda: listings.generate(600, 1)}


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(resolve, "_SAMPLE_ROWS", 1000)


LOOK_RARE = pytest.mark.xfail(reason="docs/benchmarks.md, 'Among unrelated rows': siblings merge", strict=True)


@pytest.mark.parametrize("name", ["people", pytest.param("listings", marks=LOOK_RARE)])
def test_unrelated_rows_cost_a_set_next_to_nothing(name, small_sample):
    alone = LabelledSet(name, TABLES[name]())
    assert padded(alone, 12_000).measure()["f1"] >= alone.measure()["f1"] - 0.03


def test_the_sample_holds_the_copies_of_a_small_part(small_sample, monkeypatch):
    buried, samples = padded(LabelledSet("people", TABLES["people"]()), 12_000), []
    monkeypatch.setattr(in_memory, "as_sampled", lambda texts: samples.append(texts) or texts)
    in_memory.load_table(buried.records)
    entities = buried.rows.set_index("id").entity[samples[0]["id"].to_pylist()]
    at_random = buried.rows.entity.sample(1000, random_state=0)
    assert entities.duplicated().sum() > 10 * max(at_random.duplicated().sum(), 1)
    assert entities.str.startswith(PADDING).mean() < 0.5 < at_random.str.startswith(PADDING).mean()


def test_the_search_has_no_step_at_any_size():
    plans = [plan_search(PRODUCTS, round(100 * 1.1**step)) for step in range(170)]
    assert len({(each.bands, each.rows, each.window, each.keep, each.share_of_best) for each in plans}) == 1
    steps = np.diff([each.chance_bits for each in plans])
    assert steps.min() >= 0
    assert 0 < steps.max() < 1


def test_a_long_record_is_searched_further_than_a_short_one():
    search = plan_search(PRODUCTS, 10**6)
    short, long = search.bands_of(np.array([40, 300]))
    assert (short, long) == (search.fewest_bands, search.bands)


@pytest.mark.parametrize(
    ("baseline", "labels"),
    [
        (baselines.equal_name, [0, 0, 2, 3, 4]),
        (baselines.longest_code, [0, 0, 0, 3, 4]),
        (baselines.equal_but_for_one, [0, 1, 0, 3, 4]),
    ],
)
def test_the_baselines(baseline, labels):
    names = ["Drill RX-4100", "rx-4100, DRILL", "Bohrer RX4100", None, None]
    values = pd.DataFrame({"name": names, "price": ["5", "6", "5", "1", "2"], "brand": ["A", "B", "a", "C", "D"]})
    assert baseline(values, ["name"]).tolist() == labels
