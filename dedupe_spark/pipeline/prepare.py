"""From rows to identified records and a resolved config: the start of `run`, `init` and `check` alike."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.arrays import hash_strings
from dedupe_spark.config.input import USUAL_REJECTED_SHARE
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.columns import answers_in
from dedupe_spark.decisions.history import Decision
from dedupe_spark.errors import ConfigError, InputError
from dedupe_spark.inference.notes import Notes
from dedupe_spark.inference.references import bind_to_columns
from dedupe_spark.inference.resolve import resolve_config, sample_size
from dedupe_spark.inference.stage import sample_with_pairs
from dedupe_spark.merging.stage import check_rules
from dedupe_spark.pipeline.job import RECORDS_PER_PARTITION, Options, partitions_for
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.recipe import Recipe
from dedupe_spark.publishing.state import State
from dedupe_spark.reading import ORIGIN, Loaded
from dedupe_spark.reading.loaded import PARTS
from dedupe_spark.records.identify_stage import Identified, has_repeated_hashes, identify, refuse_repeated_ids
from dedupe_spark.records.records import Records
from dedupe_spark.scoring.model.applying import apply_model
from dedupe_spark.scoring.model.file import TunedModel
from dedupe_spark.spark.arrow import map_batches
from dedupe_spark.spark.jvm import cores
from dedupe_spark.spark.work_area import WorkArea

_COMPARED_BYTES_PER_PARTITION = 25_000_000  # a worker needs some fifty times as much
_AS_TEXT_BYTES = 60  # the text that costs a worker as much as one vector
_BYTES_PER_PARTITION = 100_000_000  # of all columns
_CELLS_PER_PARTITION = 2_500_000  # each has its row of `provenance`
_FEW_ROWS = 40_000
_HANDFUL = 10  # of rows with no id, which pass unless they are most


@dataclass(frozen=True)
class Prepared:
    records: Records
    config: Config
    notes: Notes
    rejected: DataFrame
    rejected_count: int
    given: Config  # before it was resolved
    untuned: Config  # before any model was put over it
    partitions: int

    def recipe(self, options: Options) -> Recipe:
        return Recipe(self.given, self.untuned, self.config, options.model, options.keep_distinct, self.notes.comments)


def prepare(
    work: WorkArea,
    source: Loaded | DataFrame,
    config: Config,
    progress: Progress,
    tuned: TunedModel | None = None,
    previous: State | None = None,
    decisions: Sequence[Decision] = (),
    salt: int = 0,
) -> Prepared:
    """Identify the rows, and complete the config from a sample."""
    rows, origin = (source.rows, ORIGIN) if isinstance(source, Loaded) else (source, None)
    names = [name for name in rows.columns if name not in (origin, PARTS)]
    require_unique_names(names)
    bound = bind_to_columns(config, names)
    with progress.stage("identify") as counts:
        identified = identify(work, rows, origin, bound, salt, previous.records.hashed_columns if previous else ())
        work = work.sized(partitions_for(identified.records.count), identified.records.row_bytes)
        if has_repeated_hashes(identified.records.frame):  # two ids are the same, or else only their hashes are
            refuse_repeated_ids(identified, bound)
            return prepare(work, source, config, progress, tuned, previous, decisions, salt + 1)
        refuse_if_many_lack_ids(identified, bound)
        rejected, rejected_count = rejected_of(source, identified)
        counts |= {"records": identified.records.count, "rejected": rejected_count}
    with progress.stage("infer") as counts, ThreadPoolExecutor(1) as meanwhile:
        sample = sample_with_pairs(identified.records, sample_size(len(names)), bound.id)
        if identified.records.count > _FEW_ROWS:  # the workers have nothing to do while the driver infers
            meanwhile.submit(_load_matching, work)
        answers = answers_in(previous.decisions if previous else (), decisions)
        resolved, notes = resolve_config(bound, sample, identified.records.count, tuned, answers=answers)
        check_rules(resolved, identified.records.columns)
        compared = ", ".join(f"{name} ({field.type})" for name, field in resolved.compared.items())
        counts["comparing"] = compared or "nothing"
    if identified.rejected_count and not resolved.newest_copy:
        progress.warn(f"{identified.rejected_count:,} rows have no id; they are in the table `rejected`.")
    progress.warn(*notes.warnings)
    partitions = resolved.partitions or _partition_count(identified, resolved)
    return Prepared(identified.records, resolved, notes, rejected, rejected_count, config, resolved, partitions)


def _load_matching(work: WorkArea) -> None:
    def load(rows: pa.Table) -> pa.Table:
        import_module("dedupe_spark.pipeline.run")
        hash_strings(pa.repeat("which starts numba", 100_000))
        return rows

    each_core = work.spark.range(cores(work.spark), numPartitions=cores(work.spark))
    map_batches(each_core, load, each_core.schema).collect()


def require_unique_names(names: list[str]) -> None:
    if len({name.lower() for name in names}) < len(names):
        raise InputError(f"Two columns have the same name: {', '.join(names)}. Rename one of them.")


def with_model(prepared: Prepared, tuned: TunedModel | None, threshold: float | None = None) -> Prepared:
    """Put the config under a tuned model, if there is one."""
    config = apply_model(prepared.config, tuned, threshold=threshold)
    if missing := [name for name in config.matched_columns if name not in prepared.records.columns.names]:
        raise ConfigError(f"The model was tuned for other columns: the input has no column {missing[0]!r}.")
    return replace(prepared, config=config)


def refuse_if_many_lack_ids(identified: Identified, config: Config) -> None:
    """What would be published then is not the table that was meant."""
    idless, rows = identified.idless_count, identified.records.count + identified.rejected_count
    limit = config.input.max_rejected_share
    is_a_handful = limit is None and idless <= min(_HANDFUL, rows / 2)
    if idless <= (limit := USUAL_REJECTED_SHARE if limit is None else limit) * rows or is_a_handful:
        return
    first = identified.rejected.where(F.col("reason").startswith("no id")).agg(F.min("location")).collect()[0][0]
    raise InputError(
        f"{idless:,} of {rows:,} rows have no id in the column {config.id!r}, as in {first}. That is more than "
        f"input.max_rejected_share ({limit:g}) allows. Fill the ids in, or name another column with --id."
    )


def rejected_of(source: Loaded | DataFrame, identified: Identified) -> tuple[DataFrame, int]:
    if isinstance(source, Loaded) and source.rejected_count:
        both = identified.rejected.unionByName(source.rejected, allowMissingColumns=True)
        return both, identified.rejected_count + source.rejected_count
    return identified.rejected, identified.rejected_count


def _partition_count(identified: Identified, config: Config) -> int:
    rows, vectors = identified.records.count, len(config.of_type("embedding"))
    # A cosine keeps a second copy of the text, and a count of each of its word n-grams.
    cosines = [name for name in config.compared if f"{name}_cosine" in config.named_signals]
    compared = [*config.matched_columns, *(column for name in cosines for column in config.columns_of(name))]
    compared_bytes = sum(identified.text_bytes[name] for name in compared) + rows * vectors * _AS_TEXT_BYTES
    needed = max(
        rows / RECORDS_PER_PARTITION,
        rows * len(identified.text_bytes) / _CELLS_PER_PARTITION,
        compared_bytes / _COMPARED_BYTES_PER_PARTITION,
        sum(identified.text_bytes.values()) / _BYTES_PER_PARTITION,
    )
    return partitions_for(rows, needed / config.room)
