"""The peer to time against: Splink 5 on the output of make_listings.py or make_people.py.

    python -m benchmarks.splink_baseline FOLDER OUTPUT spark|duckdb [listings|people]

Splink gets every advantage: its models are written for the generators' own columns, units and codes,
and it writes only cluster membership, laid out as a published run's.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import splink.comparison_level_library as levels
import splink.comparison_library as compare
from splink import Linker, SettingsCreator, block_on

SIZE = r"\b(\d+(?:\.\d+)?) ?(ml|kg|cm|mm|gb|l|g|w)\b"
CODE = r"\b([a-z]{2,3})[- ]?(\d{3,4})\b"


def preparation(duck: bool) -> dict[str, str]:
    """SQL that takes `raw` to `prepared`: size, code, other words, and each row's two rarest words."""
    quote = "'" if duck else "r'"
    everywhere = ", 'g'" if duck else ""

    def without(text: str, pattern: str) -> str:
        return f"regexp_replace({text}, {quote}{pattern}', ' '{everywhere})"

    def joined_groups(text: str, pattern: str) -> str:
        first, second = (f"regexp_extract({text}, {quote}{pattern}', {group})" for group in (1, 2))
        return f"nullif({first} || {second}, '')"

    rarest = "list(w order by n, w)[1:2]" if duck else "slice(array_sort(collect_list(struct(n, w))).w, 1, 2)"
    parsed = f"""
        with a as (select id, brand, nullif(sku, 'N/A') sku, try_cast(price as double) price,
                  case when lower(title) not in ('product not found', 'n/a', '', '-') then lower(title) end t from raw),
             b as (select *, {without("t", SIZE)} t2 from a)
        select id, sku, price, coalesce(lower(brand), regexp_extract(t, '^([a-z]+)', 1)) brand,
               {joined_groups("t", SIZE)} pack, {joined_groups("t2", CODE)} code,
               array_distinct(regexp_extract_all({without(without("t2", CODE), "^[a-z]+")}, '([a-z]+)', 1)) words
        from b"""
    prepared = f"""
        with x as (select id, {"unnest" if duck else "explode"}(words) w from parsed),
             c as (select w, count(*) n from x group by w),
             r as (select id, {rarest} rare from x join c using (w) group by id)
        select * from parsed left join r using (id)"""
    return {"parsed": parsed, "prepared": prepared}


def duckdb_table(records: Path, scratch: str, steps: dict[str, str]) -> Any:
    import duckdb
    from splink import DuckDBAPI

    connection = duckdb.connect(config={"threads": 2, "temp_directory": scratch})
    connection.sql(f"create view raw as from '{records}/*.parquet'")
    for name, sql in steps.items():
        connection.sql(f"create table {name} as {sql}")
    return DuckDBAPI(connection=connection).register("prepared" if steps else "raw")


def spark_table(records: Path, scratch: str, steps: dict[str, str]) -> Any:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession
    from splink import SparkAPI
    from splink.backends.spark import similarity_jar_location

    settings: dict[str, Any] = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "8",
        "spark.default.parallelism": "8",
        "spark.jars": similarity_jar_location(),
    }
    spark = SparkSession.builder.config(map=settings).getOrCreate()
    spark.sparkContext.setCheckpointDir(f"{scratch}/checkpoints")
    spark.read.parquet(str(records)).createOrReplaceTempView("raw")
    for name, sql in steps.items():
        spark.sql(sql).write.parquet(f"{scratch}/{name}")
        spark.read.parquet(f"{scratch}/{name}").createOrReplaceTempView(name)
    return SparkAPI(spark_session=spark, break_lineage_method="parquet").register(
        spark.table("prepared" if steps else "raw")
    )


def model(duck: bool) -> SettingsCreator:
    size, shared = ("len", "list_intersect") if duck else ("size", "array_intersect")
    dice = f"2.0 * {size}({shared}(words_l, words_r)) / greatest(1, {size}(words_l) + {size}(words_r))"
    graded: dict[str, list[Any]] = {
        "words": [levels.CustomLevel(f"{dice} >= {least}") for least in (0.99, 0.8, 0.6, 0.4)],
        "price": [levels.PercentageDifferenceLevel("price", most) for most in (0.1, 0.2)],
    }
    return SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="id",
        retain_matching_columns=False,
        blocking_rules_to_generate_predictions=[
            block_on("sku"),
            block_on("code"),
            block_on("brand", "pack", "rare", arrays_to_explode=["rare"]),
        ],
        comparisons=[
            *map(compare.ExactMatch, ("sku", "code", "pack")),
            compare.ExactMatch("brand").configure(term_frequency_adjustments=True),
            *(
                compare.CustomComparison([levels.NullLevel(name), *grades, levels.ElseLevel()], name)
                for name, grades in graded.items()
            ),
        ],
    )


def people_model() -> SettingsCreator:
    """With the comparisons of Splink's own examples for people."""
    # As three comparisons, a shared home would count three times, and whole households would merge.
    home: list[Any] = [
        levels.And(*map(levels.NullLevel, ("address", "postcode", "city"))),
        levels.LevenshteinLevel("address", 4),
        *map(levels.ExactMatchLevel, ("postcode", "city")),
        levels.ElseLevel(),
    ]
    blocks = (
        ("last_name", "born"),
        ("first_name", "born"),
        ("postcode", "born"),
        ("postcode", "first_name", "last_name"),
        ("address", "last_name"),
    )
    return SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="id",
        retain_matching_columns=False,
        blocking_rules_to_generate_predictions=[block_on(*columns) for columns in blocks],
        comparisons=[
            compare.ForenameSurnameComparison("first_name", "last_name"),
            compare.DateOfBirthComparison("born", input_is_string=True),
            compare.CustomComparison(home, "home"),
        ],
    )


def deduplicate(records: Path, members: Path, duck: bool, are_people: bool, scratch: str) -> None:
    table = (duckdb_table if duck else spark_table)(records, scratch, {} if are_people else preparation(duck))
    linker = Linker(table, people_model() if are_people else model(duck))
    sure: list[Any] = [block_on("sku"), block_on("code", "brand")]
    for_training = [block_on("sku"), block_on("code")]
    if are_people:
        sure = [block_on("first_name", "last_name", "born")]
        for_training = [block_on("first_name", "last_name", "postcode"), block_on("born", "address")]
    train = linker.training
    train.estimate_probability_two_random_records_match(sure, recall=0.6 if are_people else 0.7)
    train.estimate_u_using_random_sampling(max_pairs=1e6, seed=2)
    for rule in for_training:
        train.estimate_parameters_using_expectation_maximisation(rule, estimate_without_term_frequencies=True)
    pairs = linker.inference.predict(threshold_match_probability=0.5)
    clusters = linker.clustering.cluster_pairwise_predictions_at_threshold(pairs, threshold_match_probability=0.95)
    if duck:
        members.mkdir(parents=True)
        clusters.as_duckdbpyrelation().select("id as record_id, cluster_id").write_parquet(f"{members}/0.parquet")
    else:
        clusters.as_spark_dataframe().selectExpr("id as record_id", "cluster_id").write.parquet(str(members))


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5) or sys.argv[3] not in ("spark", "duckdb"):
        sys.exit(__doc__)
    folder, output = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        duck, are_people = sys.argv[3] == "duckdb", "people" in sys.argv[4:]
        deduplicate(folder / "records.parquet", output / "runs/splink/members", duck, are_people, scratch)
    (output / "LATEST").write_text("splink\n")
