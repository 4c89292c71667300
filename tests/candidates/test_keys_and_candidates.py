import numpy as np
import pandas as pd
import pytest

from dedupe_spark.datasets import listings as generated
from dedupe_spark.datasets.labelled_sets import pairwise
from dedupe_spark.pipeline.in_memory import load_table, match_table
from dedupe_spark.scoring.signals.comparer import Comparer
from tests.pipeline.tables import PRODUCTS, groups, listings, on_spark, pairs_of, run, table_of

KEYS_ONLY = {"candidates": {"similar": []}, "rules": [{"duplicate": {"score": 2}}]}


def set_aside(table, config=None):
    """Each row's cluster, and what the report lists."""
    result = on_spark(table, config)
    clusters = result.members.toPandas().set_index("record_id").cluster_id[table.id].to_numpy()
    assert groups(table, config) == sorted(
        rows for rows in pd.Series(table.index).groupby(clusters).agg(list) if rows[1:]
    )
    return clusters, [tuple(each.values()) for each in result.report["set_aside"]]


def distinct_titles(count):
    return list(generated.generate(count * 4).drop_duplicates("entity").title[:count])


def test_a_partly_empty_key_groups_nothing_and_parts_never_run_together():
    rows = [("ab", "c"), ("ab", "c"), ("a", "bc"), ("ab", None), ("ab", "N/A"), (None, "c"), ("c", "ab")]
    config = KEYS_ONLY | {"fields": {"one": "code", "other": "code"}, "keys": [{"exact": ["one", "other"]}]}
    assert groups(table_of(rows, ["one", "other"]), config) == [[0, 1]]


def test_an_exact_key_on_words_is_exact_and_a_normalised_one_is_not():
    table = table_of(["Desk Lamp", "Desk Lamp ", "lamp, desk"], ["title"])
    assert groups(table, KEYS_ONLY | {"keys": [{"exact": "title"}]}) == [[0, 1]]
    assert groups(table, KEYS_ONLY | {"keys": [{"normalised": "title"}]}) == [[0, 1, 2]]


def test_an_address_keeps_its_word_order():
    table = table_of(["Flat 2, 14 Elm Street", "Flat 14, 2 Elm Street", "flat 2 14 elm st"], ["home"])
    assert groups(table, KEYS_ONLY | {"fields": {"home": "address"}, "keys": [{"normalised": "home"}]}) == [[0, 2]]


@pytest.mark.parametrize("config", [PRODUCTS, None])
def test_three_equal_rows_in_five_are_duplicates(config):
    assert groups(listings("Desk Lamp", "Oak Stool", "Desk Lamp", "Wool Rug", "Desk Lamp"), config) == [[0, 2, 4]]


@pytest.mark.parametrize("config", [PRODUCTS, None])
@pytest.mark.parametrize(("junk", "rows"), [("Please enable cookies to continue", 60), ("Product not found", 2)])
def test_a_title_that_identifies_nothing_is_set_aside_and_named(spark, config, junk, rows):
    clusters, found = set_aside(listings(*[(junk, "Norvo")] * rows, *distinct_titles(100)), config)
    assert len(set(clusters[:rows])) == rows
    assert found == [("title", junk, rows)]


def test_a_title_on_many_rows_that_differ_is_set_aside_in_any_language(spark):
    table = listings(*[("Bitte aktivieren Sie Cookies", "Norvo")] * 60, *distinct_titles(100))
    table.loc[:59, "price"] = [f"{5 + 7 * at}.50" for at in range(60)]
    clusters, found = set_aside(table)
    assert len(set(clusters[:60])) == 60
    assert found == [("title", "Bitte aktivieren Sie Cookies", 60)]


def test_a_sku_on_many_products_is_set_aside(spark):
    titles = distinct_titles(80)
    clusters, found = set_aside(
        listings(
            *((title, None, "DEFAULT-1") for title in titles[:40]), *((title, None, title) for title in titles[40:])
        ),
        PRODUCTS,
    )
    assert np.unique(clusters, return_counts=True)[1].max() <= 2
    assert found == [("sku", "DEFAULT-1", 40)]


