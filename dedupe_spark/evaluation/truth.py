"""Known answers about some of a run's records, and the pairs by which a clustering agrees with them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dedupe_spark.arrays import Array


class Counts(NamedTuple):
    """For each record, how many others it is known to be a duplicate of, or not."""

    found: Array  # those in its cluster
    true: Array  # its duplicates
    right: Array  # those that are both

    def only(self, rows: Array) -> "Counts":
        return Counts(*(each[rows] for each in self))

    def pairs(self) -> dict[str, int]:
        return {name: int(each.sum()) // 2 for name, each in self._asdict().items()}

    def accuracy(self) -> dict[str, float]:
        """Over pairs, and as B-cubed: the mean over records, each of which counts itself."""
        found, true, right = (int(each.sum()) for each in self)
        precision, recall = (float(np.mean((self.right + 1) / (each + 1))) for each in (self.found, self.true))
        figures = {
            "precision": right / found if found else 1.0,
            "recall": right / true if true else 1.0,
            "f1": 2 * right / (found + true) if found + true else 1.0,
            "b_cubed_precision": precision,
            "b_cubed_recall": recall,
            "b_cubed_f1": 2 * precision * recall / (precision + recall),
        }
        return {name: round(value, 4) for name, value in figures.items()}


@dataclass(frozen=True)
class Truth:
    """Either `entities` or `pairs`. Both go by position in `records`."""

    records: pd.DataFrame  # `source`, `id`, `record_hash` and `cluster_id`, in order of hash
    warnings: list[str]
    entities: Array | None = None  # numbered
    pairs: pd.DataFrame | None = None  # `left`, `right` and `is_match`, each pair once

    @property
    def clusters(self) -> Array:
        """The run's, numbered."""
        return pd.factorize(self.records.cluster_id)[0]

    def counts(self, clusters: Array) -> Counts:
        """`clusters` has a number for each record's."""
        if self.pairs is None:
            table = pd.DataFrame({"cluster": clusters, "entity": self.entities, "one": 1})
            groups = (table.groupby(by).one for by in (["cluster"], ["entity"], ["cluster", "entity"]))
            return Counts(*(each.transform("size").to_numpy() - 1 for each in groups))
        ends, is_match = self.pairs[["left", "right"]].to_numpy(), self.pairs.is_match.to_numpy()
        together = clusters[ends[:, 0]] == clusters[ends[:, 1]]
        kinds = together, is_match, together & is_match
        return Counts(*(np.bincount(ends[each].ravel(), minlength=len(clusters)) for each in kinds))

    def duplicates(self) -> pd.DataFrame:
        """Each `group` of records that are known to be one thing, with a `row` for each."""
        if self.pairs is None:
            return pd.DataFrame({"group": self.entities, "row": np.arange(len(self.records))})
        ends = self.pairs[self.pairs.is_match][["left", "right"]].to_numpy()
        return pd.DataFrame({"group": np.arange(len(ends)).repeat(2), "row": ends.ravel()})
