"""From rows to identified records and a resolved config: the start of `run`, `init` and `check` alike."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

import pyarrow as pa
from pyspark.sql import DataFrame

from dedupe_spark import schemas
from dedupe_spark.arrays import hash_strings
from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError, InputError
from dedupe_spark.features.kinds import RAW
from dedupe_spark.features.raw import raw_name
from dedupe_spark.inference.notes import Notes
from dedupe_spark.inference.pairing import as_config, pair_across_inputs
from dedupe_spark.inference.references import bind_to_columns
from dedupe_spark.inference.resolve import resolve_config, sample_size
from dedupe_spark.merging.stage import check_rules
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.state import State
from dedupe_spark.reading import ORIGIN, Loaded
from dedupe_spark.records.distribute_stage import distribute, sample_of
from dedupe_spark.records.identify_stage import Identified, identify, refuse_repeated_ids
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records, text_names
from dedupe_spark.scoring.model.applying import apply_model
from dedupe_spark.scoring.model.file import TunedModel
from dedupe_spark.spark.jvm import cores
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.tasks import Batches, map_batches, one_task_each
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.values.lexicon import load_lexicon

_RECORDS_PER_SHARD = 250_000
_COMPARED_BYTES_PER_SHARD = 25_000_000  # a worker needs some fifty times as much
_AS_TEXT_BYTES = 60  # the text that costs a worker as much as one vector
_BYTES_PER_SHARD = 100_000_000  # of all columns
_CELLS_PER_SHARD = 2_500_000  # each has its row of `provenance`
_FEW_ROWS = 40_000
_ROWS_TO_DOUBLE_SHARDS = (5000, 100_000, 500_000, 2_000_000)


@dataclass(frozen=True)
class Prepared:
    records: Records
    config: Config
    notes: Notes
    rejected: DataFrame | pa.Table
    rejected_count: int
    given: Config  # before it was resolved
    untuned: Config  # before any model was put over it

    def raw_shards(self) -> Shards:
        """The columns that matching reads, as text."""
        return raw_of(self.records, self.config)


def raw_of(records: Records, config: Config) -> Shards:
    places = text_names(records.columns)
    return records.shards.step(partial(_as_raw, {raw_name(name): places[name] for name in config.matched_columns}))


def prepare(
    work: WorkArea,
    source: Loaded | DataFrame,
    config: Config,
    progress: Progress,
    tuned: TunedModel | None = None,
    previous: State | None = None,
    salt: int = 0,
) -> Prepared:
    """Identify the rows, complete the config from a sample, and fill the shards."""
    rows, origin = (source.rows, ORIGIN) if isinstance(source, Loaded) else (source, None)
    names = [name for name in rows.columns if name != origin]
    require_unique_names(names)
    bound = bind_to_columns(config, names)
    with progress.stage("identify") as counts:
        identified = identify(work, rows, origin, bound, salt, previous.hashed_columns if previous else ())
        rejected, rejected_count = rejected_of(source, identified)
        counts |= {"records": identified.records.count, "rejected": rejected_count}
    with progress.stage("infer") as counts, ThreadPoolExecutor(1) as meanwhile:
        sample = sample_of(identified.records, sample_size(len(names)))
        if identified.records.count > _FEW_ROWS:  # the workers have nothing to do while the driver infers
            meanwhile.submit(_load_matching, work)
        if isinstance(source, Loaded):
            _suggest_renames(sample, source, config, progress)
        resolved, notes = resolve_config(bound, sample, identified.records.count, tuned)
        check_rules(resolved, identified.records.columns)
        compared = ", ".join(f"{name} ({field.type})" for name, field in resolved.compared.items())
        counts["comparing"] = compared or "nothing"
    with progress.stage("distribute") as counts:
        counts["blocks"] = shards = resolved.partitions or _shard_count(identified, resolved)
        records = distribute(identified.records, shards)
    if records is None:  # two ids are the same, or else only their hashes are
        refuse_repeated_ids(identified, resolved)
        return prepare(work, source, config, progress, tuned, previous, salt + 1)
    if identified.rejected_count and not resolved.newest_copy:
        progress.warn(f"{identified.rejected_count:,} rows have no id; they are in the table `rejected`.")
    progress.warn(*notes.warnings)
    return Prepared(records, resolved, notes, rejected, rejected_count, config, resolved)


def _load_matching(work: WorkArea) -> None:
    def load(batches: Batches) -> Batches:
        import_module("dedupe_spark.pipeline.pipeline")
        hash_strings(pa.repeat("which starts numba", 100_000))
        return batches

    each_core = one_task_each(work, range(cores(work.spark)))
    map_batches(work, each_core, load, each_core.schema, "load").collect()


def require_unique_names(names: list[str]) -> None:
    if len({name.lower() for name in names}) < len(names):
        raise InputError(f"Two columns have the same name: {', '.join(names)}. Rename one of them.")


def with_model(prepared: Prepared, tuned: TunedModel | None, threshold: float | None = None) -> Prepared:
    """Put the config under a tuned model, if there is one."""
    config = apply_model(prepared.config, tuned, threshold=threshold)
    if missing := [name for name in config.matched_columns if name not in prepared.records.columns.names]:
        raise ConfigError(f"The model was tuned for other columns: the input has no column {missing[0]!r}.")
    return replace(prepared, config=config)


def _suggest_renames(sample: pa.Table, source: Loaded, config: Config, progress: Progress) -> None:
    if pairings := pair_across_inputs(sample, source.headers.values(), load_lexicon(config.word_lists)):
        progress.warn(
            "the inputs seem to give some columns different names, and such columns are not compared with each "
            f"other. To join them, put this in a config: {as_config(pairings)}"
        )


def _as_raw(places: dict[str, str], inbox: Inbox) -> Iterator[Parcel]:
    rows = inbox.chunked(ROWS).select(["record_hash", "id", "source", *places.values()])
    yield Parcel(RAW, rows.rename_columns(["record_hash", "id", "source", *places]))


def rejected_of(source: Loaded | DataFrame, identified: Identified) -> tuple[DataFrame | pa.Table, int]:
    if isinstance(source, Loaded) and source.rejected_count:
        own = identified.rejected() if identified.rejected_count else identified.rejected().limit(0)
        both = own.unionByName(source.rejected, allowMissingColumns=True)
        return both, identified.rejected_count + source.rejected_count
    count = identified.rejected_count
    return identified.rejected() if count else schemas.empty(schemas.REJECTED), count


def _shard_count(identified: Identified, config: Config) -> int:
    """As many shards as keep each small, and more as the table grows. Only the data and the config decide."""
    rows = identified.records.count
    vectors = sum(field.type == "embedding" for field in config.compared.values())
    # A cosine keeps a second copy of the text, and a count of each of its word n-grams.
    cosines = [name for name in config.compared if f"{name}_cosine" in config.named_signals]
    compared = [*config.matched_columns, *(column for name in cosines for column in config.columns_of(name))]
    compared_bytes = sum(identified.text_bytes[name] for name in compared) + rows * vectors * _AS_TEXT_BYTES
    needed = max(
        rows / _RECORDS_PER_SHARD,
        rows * len(identified.text_bytes) / _CELLS_PER_SHARD,
        compared_bytes / _COMPARED_BYTES_PER_SHARD,
        identified.size / _BYTES_PER_SHARD,
        1,
    )
    spread = spread_for(rows)
    return spread * math.ceil(needed / config.room / spread)


def shards_for_rows(rows: int) -> int:
    """For light work on rows of a usual size. For a few, the shuffles would cost more than the work."""
    return max(spread_for(rows), math.ceil(rows / _RECORDS_PER_SHARD)) if rows > _FEW_ROWS else 1


def spread_for(rows: int) -> int:
    """Shards for the cores of a cluster, which Spark may not have been given yet. Each costs a task in every stage."""
    return 2 ** sum(rows >= least for least in _ROWS_TO_DOUBLE_SHARDS)
