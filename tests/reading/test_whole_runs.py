"""test_reading shows that every way of saving gives the same table; these follow one of each kind to the end."""

import csv
import gzip
from pathlib import Path

import pytest

from dedupe_spark.cli import main
from tests.reading.saved_tables import AS_TEXT, HEADER, ROWS, TYPED, delimited
from tests.reading.whole_runs import outcome_in, run

UNTIDY = gzip.compress(("Stock list\r\n\r\n" + delimited([HEADER, [], *ROWS], delimiter=";")).encode("cp1252"))
FILES = {"_untidy [1].csv.gz": UNTIDY, "array.json": AS_TEXT["array.json"], "book.xlsx": AS_TEXT["book.xlsx"]}


@pytest.fixture(scope="module")
def parquet_run(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    (folder / "table.parquet").write_bytes(TYPED["table.parquet"])
    return run(spark, folder / "out", folder / "table.parquet", "--export", "csv")


@pytest.mark.parametrize("name", FILES)
def test_five_rows_with_no_config_give_the_result_of_parquet(spark, tmp_path, parquet_run, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert outcome_in(spark, run(spark, tmp_path / "out", tmp_path / name)) == outcome_in(spark, parquet_run)


def test_the_export_holds_the_merged_table(spark, parquet_run):
    _, merged = outcome_in(spark, parquet_run)
    assert sorted(size for _, size, *_ in merged) == [1, 2, 2]
    with Path(parquet_run, "merged.csv").open(encoding="utf-8-sig", newline="") as file:
        exported = [tuple(row[name] for name in HEADER) for row in csv.DictReader(file)]
    assert sorted(exported) == sorted(row[2:] for row in merged)


def test_a_damaged_file_exits_2_and_publishes_nothing(tmp_path, capsys):
    (tmp_path / "a.csv").write_text('id,title\n1,"Mug\n2,Cup\n')
    assert main(["run", str(tmp_path / "a.csv"), "--output", str(tmp_path / "out")]) == 2
    assert "a.csv line 2: an unclosed quote" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
