"""From rows to identified records and a resolved config: the start of `run`, `init` and `check` alike."""

import math
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.blocks import Blocks
from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.inference.notes import Notes
from dedupe_spark.inference.references import bind_to_columns
from dedupe_spark.inference.resolve import SAMPLE_ROWS, resolve_config
from dedupe_spark.io.reading import ORIGIN, Loaded
from dedupe_spark.matching.features import raw_name
from dedupe_spark.progress import Progress
from dedupe_spark.records import Materialise, Records
from dedupe_spark.stages.identify import identify

_SAMPLED_CHARACTERS = 2000
_RECORDS_PER_BLOCK = 250_000
_BYTES_PER_BLOCK = 25_000_000  # of compared text; a worker needs some fifty times as much
_FEWEST_WORTH_A_CORE = 5000


@dataclass(frozen=True)
class Prepared:
    records: Records
    config: Config
    notes: Notes
    rejected: DataFrame
    rejected_count: int
    column_bytes: dict[str, float]  # the mean size of a value, in the sample

    @property
    def cores(self) -> int:
        return self.records.frame.sparkSession.sparkContext.defaultParallelism

    def raw_blocks(self) -> Blocks:
        """The compared columns as text, in as many blocks as keep each small and every core busy."""
        records, config = self.records, self.config
        columns = list(dict.fromkeys(column for field in config.compared for column in config.columns_of(field)))
        texts = records.frame.select(
            "number", "id", "source", *(records.text(name).alias(raw_name(name)) for name in columns)
        )
        return Blocks.from_frame(texts, "raw", "number", config.partitions or self._block_count(columns))

    def _block_count(self, columns: list[str]) -> int:
        rows, size = self.records.count, sum(self.column_bytes[name] for name in columns)
        needed = max(rows / _RECORDS_PER_BLOCK, rows * size / _BYTES_PER_BLOCK, 1)
        busy = min(self.cores, rows // _FEWEST_WORTH_A_CORE + 1)
        return busy * math.ceil(needed / busy)


def prepare(source: Loaded | DataFrame, config: Config, materialise: Materialise, progress: Progress) -> Prepared:
    rows, origin = (source.rows, ORIGIN) if isinstance(source, Loaded) else (source, None)
    names = [name for name in rows.columns if name != origin]
    if len({name.lower() for name in names}) < len(names):
        raise InputError(f"Two columns have the same name: {', '.join(names)}. Rename one of them.")
    config = bind_to_columns(config, names)
    with progress.stage("identify") as counts:
        identified = identify(rows, origin, config, materialise)
        rejected, rejected_count = identified.rejected, identified.rejected_count
        if rejected_count and not config.newest_copy:
            progress.warn(f"{rejected_count:,} rows have no id; they are in the table `rejected`.")
        if isinstance(source, Loaded) and source.rejected_count:
            rejected = rejected.unionByName(source.rejected, allowMissingColumns=True)
            rejected_count += source.rejected_count
        counts |= {"records": identified.records.count, "rejected": rejected_count}
    with progress.stage("infer") as counts:
        sample = _sample(identified.records)
        config, notes = resolve_config(config, sample, identified.records.count)
        counts["comparing"] = (
            ", ".join(f"{name} ({field.type})" for name, field in config.compared.items()) or "nothing"
        )
    progress.warn(*notes.warnings)
    sizes = {name: sample[name].nbytes / max(len(sample), 1) for name in sample.column_names}
    return Prepared(identified.records, config, notes, rejected, rejected_count, sizes)


def _sample(records: Records) -> pa.Table:
    """The records with the lowest numbers: as good as random, and the same in every run."""
    names = records.columns.names
    likely = records.frame.where(F.col("number") <= min(2**63 * 2 * SAMPLE_ROWS // max(records.count, 1), 2**63 - 1))
    texts = (F.substring(records.text(name), 1, _SAMPLED_CHARACTERS).alias(f"c{at}") for at, name in enumerate(names))
    return (
        likely.select("number", *texts)
        .toArrow()
        .sort_by("number")
        .slice(0, SAMPLE_ROWS)
        .drop_columns("number")
        .rename_columns(names)
    )
