"""Read CSV, JSON and Excel files into one table of text, with each row's file and line."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from dedupe_spark.config.input import InputConfig
from dedupe_spark.errors import InputError
from dedupe_spark.reading.decoding import legacy_encoding
from dedupe_spark.reading.loaded import ORIGIN, SOURCE, Part, Rejects
from dedupe_spark.reading.names import match_key, rename, union_of
from dedupe_spark.reading.pieces import Piece, PieceParser, column_names, cut
from dedupe_spark.reading.records import Fault, Tally
from dedupe_spark.reading.text_files import GUESSED_WINDOWS, TextFile, present_columns
from dedupe_spark.reading.text_job import PIECE_BYTES, parse_pieces
from dedupe_spark.storage.workspace import Materialise

_SMALLEST_PIECE_BYTES = 4 << 20

Parsed = list[tuple[Piece, Tally]]


def read_text_files(
    spark: SparkSession, texts: Sequence[TextFile], settings: InputConfig, materialise: Materialise, warnings: list[str]
) -> tuple[Part, Rejects]:
    share = -(-sum(text.file.size for text in texts) // spark.sparkContext.defaultParallelism)
    pieces = [piece for text in texts for piece in cut(text, min(max(share, _SMALLEST_PIECE_BYTES), PIECE_BYTES))]
    foreseen = union_of(rename(text.layout.columns, settings.columns) for text in texts)
    parser = PieceParser([match_key(name) for name in foreseen], settings.columns)
    # A guess made from part of a file can prove wrong; the job then runs again with what it has learnt.
    for attempt in itertools.count(1):
        stored, tallies = parse_pieces(spark, pieces, parser, materialise, f"parsed_{attempt}")
        by_file = itertools.groupby(zip(pieces, tallies, strict=True), key=lambda pair: pair[0].text.file.path)
        files = [list(parsed) for _, parsed in by_file]
        mended = [piece for parsed in files for piece in _mend(parsed, settings, warnings)]
        if mended == pieces:
            break
        pieces = mended
    return _tables(stored, files, parser)


def _mend(parsed: Parsed, settings: InputConfig, warnings: list[str]) -> list[Piece]:
    """One file's pieces as they should have been. Raises the file's first true fault."""
    text = parsed[0][0].text
    for (piece, tally), lines_before in zip(parsed, _lines_before(parsed), strict=True):
        if tally.fault and tally.fault.is_cut_short and piece.end < text.file.size:
            return [Piece(text, 0, text.file.size)]
        if tally.fault:
            raise InputError(tally.fault.describe(text.file.name, lines_before))
    undecodable = b"".join(tally.undecodable for _, tally in parsed)
    if undecodable and settings.encoding is None and not any(tally.has_unicode for _, tally in parsed):
        try:
            text = replace(text, layout=replace(cast(Any, text.layout), encoding=legacy_encoding(undecodable)))
        except Fault as fault:
            raise InputError(fault.describe(text.file.name)) from None
        warnings.append(f"{text.file.name}: {GUESSED_WINDOWS}")
    return [replace(piece, text=text) for piece, _ in parsed]


def _tables(stored: DataFrame, files: list[Parsed], parser: PieceParser) -> tuple[Part, Rejects]:
    parsed = [pair for file in files for pair in file]
    offsets = [offset for file in files for offset in _lines_before(file)]
    places = [f"{p.text.file.name} {'row' if p.text.file.format == 'excel' else 'line'} " for p, _ in parsed]
    origin = F.concat(_of_piece(places), (F.col("line") + _of_piece(offsets)).cast("string"))
    headers = {file[0][0].text.file.name: _found_columns(file, parser) for file in files}
    late = {
        match_key(name)
        for piece, tally in parsed
        for name in column_names(piece.text.layout, tally.columns, parser.renames)[len(piece.text.layout.columns) :]
    }

    def cell(key: str) -> Column:
        foreseen = [F.col(f"cell_{parser.slots.index(key)}")] if key in parser.slots else []
        return F.coalesce(*foreseen, *([F.try_element_at("late", F.lit(key))] if key in late else []))

    rows = stored.where(F.col("reason").isNull()).select(
        *(cell(match_key(name)).alias(name) for name in union_of(headers.values())),
        _of_piece([piece.text.file.source for piece, _ in parsed]).alias(SOURCE),
        origin.alias(ORIGIN),
    )
    rejected = stored.where(F.col("reason").isNotNull()).select("raw", origin.alias("location"), "reason")
    examples = (
        f"{place}{tally.first_rejection[0] + offset} {tally.first_rejection[1]}"
        for (_, tally), place, offset in zip(parsed, places, offsets, strict=True)
        if tally.first_rejection
    )
    count, accepted = sum(tally.rejected for _, tally in parsed), sum(tally.rows for _, tally in parsed)
    return Part(rows, headers), Rejects(rejected, count, accepted, next(examples, ""))


def _found_columns(parsed: Parsed, parser: PieceParser) -> list[str]:
    layout = parsed[0][0].text.layout
    present = present_columns(layout, set().union(*(tally.filled for _, tally in parsed)))
    empty = set(layout.columns) - set(present)
    return union_of(
        [
            name
            for found, name in zip(tally.columns, column_names(layout, tally.columns, parser.renames), strict=True)
            if found not in empty
        ]
        for _, tally in parsed
    )


def _lines_before(parsed: Parsed) -> list[int]:
    return [0, *itertools.accumulate(tally.lines for _, tally in parsed[:-1])]


def _of_piece(values: Sequence[str] | Sequence[int]) -> Column:
    if len(set(values)) == 1:
        return F.lit(values[0])
    return F.array(*map(F.lit, values))[F.col("piece")]
