import pytest

from dedupe_spark.config.input import InputConfig
from dedupe_spark.reading import open_input
from dedupe_spark.storage.files import Storage


@pytest.fixture
def load(spark, tmp_path_factory):
    def materialise(frame, name):
        path = str(tmp_path_factory.mktemp(name) / "stored")
        frame.write.parquet(path)
        return Storage(spark).read_parquet(path, frame.schema)

    def load(*paths, **settings):
        return open_input([str(path) for path in paths], InputConfig(**settings)).read(spark, materialise)

    return load
