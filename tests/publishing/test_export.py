import csv
import json

import pandas as pd
import pytest

from dedupe_spark.publishing.export import export_csv
from dedupe_spark.storage.files import Storage

UNCHANGED = ['é 24", x', "a\nb\r\nc\rd", " padded ", "back\\slash\\", "0042", "-5", "-1,5", "+1.5e-3", "-", "a=b"]
FORMULAS = ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\t1", "-5 mm"]


@pytest.mark.parametrize("is_remote", [False, True])
def test_text_survives_in_order_and_formulas_become_text(spark, tmp_path, remote, is_remote):
    table = spark.createDataFrame(list(enumerate(UNCHANGED + FORMULAS)), ["n", "=a.b, c"])
    export_csv(table, f"{remote if is_remote else tmp_path}/t [1].csv", Storage(spark))
    (path,) = tmp_path.glob("[!.]*")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        assert [row[1] for row in csv.reader(file)] == ["'=a.b, c", *UNCHANGED, *(f"'{text}" for text in FORMULAS)]


def test_pandas_reads_numbers_times_and_nested_columns(spark, tmp_path):
    table = spark.sql(
        "SELECT -1.5D AS price, NULL AS blank, TIMESTAMP '2026-01-02 03:04:05+01:00' AS seen,"
        " array(named_struct('source', string(NULL), 'id', '0042')) AS records, map('a', 1) AS signals"
    )
    export_csv(table, str(tmp_path / "t.csv"), Storage(spark))
    (row,) = pd.read_csv(tmp_path / "t.csv").itertuples()
    assert (row.price, pd.isna(row.blank), row.seen) == (-1.5, True, "2026-01-02 02:04:05")
    assert (json.loads(row.records), json.loads(row.signals)) == ([{"source": None, "id": "0042"}], {"a": 1})
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
