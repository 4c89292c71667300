"""`keep_runs` belongs to the folder, until a config says otherwise."""

import json

import pytest

import dedupe_spark
from dedupe_spark.cli import main
from tests.publishing.listings import DRILL, KETTLE, listings, run

SHOP = listings(a=KETTLE, b=KETTLE, c=DRILL)


@pytest.mark.integration
def test_only_a_config_changes_how_many_runs_are_kept(spark, tmp_path, capsys):
    output = tmp_path / "out"

    def kept():
        return "".join(sorted(path.name for path in (output / "runs").iterdir()))

    assert run(tmp_path, SHOP, "--run-id", "a", publish={"keep_runs": 1}) == 0
    assert main(["run", str(tmp_path / "listings.csv"), "--output", str(output), "--run-id", "b"]) == 0
    assert kept() == "b"

    assert run(tmp_path, SHOP, "--run-id", "c", publish={"keep_runs": 1}) == 0
    (longer := tmp_path / "longer.yaml").write_text(json.dumps({"publish": {"keep_runs": 3}}))
    assert main(["update", "--output", str(output), "--config", str(longer), "--run-id", "d"]) == 0
    assert main(["run", "--output", str(output), "--run-id", "e"]) == 0
    assert kept() == "cde"
    dedupe_spark.open_run(output).save(output, run_id="f")
    assert kept() == "def"

    capsys.readouterr()
    assert run(tmp_path, SHOP, "--run-id", "g") == 0
    assert "the folder kept 3 runs, but this config has no keep_runs" in capsys.readouterr().err
    assert kept() == "defg"
