import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.publishing.listings import CONFIG, DRILL, KETTLE, LAMP, Published, listings

pytestmark = pytest.mark.integration
ROOT = Path(__file__).parents[2]
AIRFLOW = Path(os.environ.get("AIRFLOW_VENV", ROOT / ".venv-airflow"), "bin/airflow")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("airflow")
    (folder / "dags").mkdir()
    shutil.copy(ROOT / "jobs/dedupe_dag.py", folder / "dags")
    assert airflow(folder, "db", "migrate") == 0
    return folder


def airflow(home, *arguments, master="local[2]", **variables):
    environment = {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": master}),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
    } | {f"AIRFLOW_VAR_DEDUPE_SPARK_{name.upper()}": str(value) for name, value in variables.items()}
    return subprocess.run([AIRFLOW, *arguments], env=os.environ | environment, cwd=home, timeout=900).returncode


def run_dag(home, folder, day, config, **variables):
    """Whether the DAG run succeeded, and each task's state and number of tries."""
    listings(a=KETTLE, b=KETTLE, c=DRILL, d=LAMP).to_csv(folder / "listings.csv", index=False)
    (folder / "config.yaml").write_text(json.dumps(CONFIG | {"input": {"paths": f"{folder}/listings.csv"}} | config))
    variables |= {"config": folder / "config.yaml", "output": folder / "out", "job": ROOT / "jobs/dedupe.py"}
    status = airflow(home, "dags", "test", "dedupe_spark", day, **variables)
    with closing(sqlite3.connect(home / "airflow.db")) as database:
        rows = database.execute(
            "SELECT task_id, task.state, try_number FROM task_instance AS task JOIN dag_run USING (run_id) "
            "WHERE date(logical_date) = ?",
            (day,),
        )
        return status == 0, {task: (state, tries) for task, state, tries in rows}


def test_the_dag_publishes_and_posts_once(home, tmp_path, webhook):
    (tmp_path / "decisions.csv").write_text("left_id,right_id,verdict\nc,d,duplicate\n")
    outcome = run_dag(home, tmp_path, "2026-03-01", {}, decisions=tmp_path / "decisions.csv")
    assert outcome == (True, dict.fromkeys(("check", "run", "notify"), ("success", 1)) | {"update": ("skipped", 1)})
    published = Published(tmp_path / "out")
    assert published.clusters == {"ab", "cd"}
    [message] = webhook.posts
    assert f"published run {published.run_id}" in message["text"]
    assert "4 rows in, 2 out" in message["text"]


def test_the_dag_updates_daily_and_runs_the_stored_records_weekly(home, tmp_path, webhook):
    assert run_dag(home, tmp_path, "2026-03-13", {})[0]
    listings(e=DRILL).to_csv(tmp_path / "2026-03-14.csv", index=False)
    listings(f=LAMP).to_csv(tmp_path / "2026-03-15.csv", index=False)
    for day, state_of_run, clusters in (
        ("2026-03-14", "skipped", {"ab", "ce", "d"}),
        ("2026-03-15", "success", {"ab", "ce", "df"}),
    ):
        succeeded, tasks = run_dag(home, tmp_path, day, {"input": {}}, changes=f"{tmp_path}/{{ds}}.csv")
        assert (succeeded, tasks["update"][0], tasks["run"][0]) == (True, "success", state_of_run)
        published = Published(tmp_path / "out")
        assert published.clusters == clusters
        assert f"published run {published.run_id}" in webhook.posts[-1]["text"]
    assert json.loads((published.path / "report.json").read_text())["drift"]["updates"] == 0


def test_a_refused_run_is_posted_and_not_retried(home, tmp_path, webhook):
    succeeded, tasks = run_dag(home, tmp_path, "2026-03-02", {"publish": {"max_cluster_size": 1}})
    assert (succeeded, tasks["run"]) == (False, ("failed", 1))
    assert not (tmp_path / "out/LATEST").exists()
    [message] = webhook.posts
    assert "max_cluster_size" in message["text"]


def test_a_bad_config_is_posted_and_not_retried(home, tmp_path, webhook):
    succeeded, tasks = run_dag(home, tmp_path, "2026-03-03", {"id": "absent"})
    assert (succeeded, tasks["check"], tasks["run"][0]) == (False, ("failed", 1), "upstream_failed")
    [message] = webhook.posts
    assert "was not published" in message["text"]


def test_the_job_gets_the_packages_and_properties_of_its_config_and_the_archive(home, tmp_path):
    """Its workers can start only from the archive, which the properties file names."""
    (tmp_path / "packed").mkdir()
    (script := tmp_path / "packed/python").write_text(
        f'#!/bin/sh\ntouch {tmp_path}/started\nexec {sys.executable} "$@"\n'
    )
    script.chmod(0o755)
    archive = shutil.make_archive(str(tmp_path / "environment"), "gztar", script.parent)
    (properties := tmp_path / "spark.conf").write_text(
        (ROOT / "conf/spark-local.conf").read_text() + "spark.pyspark.python ./environment/python\n"
    )
    succeeded, _ = run_dag(
        home,
        tmp_path,
        "2026-03-04",
        {"outputs": [{"delta": str(tmp_path / "delta"), "tables": ["merged"]}]},
        master="local-cluster[1,2,2048]",
        archives=f"{archive}#environment",
        properties=properties,
        conf=json.dumps({"spark.pyspark.driver.python": sys.executable}),
    )
    assert succeeded
    assert (tmp_path / "started").exists()
    assert list((tmp_path / "delta/merged/_delta_log").glob("*.json"))
