import json
from pathlib import Path

import pandas as pd

from dedupe_spark.schemas import TABLES

ROOT = Path(__file__).parents[2]
CASES = ROOT / "tests/cases/products"
PRODUCTS = ROOT / "conf/products.yaml"


class Published:
    def __init__(self, output):
        self.folder = Path(output) / "runs" / (Path(output) / "LATEST").read_text().strip()
        self.report = json.loads((self.folder / "report.json").read_text())

    def __getitem__(self, table):
        return pd.read_parquet(self.folder / table)

    @property
    def cluster_of(self):
        members = self["members"]
        return dict(zip(members.record_id, members.cluster_id, strict=True))


def contents(path):
    """Every table of a run, but for the time of the run and the order of the rows."""
    tables = {name: pd.read_parquet(path / name).drop(columns="decided_at", errors="ignore") for name in TABLES}
    return {name: sorted(map(str, table.to_dict("records"))) for name, table in tables.items()}
