"""Folders of labelled tables, and how a clustering of one is scored."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dedupe_spark.config.loader import ConfigSource
from dedupe_spark.pipeline.in_memory import clusters_of

_ROWS_PER_FILE = 250_000


@dataclass(frozen=True)
class LabelledSet:
    name: str
    rows: pd.DataFrame  # the records, and `entity`
    one_per_source: bool = False
    cross_source: bool = False  # only pairs from two sources were labelled
    pairs: pd.DataFrame | None = None  # `left_id`, `right_id` and `is_match`, if no other pair was labelled

    @property
    def records(self) -> pd.DataFrame:
        return self.rows.drop(columns="entity")

    @property
    def config(self) -> dict[str, Any]:
        return {"source": "source", "one_per_source": True} if self.one_per_source else {}

    def measure(self, config: ConfigSource = None) -> dict[str, float]:
        """Match the records in this process, and score the result."""
        return self.score(clusters_of(self.records, config or self.config))

    def score(self, clusters: Any) -> dict[str, float]:
        """The accuracy of each row's cluster, over the pairs that were labelled."""
        whole = pairwise(clusters, self.rows.entity, self.rows.source if self.cross_source else None)
        if self.pairs is None:
            return whole
        cluster = pd.Series(pd.factorize(np.asarray(clusters))[0], self.rows.id)
        pairs = self.pairs[self.pairs.left_id.isin(cluster.index) & self.pairs.right_id.isin(cluster.index)]
        together = pairs.left_id.map(cluster) == pairs.right_id.map(cluster)
        return whole | _accuracy(together.sum(), pairs.is_match.sum(), (together & pairs.is_match).sum())

    def thinned(self, share: float, seed: int = 0) -> "LabelledSet":
        """Only this share of the entities keep their duplicates."""
        kept = self.rows.entity.isin(self._some_entities(share, seed)) | ~self.rows.entity.duplicated()
        return replace(self, rows=self.rows[kept])

    def sampled(self, rows: int, seed: int = 0) -> "LabelledSet":
        """Whole entities, to about this many rows."""
        return replace(self, rows=self.rows[self.rows.entity.isin(self._some_entities(rows / len(self.rows), seed))])

    def renamed(self) -> "LabelledSet":
        kept = ("id", "entity", *(["source"] if self.one_per_source or self.cross_source else []))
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
    """A `sets.csv` beside the folder may give the `set` its `one_per_source` and its way to `count`."""

    def read(name: str) -> pd.DataFrame:
        csv = folder / f"{name}.csv"
        return (
            pd.read_csv(csv, dtype=str, keep_default_na=False)
            if csv.exists()
            else pd.read_parquet(folder / f"{name}.parquet")
        )

    index = folder.parent / "sets.csv"
    settings = pd.read_csv(index, index_col="set").to_dict("index").get(folder.name, {}) if index.exists() else {}
    return LabelledSet(
        folder.name,
        read("records").merge(read("truth")[["id", "entity"]], on="id"),
        one_per_source=settings.get("one_per_source") == "yes",
        cross_source=settings.get("count") == "cross-source",
        pairs=read("pairs") if settings.get("count") == "labelled-pairs" else None,
    )


def write_set(rows: pd.DataFrame, folder: Path) -> Path:
    """As `read_set` reads it, in files of a size that lets every core read some."""
    for name, table in (("records", rows.drop(columns="entity")), ("truth", rows[["id", "entity"]])):
        (folder / f"{name}.parquet").mkdir(parents=True)
        for start in range(0, len(table), _ROWS_PER_FILE):
            part = table.iloc[start : start + _ROWS_PER_FILE].astype("string")
            part.to_parquet(folder / f"{name}.parquet" / f"part-{start:012}.parquet", index=False)
    return folder


def pairwise(clusters: Any, entities: Any, sources: Any = None) -> dict[str, float]:
    """Precision, recall and F1 over all pairs or, given `sources`, over those from two sources."""
    table = pd.DataFrame({"cluster": np.asarray(clusters), "entity": np.asarray(entities)})

    def within(*by: Any) -> int:
        sizes = table.groupby(list(by)).size()
        return int((sizes * (sizes - 1) // 2).sum())

    def pairs(*by: str) -> int:
        return within(*by) - (0 if sources is None else within(*by, np.asarray(sources)))

    accuracy = _accuracy(pairs("cluster"), pairs("entity"), pairs("cluster", "entity"))
    return accuracy | {"rows_merged": float(table.cluster.duplicated(keep=False).mean())}


def _accuracy(found: int, true: int, right: int) -> dict[str, float]:
    return {
        "precision": right / found if found else 1.0,
        "recall": right / true if true else 1.0,
        "f1": 2 * right / (found + true) if found + true else 1.0,
    }
