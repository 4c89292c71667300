"""The stages on Spark give what their cores give on the whole table, in any row order and partitioning."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from dedupe_spark.arrow_types import storable
from dedupe_spark.candidates import lsh, lsh_stage, search
from dedupe_spark.config.loader import load_config
from dedupe_spark.datasets import listings
from dedupe_spark.inference import resolve
from dedupe_spark.pipeline import in_memory
from dedupe_spark.scoring import sampling
from dedupe_spark.spark.driver import frame_of
from dedupe_spark.spark.work_area import WorkArea
from tests.pipeline.tables import PRODUCTS, ROOT, case, changed, estimate, on_spark, pairs_of, run


def with_vectors():
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(size=(100, 32)), (2, 1)) + rng.normal(size=(200, 32)) / 10
    written = [str(each.round(3).tolist()) for each in vectors]
    return pd.DataFrame({"id": list(map(str, range(200))), "v": written, "city": ["Rome", "Oslo"] * 100})


def with_sources():
    table = listings.generate(1000, seed=2).drop(columns="entity")
    return table.assign(source=np.random.default_rng(2).choice(["a", "b", "c"], len(table)))


TABLES = {
    "no config": lambda: (listings.generate(3000, seed=3).drop(columns="entity"), {"partitions": 5}),
    "sliced bands": lambda: (
        listings.scraped(3000).drop(columns="entity"),
        changed(PRODUCTS, merge={}, partitions=4, candidates={"similar": ["brand", "title"], "bands": 2, "rows": 3}),
    ),
    "fingerprints": lambda: (
        case("catalogue").records,
        changed(load_config(ROOT / "conf/catalogue.yaml"), partitions=3),
    ),
    "confirmed keys": lambda: (
        case("postings").records,
        changed(load_config(ROOT / "conf/postings.yaml"), partitions=2),
    ),
    "vectors": lambda: (
        with_vectors(),
        {
            "fields": {"v": "vector"},
            "within": ["city"],
            "candidates": {"all_pairs_up_to": 0},
            "rules": [{"duplicate": {"v": 0.9}}],
            "partitions": 3,
        },
    ),
    "one per source": lambda: (with_sources(), {"source": "source", "one_per_source": True, "partitions": 2}),
}


@pytest.mark.parametrize("name", TABLES)
def test_spark_gives_the_clusters_scores_and_estimate_of_the_cores(spark, monkeypatch, name):
    monkeypatch.setattr(search, "_FREE_BITS", 8)  # so that the larger tables are searched and sampled as millions are
    monkeypatch.setattr(resolve, "_SAMPLE_ROWS", 1000)
    monkeypatch.setattr(sampling, "SAMPLED_PAIRS", 1000)
    table, config = TABLES[name]()
    result = on_spark(table.sample(frac=1, random_state=0), config)
    hashes = result._run.state.records.frame.toPandas().set_index("id").record_hash
    monkeypatch.setattr(in_memory, "hashes_of_ids", lambda ids: hashes[ids].to_numpy())
    clusters, matched = run(table, config)

    members = result.members.toPandas().set_index("record_id").cluster_id
    assert members[table.id].tolist() == [f"c{each:016x}" for each in clusters]
    columns = ["left_id", "right_id", "rung", "score", "verdict", "reason"]
    found, expected = (
        sorted(each[columns].to_numpy().tolist()) for each in (result.pairs.toPandas(), pairs_of(matched))
    )
    assert found == expected != []
    assert result.report["stages"]["score"]["by_rung"] == matched.pair_counts.by_rung
    assert (result.report["fit"], result.report["estimate"]) == (asdict(matched.matcher.fit), estimate(matched))


@pytest.mark.parametrize("rows", [2, 3])
def test_a_table_that_no_task_can_hold_gets_the_same_pairs_in_rounds(spark, monkeypatch, rows):
    monkeypatch.setattr(search, "_FREE_BITS", 5)  # so that records are filed in more or fewer bands
    table = in_memory.load_table(listings.generate(1500, seed=4).drop(columns="entity"), {"candidates": {"rows": rows}})
    features, config = in_memory.features_of(table)[0], table.config
    plan = search.plan_search(config, len(features))
    sketches = frame_of(spark, storable(features.select(lsh.sketch_schema(plan).names)))

    def pairs():
        found = lsh_stage.minhash_pairs(WorkArea(spark, partitions=2), sketches, len(features), config, plan)
        return set(found.collect())

    whole = pairs()
    monkeypatch.setattr(lsh_stage, "_MOST_SKETCHES_IN_A_TASK", 1000)
    monkeypatch.setattr(lsh_stage, "_SKETCHES_IN_A_SLICE", 7500 * rows**2 // 2)
    monkeypatch.setattr(lsh_stage, "_FEWEST_IN_A_ROUND", 100_000 if rows == 3 else 30_000)
    assert pairs() == whole != set()


def test_a_round_moves_each_sketch_at_most_twice_and_every_band_is_in_one():
    filed = np.array([10] * 5 + [6, 4, 2, 1, 0, 0]) * 10**8
    assert list(lsh_stage.rounds_of(filed)) == [range(2), range(2, 4), range(4, 7), range(7, 11)]
    assert list(lsh_stage.rounds_of(filed // 10**4)) == [range(11)]
