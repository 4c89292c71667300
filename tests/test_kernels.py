"""A kernel gives the same as plain Python and compiled, and a pair's signals do not depend on its batch."""

import gc
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from dedupe_spark.arrays import hash_strings, positions_in, to_numpy
from dedupe_spark.compiled import Kernel
from dedupe_spark.datasets.listings import generate
from dedupe_spark.datasets.people import people
from dedupe_spark.pipeline.in_memory import load_table, match_table
from dedupe_spark.scoring.pairs import SCORED
from dedupe_spark.scoring.signals import equal_tokens, overlap, wording

TITLES = ["drill rx 410 rx410", "drill rx 410", "saw", "ガラスの花瓶 大", "ガラス 花瓶 大", "", "Rocky II", "rocky 2"]
TABLES = {
    "listings": lambda: generate(40).drop(columns="entity"),
    "people": lambda: people(30, 0.15, 1).drop(columns="entity"),
    "titles": lambda: pd.DataFrame({"id": list("abcdefgh"), "title": TITLES}),
}


def scored_pairs(records, **options):
    matched = match_table(load_table(records), **options)
    pairs = matched.judged.select(SCORED.names)
    return matched, pairs.sort_by([("left", "ascending"), ("right", "ascending")])


@pytest.mark.parametrize("table", TABLES)
def test_compiled_and_plain_kernels_agree(table, monkeypatch):
    kernels, found = [each for each in gc.get_objects() if type(each) is Kernel], []
    for compiled_from in (0, sys.maxsize):
        for kernel in kernels:
            monkeypatch.setattr(kernel, "compiled_from", compiled_from)
        found.append(scored_pairs(TABLES[table]())[1])
    assert len(found[0]) > 1
    assert found[0] == found[1]
    # numba's cache can confuse two signatures that two workers compile at once.
    assert all(len(kernel._compiled.signatures) <= 1 for kernel in kernels)


def test_a_few_pairs_of_many_words_are_compared_by_compiled_code(monkeypatch):
    kernels = equal_tokens.lay_out, equal_tokens.match_equals, overlap._add_up, wording._add_up
    cells = {f"column_{at}": [f"red{at} oak{at} desk{at}", f"red{at} oak{at} lamp{at}"] for at in range(100)}
    config = {"fields": {name: {"type": "title"} for name in cells}}
    matched = match_table(load_table(pd.DataFrame({"id": ["a", "b"], **cells}), config))
    for kernel in kernels:
        monkeypatch.setattr(kernel, "_done", 0)
    matched.matcher.comparer(matched.records).compare(np.zeros(20, int), np.ones(20, int))
    assert [kernel.is_compiled for kernel in kernels] == [True] * 4


def test_a_pair_has_the_same_signals_whichever_pair_follows_it():
    matched, _ = scored_pairs(TABLES["titles"]())
    comparer = matched.matcher.comparer(matched.records.sort_by("id"))
    alone, followed = (
        comparer.compare(np.array([0]), np.array([1])),
        comparer.compare(np.array([0, 3]), np.array([1, 2])),
    )
    for name, values in alone.items():
        np.testing.assert_array_equal(values, followed[name][:1], name)


def test_skipping_the_names_of_vetoed_pairs_changes_no_score_or_outcome():
    records = people(300, 0.02, 2).drop(columns=["entity", "email", "phone"])
    (matched, skipped), (_, whole) = scored_pairs(records), scored_pairs(records, keep_distinct=True)
    assert "identifier_conflict" in matched.matcher.config.rules[0].bounds
    assert skipped == whole


@pytest.mark.parametrize(
    ("born", "conflict"), [("1949-09-11", 0), ("1949-09-16", 0), ("1949-08-16", 0.5), ("1975-01-02", 1)]
)
def test_one_slip_in_a_date_that_identifies_is_no_conflict(born, conflict):
    records = pd.DataFrame({"id": ["a", "b"], "name": "Steve Hall", "born": ["1949-09-11", born]})
    config = {"fields": {"name": {"type": "person"}, "born": {"type": "date", "role": "identifies"}}}
    scored = match_table(load_table(records, config))
    signals = scored.matcher.comparer(scored.records).compare(np.array([0]), np.array([1]))
    assert signals["identifier_conflict"].tolist() == [conflict]


def test_long_arrays_are_hashed_and_searched_as_short_ones_are():
    numbers = np.random.default_rng(0).integers(-(2**62), 2**62, 60_000).repeat(2)
    texts = pa.array(numbers, mask=numbers % 7 == 0).cast(pa.string())
    assert hash_strings(texts)[:100].tolist() == hash_strings(texts[:100]).tolist()
    wanted = np.append(numbers[::3], [0, 1])
    expected = to_numpy(pc.index_in(pa.array(wanted), pa.array(numbers)), -1)
    assert positions_in(numbers, wanted).tolist() == expected.tolist()
