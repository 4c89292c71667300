import pytest
from hypothesis import settings

from dedupe_spark.spark.session import start_session

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark():
    session = start_session(master="local[2]", driver_memory="2g", graphframes=True)
    yield session
    session.stop()
