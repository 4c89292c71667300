import os
import subprocess
import sys

import pytest

PROBE = "from dedupe_spark.spark.environment import _probe; print(_probe()(0))"


@pytest.mark.parametrize(("implementation", "expected"), [("cpp", "[]"), ("python", "rapidfuzz runs as pure Python")])
def test_the_slow_fallback_of_rapidfuzz_is_noticed(implementation, expected):
    environment = os.environ | {"RAPIDFUZZ_IMPLEMENTATION": implementation}
    assert expected in subprocess.check_output([sys.executable, "-c", PROBE], env=environment, text=True)
