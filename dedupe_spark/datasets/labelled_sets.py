"""Folders of labelled tables, and how a clustering of one is scored."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# The public sets whose sources are each free of duplicates, as their authors state.
ONE_PER_SOURCE = ("abt-buy", "amazon-google", "dblp-acm", "musicbrainz-20k", "geo-settlements")
_ROWS_PER_FILE = 250_000


@dataclass(frozen=True)
class LabelledSet:
    name: str
    rows: pd.DataFrame  # the records, and `entity`
    one_per_source: bool = False

    @property
    def records(self) -> pd.DataFrame:
        return self.rows.drop(columns="entity")

    @property
    def config(self) -> dict[str, Any]:
        return {"source": "source", "one_per_source": True} if self.one_per_source else {}

    def thinned(self, share: float, seed: int = 0) -> "LabelledSet":
        """Only this share of the entities keep their duplicates."""
        kept = self.rows.entity.isin(self._some_entities(share, seed)) | ~self.rows.entity.duplicated()
        return replace(self, rows=self.rows[kept])

    def sampled(self, rows: int, seed: int = 0) -> "LabelledSet":
        """Whole entities, to about this many rows."""
        return replace(self, rows=self.rows[self.rows.entity.isin(self._some_entities(rows / len(self.rows), seed))])

    def renamed(self) -> "LabelledSet":
        kept = ("id", "entity", *(["source"] if self.one_per_source else []))
        names = {name: f"c{at}" for at, name in enumerate(self.rows.columns) if name not in kept}
        return replace(self, rows=self.rows.rename(columns=names))

    def _some_entities(self, share: float, seed: int) -> np.ndarray:
        entities = self.rows.entity.unique()
        return entities[np.random.default_rng(seed).random(len(entities)) < share]


def read_sets(folder: Path) -> list[LabelledSet]:
    """Each folder that holds `records` and `truth` (id, entity), as Parquet or CSV."""
    folders = [path for path in sorted(folder.iterdir()) if any(path.glob("truth.*"))]
    return [read_set(path) for path in folders]


def read_set(folder: Path) -> LabelledSet:
    def read(name: str) -> pd.DataFrame:
        csv = folder / f"{name}.csv"
        return (
            pd.read_csv(csv, dtype=str, keep_default_na=False)
            if csv.exists()
            else pd.read_parquet(folder / f"{name}.parquet")
        )

    return LabelledSet(folder.name, read("records").merge(read("truth"), on="id"), folder.name in ONE_PER_SOURCE)


def write_set(rows: pd.DataFrame, folder: Path) -> Path:
    """As `read_set` reads it, in files of a size that lets every core read some."""
    for name, table in (("records", rows.drop(columns="entity")), ("truth", rows[["id", "entity"]])):
        (folder / f"{name}.parquet").mkdir(parents=True)
        for start in range(0, len(table), _ROWS_PER_FILE):
            part = table.iloc[start : start + _ROWS_PER_FILE].astype("string")
            part.to_parquet(folder / f"{name}.parquet" / f"part-{start:012}.parquet", index=False)
    return folder


def pairwise(clusters: Any, entities: Any) -> dict[str, float]:
    table = pd.DataFrame({"cluster": np.asarray(clusters), "entity": np.asarray(entities)})

    def pairs(*by: str) -> int:
        sizes = table.groupby(list(by)).size()
        return int((sizes * (sizes - 1) // 2).sum())

    found, true, right = pairs("cluster"), pairs("entity"), pairs("cluster", "entity")
    return {
        "precision": right / found if found else 1.0,
        "recall": right / true if true else 1.0,
        "f1": 2 * right / (found + true) if found + true else 1.0,
        "rows_merged": float(table.cluster.duplicated(keep=False).mean()),
    }
