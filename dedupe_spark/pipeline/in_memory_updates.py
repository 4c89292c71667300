"""Play updates in this process, for experiments and tests that need no JVM."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from dedupe_spark.clustering.kinds import MEMBERSHIP
from dedupe_spark.clustering.touched_stage import Touched
from dedupe_spark.config.loader import ConfigSource
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.features.kinds import RAW
from dedupe_spark.pipeline.in_memory import hashes_of_ids, job_for, load_table, match_table, raw_shards
from dedupe_spark.pipeline.matching import Matched
from dedupe_spark.pipeline.narrowing import Indexed
from dedupe_spark.pipeline.rematching import Changed, Rematched, rematch
from dedupe_spark.publishing.index import INDEX_KINDS
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.selections import rows_of, to_count


class UpdatedTable:
    """A table of text with unique ids, matched once in full and then changed."""

    def __init__(self, records: pd.DataFrame, config: ConfigSource = None) -> None:
        table = load_table(records, config)
        matched = match_table(table)
        self.records, self._job = records, job_for(table)
        self.indexed = Indexed(
            matched.index.only(*INDEX_KINDS), len(records), matched.scored.matcher, matched.keyed.limits
        )
        self._clusters = _clusters_in(matched)

    @property
    def clusters(self) -> pd.Series:
        """Each record's cluster, by its id."""
        ids = self.records[self._job.config.id]
        return pd.Series([self._clusters.get(each, each) for each in hashes_of_ids(ids).tolist()], ids)

    def update(
        self, changes: pd.DataFrame, deleted: Iterable[str] = (), decided: Sequence[ResolvedDecision] = ()
    ) -> Rematched:
        """`decided` are all the decisions that hold."""
        config, index, deleted = self._job.config, self.indexed.index, list(deleted)
        stays = ~self.records[config.id].isin([*changes[config.id], *deleted])
        self.records = pd.concat([self.records[stays], changes], ignore_index=True)
        changed = Changed(hashes_of_ids(changes[config.id]), hashes_of_ids([]), hashes_of_ids(deleted))
        raw, named = raw_shards(self.records, config), np.array([each[:2] for each in decided], np.int64).ravel()
        result = rematch(
            self.indexed, changed, lambda some, count: rows_of(raw, {RAW: some}, count), named, decided, self._job
        )
        index = index.step(partial(_untouched, result.touched)) + to_count(result.index, INDEX_KINDS, index.count)
        self.indexed = replace(
            self.indexed, index=index, records=len(self.records), matcher=result.matched.scored.matcher
        )
        for each in result.touched.everyone.tolist():
            self._clusters.pop(each, None)
        self._clusters |= _clusters_in(result.matched)
        return result


def _clusters_in(matched: Matched) -> dict[int, int]:
    return dict(zip(*matched.clustered.tables.collect(MEMBERSHIP)[MEMBERSHIP].to_pydict().values(), strict=True))


def _untouched(touched: Touched, inbox: Inbox) -> Iterator[Parcel]:
    return (Parcel(kind, touched.untouched(inbox[kind])) for kind in INDEX_KINDS if kind in inbox)
