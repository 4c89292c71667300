import numpy as np
import pytest

from dedupe_spark.clustering import large_components
from dedupe_spark.datasets import listings, skew
from dedupe_spark.errors import ConfigError
from tests.pipeline.tables import PRODUCTS, on_spark, run


@pytest.fixture(scope="module")
def plain():
    return listings.scraped(10_000)


def narrow(**settings):
    return PRODUCTS.model_copy(
        update={"candidates": PRODUCTS.candidates.model_copy(update={"bands": 12, "keep": 5} | settings)}
    )


def matched(rows, config=None):
    return run(rows.drop(columns="entity"), config or narrow())


def test_a_sku_on_many_products_joins_none_of_them_and_is_named(spark, plain):
    rows = skew.one_sku(plain)
    result = on_spark(rows.drop(columns="entity"), narrow())
    clusters = result.members.toPandas().set_index("record_id").cluster_id[rows.id].to_numpy()
    assert len(set(clusters[rows.sku == "SK-100200"])) > 980
    assert {"source": "sku", "value": "sk100200", "records": 1000} in result.report["hot_values"]


def test_a_large_clique_is_not_cut_and_is_reported(spark, plain, monkeypatch):
    monkeypatch.setattr(large_components, "LARGE", 100)
    rows = skew.one_clique(plain)[:500]
    clusters, found = matched(rows)
    assert len(set(clusters)) == 1
    assert found.counts.links_cut == 0
    report = on_spark(rows.drop(columns="entity"), narrow()).report
    assert report["largest_cluster"] == 500
    assert any(f"the largest with {report['largest_cluster']}" in sentence for sentence in report["capped"])


def test_a_long_chain_is_cut(plain, monkeypatch):
    monkeypatch.setattr(large_components, "LARGE", 100)
    clusters, _ = matched(skew.one_chain(plain)[:500])
    assert 1 < np.unique(clusters, return_counts=True)[1].max() <= 12


def test_a_run_over_its_budget_names_the_source_to_blame(spark, plain):
    with pytest.raises(ConfigError, match=r"max_pairs is 100\. Most would come from:\n  minhash on brand \+ title"):
        on_spark(plain[:500].drop(columns="entity"), narrow(max_pairs=100))
