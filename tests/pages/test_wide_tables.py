"""Every view shows the records' values, and the columns that differ come first."""

import json

import pandas as pd
import pytest

from dedupe_spark.cli import main
from tests.pages.reviewing import press, saved, visit
from tests.publishing.listings import CONFIG, DRILL, KETTLE, listings

pytestmark = pytest.mark.integration
COLUMNS = ["title", *(f"note_{at}" for at in range(120)), "rank", "wing"]


def wide(**titles):
    """Only the last column tells copies apart."""
    records = listings(**titles)
    return records.join(pd.DataFrame(dict.fromkeys(COLUMNS[1:-2], "same") | {"wing": "wing " + records.id}))


def command(name, folder, *arguments, **tables):
    for table, records in tables.items():
        records.to_csv(folder / f"{table}.csv", index=False)
    (folder / "config.yaml").write_text(json.dumps({key: CONFIG[key] for key in CONFIG.keys() - {"merge"}}))
    assert main(list(map(str, (name, *arguments, "--config", folder / "config.yaml", "--output", folder / "out")))) == 0
    return folder / "out"


def test_the_last_column_comes_first_if_it_differs(spark, tab, tmp_path):
    records = wide(a=DRILL, b=DRILL, c=KETTLE, d=KETTLE + " deluxe")
    output = command("run", tmp_path, tmp_path / "records.csv", records=records)
    assert visit(tab, output, "report.html").locator("#weakest .members thead th").nth(1).inner_text() == "wing"
    fields = visit(tab, output).locator("#fields th").evaluate_all("(all) => all.map((th) => th.firstChild.data)")
    assert fields[:2] == ["title", "wing"]
    assert sorted(fields) == sorted(COLUMNS)
    press(tab, "n")
    tab.click("#tab-clusters")
    heads = tab.locator("#view-clusters .members thead th").all_inner_texts()
    assert heads[:3] == ["Record", "wing", "title"]
    assert sorted(heads[1:]) == sorted(COLUMNS)

    saved(tab, file := tmp_path / "decisions.csv")
    assert main(["update", "--output", str(output), "--decisions", str(file)]) == 0
    visit(tab, output).click("#tab-decisions")
    assert all(text in tab.inner_text("#ledger") for text in ("taken by a run", "kettle deluxe", "wing c", "wing d"))
    tab.click("text=All columns")
    assert tab.locator("#ledger .pair tbody tr").count() == len(COLUMNS)


def test_a_link_shows_the_values_of_each_side_though_their_ids_are_equal(spark, tab, tmp_path):
    tables = {"feed": wide(a=KETTLE + " deluxe"), "master": wide(a=KETTLE, b=DRILL)}
    output = command("link", tmp_path, tmp_path / "feed.csv", "--to", tmp_path / "master.csv", **tables)
    press(visit(tab, output), "y")
    assert tab.inner_text("#progress") == "1 of 1 decided · 1 duplicate"
    tab.click("#tab-decisions")
    assert ["deluxe" in text for text in tab.locator("#ledger td").all_inner_texts()[:2]] == [True, False]
