import pytest

from tests.pages.awkward import run_awkward


@pytest.fixture(scope="session")
def awkward_output(spark, tmp_path_factory):
    """Tests copy it before they change it."""
    output = tmp_path_factory.mktemp("pages") / "out"
    run_awkward(output, "first")
    return output
