"""The five-row table goes into each kind of store, through a run and out again, and must equal the Parquet run."""

import json
import os
import subprocess
import sys

import pytest

from dedupe_spark.storage.files import Storage
from tests.erasure.planted import delete_one_and_erase_both
from tests.integration.servers import PASSWORD, S3_SECRET
from tests.reading.saved_tables import AS_TEXT, HEADER, ROWS, TYPED
from tests.reading.whole_runs import outcome, outcome_in, run

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def expected(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    (folder / "table.parquet").write_bytes(TYPED["table.parquet"])
    members, merged = outcome_in(spark, run(spark, folder / "out", folder / "table.parquet"))
    assert (len(members), len(merged)) == (5, 3)
    return members, merged


def config_file(folder, **config):
    (folder / "config.yaml").write_text(json.dumps(config))
    return folder / "config.yaml"


def test_postgresql(database, load, cluster_settings, expected, spark, tmp_path):
    """In a process of its own, which must find its jars by itself and keep the passwords to itself."""
    values = ", ".join(f"({', '.join('NULL' if cell is None else f'$${cell}$$' for cell in row)})" for row in ROWS)
    database.query(f'CREATE TABLE "Stock list" ({", ".join(HEADER)}) AS VALUES {values}')
    table = {"jdbc": database.config, "table": "public.Stock list"}
    config = config_file(tmp_path, input=table, outputs=[{"jdbc": database.config, "prefix": "stock_"}])
    (tmp_path / "spark-defaults.conf").write_text(
        "".join(f"{key} {value}\n" for key, value in cluster_settings.items())
    )
    done = subprocess.run(
        [sys.executable, "-m", "dedupe_spark", "run", "--config", config, "--output", "s3a://shop/pg", "--run-id", "r"],
        env=os.environ | {"SPARK_CONF_DIR": str(tmp_path), "DEDUPE_SPARK_DEBUG": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    members, merged = (load(jdbc=database.config, table=f"stock_{name}").rows for name in ("members", "merged"))
    assert outcome(members, merged) == expected
    assert database.query("SELECT count(*) FROM stock_merged JOIN stock_runs USING (run_id)") == ["3"]
    saved = [Storage(spark).read_text(f"s3a://shop/pg/runs/r/{name}") for name in ("config.yaml", "report.json")]
    assert [secret for secret in (PASSWORD, S3_SECRET) if secret in "".join([done.stdout, done.stderr, *saved])] == []


def test_delta(spark, load, expected, tmp_path):
    spark.createDataFrame([["stale", "Deleted row", None]], "id string, title string, price string").write.save(
        str(tmp_path / "in"), "delta"
    )
    spark.createDataFrame(ROWS, HEADER).write.save(str(tmp_path / "in"), "delta", "overwrite")
    config = config_file(tmp_path, outputs=[{"delta": "s3a://shop/delta"}])
    run(spark, tmp_path / "out", tmp_path / "in", "--config", config)
    assert outcome(*(load(f"s3a://shop/delta/{name}").rows for name in ("members", "merged"))) == expected


def test_catalog(spark, expected, tmp_path):
    spark.createDataFrame(ROWS, HEADER).write.saveAsTable("stock")
    config = config_file(tmp_path, input={"table": "default.stock"}, outputs=[{"catalog": "clean"}])
    run(spark, tmp_path / "out", "--config", config)
    assert outcome(spark.table("clean.members"), spark.table("clean.merged")) == expected


def test_object_store(spark, expected):
    storage = Storage(spark)
    storage.write_chunks("s3a://shop/in/stock.csv", iter([AS_TEXT["windows.csv"]]))
    folder = run(spark, "s3a://shop/out", "s3a://shop/in", "--export", "csv")
    assert outcome_in(spark, folder) == expected
    assert "Piano stool | walnut €" in storage.read_text(f"{folder}/merged.csv")


def test_erasure_on_an_object_store(spark, tmp_path):
    delete_one_and_erase_both(Storage(spark), "s3a://shop/erased", tmp_path)
