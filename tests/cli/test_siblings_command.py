"""What the command says and stores of siblings."""

import pandas as pd

from dedupe_spark.cli import main
from tests.cli.runs import ROOT, Published

WINES = ROOT / "tests/cases/wine-vintages/records.csv"


def test_siblings_are_named_linked_and_explained_and_by_joins_them(spark, tmp_path, capsys):
    assert main(["run", str(WINES), "--output", str(tmp_path)]) == 0
    [line] = [each for each in capsys.readouterr().out.splitlines() if "were kept apart" in each]
    assert "vintage" in line
    assert "--by" in line

    before, vintages = Published(tmp_path), pd.read_csv(WINES, dtype=str, index_col="id").vintage
    pair = before["pairs"].query("verdict == 'sibling' and reason == 'they differ in vintage'").iloc[0]
    relations = set(before["relations"].itertuples(index=False, name=None))
    assert (*sorted(before.cluster_of[each] for each in (pair.left_id, pair.right_id)), "sibling") in relations

    assert main(["explain", str(tmp_path), pair.left_id, pair.right_id]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "Cause: sibling" in printed
    assert f"differ in vintage ({vintages[pair.left_id]!r} against {vintages[pair.right_id]!r})" in printed

    assert main(["run", str(WINES), "--output", str(tmp_path), "--by", "wine,producer"]) == 0
    assert vintages.groupby(before.cluster_of).nunique().max() == 1
    assert (vintages.groupby(Published(tmp_path).cluster_of).nunique() > 1).sum() >= 10
