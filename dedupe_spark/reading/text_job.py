"""The Spark job that parses pieces of text files on the executors."""

import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import BinaryIO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import AccumulatorParam
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.errors import InputError
from dedupe_spark.reading.pieces import Piece, PieceParser, as_stream, batch_schema, open_piece
from dedupe_spark.reading.records import Tally
from dedupe_spark.storage.files import Storage, load_files
from dedupe_spark.storage.workspace import Materialise

PIECE_BYTES = 64 << 20
_MOST_BYTES_FROM_DRIVER = 256 << 20

Batches = Iterator[pa.RecordBatch]
Parse = Callable[[int, Piece, Callable[[], BinaryIO]], Batches]


class _ByPiece(AccumulatorParam[dict[int, Tally]]):
    """Keyed by piece, so a task that runs twice counts once."""

    def zero(self, value: dict[int, Tally]) -> dict[int, Tally]:
        return {}

    def addInPlace(self, value1: dict[int, Tally], value2: dict[int, Tally]) -> dict[int, Tally]:
        value1.update(value2)
        return value1


def parse_pieces(
    spark: SparkSession, pieces: Sequence[Piece], parser: PieceParser, materialise: Materialise, name: str
) -> tuple[DataFrame, list[Tally]]:
    """The stored batches, and each piece's tally, which comes back with its task and so costs no second job."""
    tallies = spark.sparkContext.accumulator(dict[int, Tally](), _ByPiece())

    def parse(index: int, piece: Piece, open_stream: Callable[[], BinaryIO]) -> Batches:
        tally = Tally(list(piece.text.layout.columns))
        yield from parser.parse(index, piece, open_stream, tally)
        tallies.add({index: tally})

    storage = Storage(spark)
    schema = from_arrow_schema(batch_schema(len(parser.slots)))
    streamed = {index: piece for index, piece in enumerate(pieces) if _spark_can_stream(piece)}
    opened = {index: piece for index, piece in enumerate(pieces) if index not in streamed}
    frames = []
    if opened:
        size = sum(piece.end - piece.start for piece in opened.values())
        tasks = min(len(opened), max(spark.sparkContext.defaultParallelism, -(-size // PIECE_BYTES)))
        contents = _contents_out_of_reach(spark, storage, opened)
        parse_numbered = partial(_parse_numbered, parse, list(opened.items()), contents)
        frames.append(spark.range(0, len(opened), 1, tasks).mapInArrow(parse_numbered, schema))
    for line_end in {piece.text.line_end for piece in streamed.values()}:
        by_path = {p.text.file.path: (index, p) for index, p in streamed.items() if p.text.line_end == line_end}
        lines = _lines_in_order(spark, list(by_path), line_end)
        frames.append(lines.mapInArrow(partial(_parse_lines, parse, by_path), schema))
    stored = materialise(reduce(DataFrame.union, frames), name)
    if missing := [piece for index, piece in enumerate(pieces) if index not in tallies.value]:
        raise InputError(f"{missing[0].text.file.name}: Spark read nothing from it. Did it change during the run?")
    return stored, [tallies.value[index] for index in range(len(pieces))]


def _spark_can_stream(piece: Piece) -> bool:
    """Python workers cannot open a Hadoop file system, so Spark's text source feeds them a remote file's bytes."""
    file = piece.text.file
    is_named_truly = piece.text.is_gzip == file.path.endswith(".gz")
    return not file.is_local and file.format != "excel" and not file.is_hidden_from_spark and is_named_truly


def _contents_out_of_reach(spark: SparkSession, storage: Storage, pieces: dict[int, Piece]) -> dict[int, bytes]:
    """The driver sends what executors cannot open: remote files, and to a cluster its own files if they are small."""
    is_small = sum(piece.end - piece.start for piece in pieces.values()) <= PIECE_BYTES
    sends_local = is_small and not str(spark.sparkContext.master).startswith("local")
    contents: dict[int, bytes] = {}
    for index, piece in pieces.items():
        if piece.text.file.is_local and not sends_local:
            continue
        if sum(map(len, contents.values())) + piece.end - piece.start > _MOST_BYTES_FROM_DRIVER:
            raise InputError(
                f"{piece.text.file.name}: remote workbooks, and remote files whose names start with _ or hide that "
                f"they are gzip, are limited to {_MOST_BYTES_FROM_DRIVER >> 20} MiB in all. Rename it, or use CSV."
            )
        with piece.text.file.open(storage) as stream:
            stream.seek(piece.start)
            contents[index] = stream.read(piece.end - piece.start)
    return contents


def _parse_numbered(
    parse: Parse, pieces: list[tuple[int, Piece]], contents: dict[int, bytes], batches: Iterable[pa.RecordBatch]
) -> Batches:
    for batch in batches:
        for index, piece in (pieces[number] for number in batch["id"].to_pylist()):
            opener = partial(io.BytesIO, contents[index]) if index in contents else partial(open_piece, piece)
            yield from parse(index, piece, opener)


def _lines_in_order(spark: SparkSession, paths: list[str], line_end: str) -> DataFrame:
    """Each file's lines, undecoded, together and in order."""
    lines = load_files(spark.read.format("text").option("lineSep", line_end), paths)
    return (
        lines.select(
            F.col("_metadata.file_path").alias("path"),
            F.col("_metadata.file_block_start").alias("block"),
            F.monotonically_increasing_id().alias("position"),
            F.col("value").cast("binary").alias("bytes"),
        )
        .repartition("path")
        .sortWithinPartitions("path", "block", "position")
        .select("path", "bytes")
    )


def _parse_lines(parse: Parse, pieces: dict[str, tuple[int, Piece]], batches: Iterable[pa.RecordBatch]) -> Batches:
    runs = (
        (path.as_py(), batch["bytes"].filter(pc.equal(batch["path"], path)))
        for batch in batches
        for path in pc.unique(batch["path"])
    )
    for path, file_runs in itertools.groupby(runs, key=lambda run: run[0]):
        index, piece = pieces[unquote(path)]
        piece = replace(piece, text=replace(piece.text, is_gzip=False))  # Spark has unpacked it
        yield from parse(index, piece, partial(as_stream, _rejoined((lines for _, lines in file_runs), piece)))


def _rejoined(runs: Iterable[pa.Array], piece: Piece) -> Iterator[bytes]:
    line_end, size = piece.text.line_end.encode(), 0
    for number, lines in enumerate(runs):
        chunk = (line_end if number else b"") + line_end.join(lines.to_pylist())
        size += len(chunk)
        yield chunk
    if size % 2 and piece.text.layout.encoding.endswith("-be"):  # the last line end was part of a wide character
        yield line_end