def test_a_table_that_holds_every_product_many_times_sets_none_aside():
    titles = ["Oak Stool", "Wool Rug", "Desk Lamp"]
    assert [len(group) for group in groups(listings(*titles * 70), PRODUCTS)] == [70, 70, 70]


def test_a_blocking_key_finds_pairs_by_brand_and_the_longest_word():
    table = listings(
        ("xl thermometer", "Termo"), ("thermostat kit", "Termo"), ("thermometer", "Other"), ("lid", "Termo")
    )
    block = ["brand", {"field": "title", "word": "longest", "letters": 4}]
    pairs = pairs_of(run(table, {"candidates": {"similar": [], "blocks": [block]}}, keep_distinct=True)[1])
    assert [({pair.left_id, pair.right_id}, pair.rung) for pair in pairs.itertuples()] == [({"0", "1"}, "block")]


def test_one_per_source_may_name_some_sources_only():
    table = table_of(
        [("Desk Lamp", "clean"), ("Desk Lamp", "clean"), ("Oak Stool", "dirty"), ("Oak Stool", "dirty")],
        ["title", "source"],
    )
    assert groups(table, {"source": "source"}) == [[0, 1], [2, 3]]
    assert groups(table, {"source": "source", "one_per_source": ["clean"]}) == [[2, 3]]
    assert groups(table, {"source": "source", "one_per_source": True}) == []


@pytest.mark.parametrize("seed", [1, 2])
def test_no_cluster_holds_a_unique_source_twice(seed):
    table = generated.generate(1500, seed).drop(columns="entity")
    table["source"] = np.random.default_rng(seed).choice(["a", "b", "c"], len(table))
    table["cluster"], _ = run(table, {"source": "source", "one_per_source": True})
    assert table.cluster.nunique() < 1200
    assert not table.duplicated(["cluster", "source"]).any()


@pytest.mark.parametrize("config", [PRODUCTS.model_dump(exclude_defaults=True) | {"merge": {}}, {}])
def test_clusters_and_scores_do_not_depend_on_row_order(config):
    table = generated.generate(3000, seed=3).drop(columns="entity")
    shuffled = table.sample(frac=1, random_state=0)
    (first, matched), (second, again) = run(table, config), run(shuffled, config)
    assert first[shuffled.index].tolist() == second.tolist()
    one, other = (pairs_of(each).sort_values(["left", "right"], ignore_index=True) for each in (matched, again))
    assert len(one) > 1000
    assert one.equals(other)


def test_signals_are_symmetric():
    table = load_table(generated.generate(400, seed=4).drop(columns="entity"))
    matched = match_table(table)
    records = matched.records.sort_by("value_title")
    comparer = Comparer(records, table.config, matched.matcher.frequencies)
    left, right = np.tile(np.arange(390), 3), np.concatenate([np.arange(390) + step for step in (1, 2, 9)])
    forth, back = comparer.compare(left, right), comparer.compare(right, left)
    assert forth["similarity"].max() == 1
    for name in forth:
        np.testing.assert_array_equal(forth[name], back[name], name)


def test_raising_the_threshold_trades_recall_for_precision():
    table = generated.generate(3000, seed=5).drop(columns="sku")
    usual, careful = (
        pairwise(run(table.drop(columns="entity"), config)[0], table.entity) for config in ({}, {"threshold": 0.95})
    )
    assert careful["precision"] > usual["precision"]
    assert careful["recall"] < usual["recall"]


def test_a_large_tables_search_scores_far_fewer_pairs_and_finds_nearly_as_much(monkeypatch):
    table = generated.generate(3000, seed=6).drop(columns="sku")
    records = table.drop(columns="entity")
    thorough, everything = run(records, keep_distinct=True)
    monkeypatch.setattr("dedupe_spark.candidates.search._FREE_BITS", 0)  # as if the table were large
    quick, some = run(records, keep_distinct=True)
    assert len(pairs_of(some)) < 0.6 * len(pairs_of(everything))
    assert pairwise(quick, table.entity)["f1"] > pairwise(thorough, table.entity)["f1"] - 0.02
