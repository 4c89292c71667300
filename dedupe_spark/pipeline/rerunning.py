"""A full run whose input is the records that an earlier run stored."""

from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
from pyspark.sql import DataFrame

from dedupe_spark import schemas
from dedupe_spark.config.models import Config
from dedupe_spark.pipeline.pipeline import Context, deduplicate_records
from dedupe_spark.pipeline.preparation import Prepared, prepare
from dedupe_spark.publishing.finished import FinishedRun, under_own_names
from dedupe_spark.publishing.recipe import Recipe
from dedupe_spark.publishing.state import State
from dedupe_spark.scoring.model.file import TunedModel
from dedupe_spark.spark.frames import kept_frame
from dedupe_spark.spark.work_area import WorkArea


@dataclass(frozen=True)
class StoredInput:
    """A run's records, and the rows that it rejected, which stay so."""

    state: State
    records: DataFrame  # as they are stored
    rejected: DataFrame | pa.Table
    rejected_count: int

    @classmethod
    def of(cls, run: FinishedRun) -> Self:
        count = run.report["rejected"]
        rejected = run.tables["rejected"].frame if count else schemas.empty(schemas.REJECTED)
        return cls(run.state, run.state.records.frame, rejected, count)

    def with_rejected(self, work: WorkArea, more: DataFrame) -> Self:
        """A row that is given and rejected again is not listed again."""
        rejected = kept_frame(work, self.rejected.union(more.exceptAll(self.rejected)) if self.rejected_count else more)
        return replace(self, rejected=rejected, rejected_count=rejected.count())

    def prepare(self, config: Config, context: Context, tuned: TunedModel | None = None) -> Prepared:
        rows = under_own_names(self.records, self.state.columns)
        prepared = prepare(context.work, rows, config, context.progress, tuned, self.state)
        whole = self.with_rejected(context.work, prepared.rejected) if prepared.rejected_count else self
        return replace(prepared, rejected=whole.rejected, rejected_count=whole.rejected_count)

    def run_alike(self, recipe: Recipe, context: Context, previous: State | None = None) -> FinishedRun:
        """A tuned model fits only the config that it was tuned under. Without one, all is inferred again.

        It continues `previous`, or else the run that stored the records.
        """
        prepared = self.prepare(recipe.resolved if recipe.is_tuned else recipe.given, context)
        if recipe.is_tuned:
            prepared = replace(prepared, config=recipe.applied, given=recipe.given)
            context = replace(context, options=replace(context.options, model=recipe.model))
        return deduplicate_records(prepared, context, previous or self.state)
