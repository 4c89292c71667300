import os

import pytest

from dedupe_spark.cli import main
from dedupe_spark.datasets import listings
from dedupe_spark.spark.session import GRAPHFRAMES_PACKAGE
from tests.cli.runs import PRODUCTS, Published, contents
from tests.spark.standalone import Standalone

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Standalone(tmp_path_factory.mktemp("cluster")).running() as running:
        yield running


@pytest.fixture
def job(tmp_path):
    listings.scraped(6000).drop(columns="entity").to_parquet(tmp_path / "listings.parquet")
    (tmp_path / "config.yaml").write_text(PRODUCTS.read_text() + "partitions: 4\n")
    return [str(tmp_path / "listings.parquet"), "--config", str(tmp_path / "config.yaml"), "--output"]


def test_executors_without_our_packages_are_an_error_at_the_start(cluster, job, tmp_path):
    submitted = cluster.submit(["--conf", f"spark.pyspark.python={cluster.bare_python}"], [*job, tmp_path / "out"])
    printed = submitted.communicate(timeout=600)[0]
    assert submitted.returncode == 2, printed[-3000:]
    assert f"On an executor, the Python at {cluster.bare_python} lacks numpy" in printed
    assert "--archives" in printed
    assert "Traceback" not in printed


def test_a_packed_environment_gives_the_local_tables_though_an_executor_is_killed(cluster, spark, job, tmp_path):
    options = ["--archives", f"{os.environ['PACKED_ENVIRONMENT']}#environment", "--packages", GRAPHFRAMES_PACKAGE]
    submitted = cluster.submit(options, [*job, tmp_path / "cluster", "--components", "graphframes"])
    printed, killed = "", None
    for line in submitted.stdout:
        printed += line
        if line.startswith("components"):  # by now it holds shuffle files and kept shards of every stage
            (killed := cluster.executors()[0]).kill()
    assert submitted.wait() == 0, printed[-3000:]
    assert killed
    assert "Lost executor" in printed
    assert main(["run", *job, str(tmp_path / "local")]) == 0
    assert contents(Published(tmp_path / "cluster").folder) == contents(Published(tmp_path / "local").folder)
