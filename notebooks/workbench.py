"""What the notebooks share: invented listings, and a temporary folder in which to run the command line."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from dedupe_spark.datasets.labelled_sets import pairwise
from dedupe_spark.datasets.listings import generate


def listings(rows: int) -> tuple[pd.DataFrame, pd.Series]:
    """The records, and the true entity of each id."""
    table = generate(rows)
    return table[["id", "brand", "title", "sku", "price"]], table.set_index("id").entity


def accuracy(members: pd.DataFrame, truth: pd.Series) -> pd.Series:
    measured = pairwise(members.cluster_id, members.record_id.map(truth))
    return pd.Series(measured)[["precision", "recall", "f1"]].round(3)


class Workbench:
    def __init__(self, records: pd.DataFrame) -> None:
        self._temporary = tempfile.TemporaryDirectory()
        self.folder = Path(self._temporary.name)
        records.to_csv(self.folder / "listings.csv", index=False)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text)

    def command(self, arguments: str) -> str:
        """What `dedupe-spark ARGUMENTS` prints."""
        line = [sys.executable, "-m", "dedupe_spark", *arguments.split()]
        done = subprocess.run(line, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.replace(f"{self.folder}/", "")

    def table(self, output: str, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.folder / output / "current" / name)
