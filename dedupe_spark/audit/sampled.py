"""The matches of the drawn records, and what share of the table's matches any part of them stands for."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, distinct, is_in, positions_in, to_numpy
from dedupe_spark.audit.proportions import share_of_pairs
from dedupe_spark.audit.reach import pair_keys
from dedupe_spark.audit.screen import DEPTH, may_match


@dataclass(frozen=True)
class Sampled:
    records: pa.Table
    rows: pa.Table  # as `matches.MATCHES`
    one: Array  # each match's ends, as rows of `records`
    other: Array
    drawn: Array  # for each drawn record, the row that stands for it

    @classmethod
    def of(cls, records: pa.Table, rows: pa.Table, drawn: Array) -> Self:
        one, other = (positions_in(records["record_hash"], rows[end]) for end in ("record", "partner"))
        kept = may_match(records, one, other)
        return cls(records, rows.filter(kept), one[kept], other[kept], positions_in(records["record_hash"], drawn))

    @property
    def keys(self) -> Array:
        return pair_keys(to_numpy(self.rows["record"]), to_numpy(self.rows["partner"]))

    @property
    def pairs(self) -> int:
        """How many pairs of records were found. One of two drawn records was found twice, and counts once."""
        times, content = np.bincount(self.drawn, minlength=len(self.records)), to_numpy(self.records["content"])
        both_ways = is_in(self.one << 32 | self.other, self.other << 32 | self.one)
        also_drawn = np.where(
            content[self.one] == content[self.other], times[self.one] - 1, times[self.other] * both_ways
        )
        return round((times[self.one] * (to_numpy(self.rows["copies"]) - also_drawn / 2)).sum())

    def by_drawn_record(self, counted: Array | bool = True) -> Array:
        weights = to_numpy(self.rows["copies"]) * np.where(to_numpy(self.rows["by_lot"]), DEPTH, 1)
        return np.bincount(self.one, weights * counted, len(self.records))[self.drawn]

    def share(self, counted: Array) -> float:
        return round(float(self.by_drawn_record(counted).sum() / self.by_drawn_record().sum()), 4)

    def interval(self, name: str, counted: Array) -> dict[str, float]:
        share = share_of_pairs(self.by_drawn_record(counted), self.by_drawn_record(), len(distinct(self.keys)))
        return dict(zip((name, f"{name}_low", f"{name}_high"), (round(each, 4) for each in share), strict=True))
