"""What `run`, `update` and `link` share: attempt the work in the output folder, and say how it ended."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from dedupe_spark.api.saving import Deduplicate, produce_run
from dedupe_spark.cli.opening import Needs, spark_for
from dedupe_spark.clustering.graphframes_stage import require_graphframes
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.file import read_decisions
from dedupe_spark.decisions.history import Decision
from dedupe_spark.errors import describe
from dedupe_spark.pipeline.attempt import Attempt, Produced
from dedupe_spark.pipeline.job import Context, Options
from dedupe_spark.progress import Progress
from dedupe_spark.publishing import messages, sinks, webhook
from dedupe_spark.publishing.migration import opened
from dedupe_spark.publishing.output import Output, check_output, check_writable, new_run_id
from dedupe_spark.publishing.recipe import Recipe, recipe_in
from dedupe_spark.spark.session import is_submitted
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.files import Storage, surely_local
from dedupe_spark.storage.folder import Folder
from dedupe_spark.storage.listing import is_local

Report = dict[str, Any]


class Publisher:
    """One command's attempt at a run. `check` comes before Spark, and the rest within `session`."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments, self.run_id, self.progress = arguments, arguments.run_id or new_run_id(), Progress()
        self._files = list(dict.fromkeys(arguments.decisions))
        self._decisions: dict[str, list[Decision]] = {}

    @property
    def paths(self) -> list[str | None]:
        """What Spark must reach besides the input."""
        return [self.arguments.output, *self._files, self.arguments.work_folder]

    @property
    def sees_output_without_spark(self) -> bool:
        return surely_local(self.arguments.output) is not None

    def announce(self, attempt: Callable[[], Report | None]) -> None:
        """Tell the terminal and the webhook how it ended."""
        output = self.arguments.output
        try:
            report = attempt()
        except Exception as error:
            webhook.post(messages.failure(self.run_id, output, describe(error)))
            raise
        if report is None:
            print(f"Run {self.run_id} was already published in {output}; nothing to do.")
        else:
            print(messages.summary(report, output))
            webhook.post(messages.success(report, output))

    def stored_recipe(self, storage: Storage) -> Recipe | None:
        """That of the published run, if there is one."""
        output = Output(storage, self.arguments.output)
        return recipe_in(opened(output.run(run_id))) if (run_id := output.latest()) else None

    def check(self, config: Config, inputs: Sequence[Path]) -> None:
        """Refuse what can be refused without Spark."""
        check_output(self.arguments.output, self.run_id, inputs)
        check_writable("--work-folder", self.arguments.work_folder, inputs)
        sinks.check_outputs(config.outputs)
        self._decisions = {file: read_decisions(file, None) for file in self._files if is_local(file)}

    @contextmanager
    def session(self, needs: Needs) -> Iterator[SparkSession]:
        wants_graphframes = self.arguments.components == "graphframes"
        with spark_for(self.arguments, needs, self.progress, graphframes=wants_graphframes) as spark:
            if wants_graphframes:
                require_graphframes(spark)
            yield spark

    def attempt(
        self, spark: SparkSession, config: Config, produce: Callable[[Folder, Context, list[str]], Produced]
    ) -> Report | None:
        """`produce` fills the run's folder, and is given the ids of the runs published so far."""
        arguments, storage = self.arguments, Storage(spark)
        sinks.reach_outputs(spark, config.outputs)
        read = {file: read_decisions(file, storage) for file in self._files if file not in self._decisions}
        decisions = [each for file in self._files for each in (self._decisions | read)[file]]
        output = Output(storage, arguments.output)
        options = Options(
            components=arguments.components, fetches_jar=not (arguments.remote or is_submitted()), cache=output.cache
        )

        def in_context(folder: Folder, work: WorkArea, published: list[str]) -> Produced:
            return produce(folder, Context(work, folder.store, self.progress, options, decisions), published)

        flags = bool(arguments.config), arguments.export == "csv", arguments.force, arguments.work_folder
        return Attempt(spark, output, self.run_id, config, in_context, self.progress, *flags).run()

    def attempt_run(self, spark: SparkSession, config: Config, deduplicate: Deduplicate) -> Report | None:
        """The same for a deduplicated table."""
        produce = partial(produce_run, Output(Storage(spark), self.arguments.output), self.run_id, config, deduplicate)
        return self.attempt(spark, config, lambda _, context, published: produce(context, published))
