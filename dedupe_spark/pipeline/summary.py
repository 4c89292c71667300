"""The counts that describe a whole run, however much of it was matched this time."""

from dataclasses import dataclass
from typing import Self

from dedupe_spark.pipeline.continuity import Continued
from dedupe_spark.pipeline.matching import Grouped
from dedupe_spark.pipeline.preparation import Prepared
from dedupe_spark.scoring.verdicts import RELATED


@dataclass(frozen=True)
class Summary:
    records: int
    rejected: int
    cluster_sizes: dict[int, int]  # how many clusters there are of each size from two
    review_pairs: int
    has_relations: bool
    previous_records: int
    kept_id: int

    @classmethod
    def of(cls, prepared: Prepared, grouped: Grouped, continued: Continued) -> Self:
        return cls(
            prepared.records.count,
            prepared.rejected_count,
            grouped.clustered.sizes,
            continued.queue.review_pairs,
            any(grouped.scored.verdicts[each] for each in RELATED),
            continued.previous.record_count if continued.previous else 0,
            continued.lineage.kept_id if continued.lineage else 0,
        )

    @property
    def rows_out(self) -> int:
        return self.records - sum((size - 1) * clusters for size, clusters in self.cluster_sizes.items())
