"""Read Parquet and ORC files with their types kept."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.config.input import InputConfig
from dedupe_spark.errors import InputError
from dedupe_spark.reading.files import InputFile
from dedupe_spark.reading.loaded import Part, typed_part
from dedupe_spark.reading.names import unique_names
from dedupe_spark.reading.records import MAX_NESTING, Fault, check_width
from dedupe_spark.spark.columns import column_named, local_time_of
from dedupe_spark.storage.files import load_files
from dedupe_spark.storage.workspace import Materialise


@dataclass(frozen=True)
class TypedFile:
    file: InputFile
    schema: pa.Schema | None  # None for the later parts of a remote folder, whose footers are left to Spark

    @property
    def is_partitioned(self) -> bool:
        return self.file.dataset not in (self.file.path, self.file.path.rpartition("/")[0])

    @property
    def known_columns(self) -> list[str] | None:
        return None if self.schema is None or self.is_partitioned else unique_names(self.schema.names)


def inspect_typed(file: InputFile, stream: BinaryIO) -> TypedFile:
    try:
        schema = pyarrow.parquet.read_schema(stream) if file.format == "parquet" else pyarrow.orc.ORCFile(stream).schema
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise Fault(f"is truncated, damaged or not {file.format} ({cause.rstrip('.')}).") from None
    check_width(len(schema))
    if max((_depth(field.type) for field in schema), default=0) > MAX_NESTING:
        raise Fault(f"is nested more than {MAX_NESTING} levels deep, which is the limit.")
    if len({name.lower() for name in schema.names}) < len(schema):
        raise Fault("has columns whose names differ only in case, which Spark cannot tell apart. Rename one.")
    return TypedFile(file, schema)


def read_typed_files(
    spark: SparkSession, files: Sequence[TypedFile], settings: InputConfig, materialise: Materialise
) -> Iterator[Part]:
    """Files that are alike go into one scan."""
    scans: dict[tuple[object, ...], list[TypedFile]] = {}
    for typed in files:
        file = typed.file
        is_apart = settings.source_per_file or file.dataset != file.path
        is_remote_part = not file.is_local and file.dataset != file.path
        shape = None if typed.schema is None or is_remote_part else typed.schema.remove_metadata()
        key = (file.format, is_apart and file.dataset, file.is_hidden_from_spark and file.path, shape)
        scans.setdefault(key, []).append(typed)
    for number, scan in enumerate(scans.values()):
        first = scan[0].file
        if first.is_hidden_from_spark:
            with _under_plain_name(spark, first) as path:
                frame = materialise(_with_timestamps(_scan(spark, scan, [path]), scan), f"copied_{number}")
            yield typed_part(frame, first.name, first.source, F.lit(first.name), settings.columns)
            continue
        paths = [f"file:{typed.file.path}" if typed.file.is_local else typed.file.path for typed in scan]
        frame = _with_timestamps(_scan(spark, scan, paths), scan)
        yield typed_part(frame, first.name, first.source, _file_name(scan), settings.columns)


def _scan(spark: SparkSession, scan: list[TypedFile], paths: list[str]) -> DataFrame:
    first = scan[0].file
    reader = spark.read.format(str(first.format))
    reader = reader.option("mergeSchema", any(typed.schema is None for typed in scan))
    if scan[0].is_partitioned and not first.is_hidden_from_spark:
        reader = reader.option("basePath", f"file:{first.dataset}" if first.is_local else first.dataset)
    if _nanosecond_columns(scan):
        spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", "true")
    inference = "spark.sql.sources.partitionColumnTypeInference.enabled"
    before = str(spark.conf.get(inference))
    spark.conf.set(inference, "false")  # the folder zip=00420 holds text
    try:
        return load_files(reader, paths)
    finally:
        spark.conf.set(inference, before)


def _nanosecond_columns(scan: list[TypedFile]) -> dict[str, pa.DataType]:
    schema = scan[0].schema if scan[0].file.format == "parquet" else None
    return {f.name: f.type for f in schema or () if pa.types.is_timestamp(f.type) and f.type.unit == "ns"}


def _with_timestamps(frame: DataFrame, scan: list[TypedFile]) -> DataFrame:
    """pandas writes nanoseconds, which Spark can read only as whole numbers."""
    for name, kind in _nanosecond_columns(scan).items():
        if isinstance(frame.schema[name].dataType, T.LongType):
            nanoseconds = column_named(name)
            microseconds = F.call_function("div", nanoseconds - F.pmod(nanoseconds, F.lit(1000)), F.lit(1000))
            frame = frame.withColumn(name, (F.timestamp_micros if kind.tz else local_time_of)(microseconds))
    return frame


def _file_name(scan: list[TypedFile]) -> Column:
    if len(scan) == 1:
        return F.lit(scan[0].file.name)
    first = scan[0].file
    folder = "" if first.dataset == first.path else first.dataset.rpartition("/")[2] + "/"
    return F.concat(F.lit(folder), F.url_decode(F.replace(F.col("_metadata.file_name"), F.lit("+"), F.lit("%2B"))))


@contextlib.contextmanager
def _under_plain_name(spark: SparkSession, file: InputFile) -> Iterator[str]:
    if not (file.is_local and str(spark.sparkContext.master).startswith("local")):
        raise InputError(
            f"{file.name}: on a cluster or a remote store, Spark skips a file with such a name. Rename it."
        )
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "input")
        link.symlink_to(file.path)
        yield f"file:{link}"


def _depth(kind: pa.DataType) -> int:
    return 1 + max((_depth(kind.field(index).type) for index in range(kind.num_fields)), default=0)
