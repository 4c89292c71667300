"""Splink on the listings of `benchmarks/listings.py`: the peer that `make bench` times the job against.

    python -m benchmarks.splink_peer SET_FOLDER OUTPUT spark|duckdb

It is given the generator's own word lists, which the job is not, and writes nothing but cluster membership.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from splink import Linker, SettingsCreator, block_on
from splink.comparison_library import ExactMatch, LevenshteinAtThresholds

from dedupe_spark.datasets import listings
from dedupe_spark.spark.session import start_session
from dedupe_spark.spark.shards import shuffled_bytes

_SIZE, _CODE = "([0-9]+) ?(?:ml|w|cm|gb)(?: |$)", " [a-z]{2}[- ]?([0-9]+0)(?: |$)(?:[^mcgw]|[mcgw][a-z]{2}|$)"
_NEVER = 1e-9  # duplicates never differ in these, so training sees no such pair and would fall back on 5%
_EQUAL_OR_NOT = ("sku", "brand", "good", "amount", "code", "variant")


def features_query(table: str, replace_all: str) -> str:
    """Each part of a title in a column of its own. `replace_all` is the engine's flag for that, if it needs one."""

    def first(pattern: str) -> str:
        return f"nullif(regexp_extract(text, '{pattern}', 1), '')"

    def any_of(*phrases: str) -> str:
        return "|".join(phrase.lower().replace("-", ".?") for phrase in phrases if phrase)

    known = any_of(*listings.PATTER, *listings.ADD_ONS, *listings.FEATURES, *listings.GOODS, *listings.COLOURS)
    unknown = f"regexp_replace(replace(text, ' ', '  '), ' (?:{known.replace(' ', ' +')}) ', ' '{replace_all})"
    colour, add_on = (first(f" ({any_of(*words)}) ") for words in (listings.COLOURS, listings.ADD_ONS))
    return f"""
        SELECT id, sku, {first("^([a-z]+)")} AS brand, {first(f" ({any_of(*listings.GOODS)}) ")} AS good,
            {first(_SIZE)} AS amount, {first(_CODE)} AS code, concat_ws(' ', {colour}, {add_on}) AS variant,
            nullif(regexp_extract({unknown}, ' ([a-z]{{4,}}) ', 1), '') AS line
        FROM (SELECT id, sku, concat(lower(title), ' ') AS text FROM {table}) AS titles"""


def clusters_of(features: Any) -> Any:
    settings = SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="id",
        retain_matching_columns=False,
        comparisons=[
            *(ExactMatch(name).configure(m_probabilities=[1 - _NEVER, _NEVER]) for name in _EQUAL_OR_NOT),
            LevenshteinAtThresholds("line", 2),
        ],
        blocking_rules_to_generate_predictions=[block_on("sku"), block_on("brand", "line"), block_on("brand", "code")],
    )
    linker = Linker(features, settings)
    linker.training.estimate_probability_two_random_records_match([block_on("sku")], recall=0.09)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    linker.training.estimate_parameters_using_expectation_maximisation(block_on("sku"))
    pairs = linker.inference.predict(threshold_match_probability=0.9)
    return linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold_match_probability=0.9)


def on_duckdb(records: Path, run: Path, scratch: str) -> None:
    import duckdb
    from splink import DuckDBAPI

    database = duckdb.connect(config={"temp_directory": scratch})
    database.read_parquet(f"{records}/*.parquet").create_view("listings")
    database.sql("CREATE TABLE features AS " + features_query("listings", ", 'g'"))
    clusters = clusters_of(DuckDBAPI(connection=database).register("features")).as_duckdbpyrelation()
    clusters.select("id AS record_id, cluster_id").write_parquet(str(run / "members"))


def on_spark(records: Path, run: Path, scratch: str) -> None:
    from splink import SparkAPI

    partitions = str(4 * len(os.sched_getaffinity(0)))
    settings = {"spark.sql.shuffle.partitions": partitions, "spark.default.parallelism": partitions}
    spark = start_session(driver_memory="8g", settings=settings | {"spark.driver.extraJavaOptions": ""})
    spark.sparkContext.setCheckpointDir(f"{scratch}/checkpoints")
    spark.read.parquet(str(records)).createOrReplaceTempView("listings")
    spark.sql(features_query("listings", "")).write.parquet(f"{scratch}/features")
    features = SparkAPI(spark_session=spark, break_lineage_method="parquet").register(
        spark.read.parquet(f"{scratch}/features")
    )
    members = clusters_of(features).as_spark_dataframe().selectExpr("id AS record_id", "cluster_id")
    members.write.parquet(str(run / "members"))
    (run / "report.json").write_text(json.dumps({"shuffle_bytes": shuffled_bytes(spark)}))


def main(folder: str, output: str, engine: str) -> None:
    (run := Path(output, "runs", engine).absolute()).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        {"spark": on_spark, "duckdb": on_duckdb}[engine](Path(folder, "records.parquet").absolute(), run, scratch)
    Path(output, "LATEST").write_text(engine)


if __name__ == "__main__":
    main(*sys.argv[1:])
