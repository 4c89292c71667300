"""These start from `stored_v1`, an output folder of the first state version. Later releases must continue it."""

import errno
import json
import shutil
from pathlib import Path

import pytest

from dedupe_spark import deduplicate
from dedupe_spark.cli import main
from dedupe_spark.config.publishing import PublishConfig
from dedupe_spark.publishing.gates import Totals, failed_gates
from dedupe_spark.publishing.health import worries_of
from dedupe_spark.publishing.locking import locked
from dedupe_spark.storage.files import Storage
from tests.publishing.listings import CONFIG, DRILL, HOSE, KETTLE, SOFA, TENT, Published, clusters_in, listings, run

STORED = Path(__file__).with_name("stored_v1")
# What the stored run read. It had earlier been told that f and d are duplicates, and had seen g as a tent.
SHOP = {"b": KETTLE, "c": DRILL, "d": DRILL, "e": DRILL, "f": "Lumen reading lamp", "g": HOSE, "h": TENT, "i": SOFA}
SHOP |= {"j": (DRILL, "", "5"), "k": "Pico wall clock"}


@pytest.fixture
def output(spark, tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "out"))


def test_python_continues_a_stored_run_and_then_its_own_result(spark):
    stored = Published(STORED)
    same = deduplicate(spark.createDataFrame(listings(**SHOP)), CONFIG, previous=STORED)
    assert dict(same.members.select("record_id", "cluster_id").collect()) == stored.ids
    assert same.changes.count() == 0
    assert dict(same.redirects.collect()) == stored.redirects != {}
    assert [{row.left_id, row.right_id} for row in same.review.collect()] == [{"g", "h"}]

    # The drills go, and their lamp with them; a sofa joins the kettle.
    rest = listings(**{name: row for name, row in SHOP.items() if name not in "cdefj"})
    decisions = [{"left_id": "b", "right_id": "i", "verdict": "duplicate"}]
    later = deduplicate(spark.createDataFrame(rest), CONFIG, decisions=decisions, previous=same)
    assert clusters_in(dict(later.members.select("record_id", "cluster_id").collect())) == {"bi", "g", "h", "k"}
    kept, retired = sorted(stored.ids[name] for name in "bi")
    assert dict(later.redirects.collect()) == dict.fromkeys(stored.redirects) | {retired: kept}
    assert later.decisions.count() == same.decisions.count() + 1


def test_empty_input_is_refused_and_can_be_inspected_or_forced(output, tmp_path, webhook, capsys):
    before = Published(output)
    assert run(tmp_path, listings(), "--run-id", "empty") == 3
    assert "the input is empty" in capsys.readouterr().err
    assert Published(output).run_id == (output / "current").resolve().name == before.run_id
    assert json.loads((output / "runs/empty/report.json").read_text())["refused"]
    assert main(["notify", str(output), "--run-id", "empty"]) == 0
    assert ["the input is empty" in post["text"] for post in webhook.posts] == [True, True]

    webhook.status = 500
    assert run(tmp_path, listings(), "--run-id", "empty", "--force") == 0
    assert Published(output).changes == {("gone", None, cluster) for cluster in before.ids.values()}
    assert "published run empty" in webhook.posts[-1]["text"]


@pytest.mark.parametrize(
    ("gate", "at_the_limit", "too_strict"),
    [
        ("max_row_drop", 0.2, 0.19),
        ("max_merged_share", 0.25, 0.24),
        ("max_cluster_size", 7, 6),
        ("max_id_change", 0.3, 0.29),
    ],
)
def test_a_gate_refuses_only_past_its_limit(gate, at_the_limit, too_strict):
    totals = Totals(records=80, rows_out=60, largest_cluster=7, previous_records=100, kept_id=70)
    assert failed_gates(totals, PublishConfig()) == failed_gates(totals, PublishConfig(**{gate: at_the_limit})) == []
    [reason] = failed_gates(totals, PublishConfig(**{gate: too_strict}))
    assert f"publish.{gate}" in reason


def test_the_gate_of_health_refuses_for_what_the_summary_worries_about():
    estimate = {"precision": 0.6, "recall": 1, "unfamiliar": []}
    report = {"members": 6, "rows_in": 6, "rejected": 0, "review_pairs": 0, "cluster_sizes": {"2": 1}}
    [worry] = [each.text for each in worries_of(report | {"estimate": estimate})]
    totals = Totals(records=6, rows_out=5, largest_cluster=2, worries=[worry])
    assert failed_gates(totals, PublishConfig()) == []
    [reason] = failed_gates(totals, PublishConfig(require_healthy=True))
    assert "40% of its merges are wrong" in reason


def test_a_full_disk_leaves_the_last_run_and_nothing_else(output, tmp_path, monkeypatch, capsys):
    def fill_up(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("dedupe_spark.cli.commands.run.deduplicate_records", fill_up)
    assert run(tmp_path, listings(**SHOP)) == 1
    assert "No space left" in capsys.readouterr().err
    assert [path.name for path in (output / "runs").iterdir()] == [Published(STORED).run_id]


def test_a_published_run_id_does_nothing_even_after_pruning(output, tmp_path, capsys):
    for run_id in json.loads((Published(output).path / "state/manifest.json").read_text())["runs"]:
        assert run(tmp_path, listings(a=KETTLE), "--run-id", run_id) == 0
        assert "already published" in capsys.readouterr().out
    assert Published(output).ids == Published(STORED).ids


def test_a_newer_or_damaged_state_is_refused(output, tmp_path, capsys):
    manifest = Published(output).path / "state/manifest.json"
    shutil.rmtree(manifest.parent / "records")
    assert run(tmp_path, listings(a=KETTLE)) == 2
    assert "state/records is missing or damaged" in capsys.readouterr().err
    manifest.write_text('{"version": 99}')
    assert run(tmp_path, listings(a=KETTLE)) == 2
    assert "newer dedupe-spark" in capsys.readouterr().err


def test_a_second_run_at_once_stops(spark, output, tmp_path, capsys):
    with locked(Storage(spark), str(output)):
        assert run(tmp_path, listings(a=KETTLE)) == 1
    assert "Another run is writing" in capsys.readouterr().err
