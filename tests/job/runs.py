import json
from pathlib import Path

import pandas as pd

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
