import pytest

from dedupe_spark.config.outputs import OutputConfig
from dedupe_spark.publishing.sinks import packages_for_outputs, spark_settings_for_outputs
from dedupe_spark.spark.session import start_session
from tests.integration.servers import PASSWORD, PostgreSQL, object_store
from tests.reading.conftest import load  # noqa: F401 - a fixture


@pytest.fixture(scope="session")
def database():
    with PostgreSQL().running() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv(server.config["password_env"], PASSWORD)
        yield server


@pytest.fixture(scope="session")
def cluster_settings(tmp_path_factory):
    """What a cluster's spark-defaults.conf would say: where the object store and the catalog are."""
    folder = tmp_path_factory.mktemp("catalog")
    with object_store("shop") as settings:
        yield settings | {
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:{folder}/metastore;create=true",
            "spark.driver.defaultJavaOptions": f"-Dderby.stream.error.file={folder}/derby.log",
            "spark.sql.shuffle.partitions": "2",
        }


@pytest.fixture(scope="session")
def spark(cluster_settings, database):
    outputs = [OutputConfig(catalog="shop"), OutputConfig(delta="s3a://shop/"), OutputConfig(jdbc=database.config)]
    settings = spark_settings_for_outputs(outputs) | cluster_settings
    session = start_session("local[2]", "2g", packages=packages_for_outputs(outputs), settings=settings)
    yield session
    session.stop()
