"""A piece is one task's share of a text file. This cuts files into pieces, and parses a piece into Arrow batches."""

import csv
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.reading.decoding import unpacked
from dedupe_spark.reading.delimited import DelimitedLayout
from dedupe_spark.reading.json_records import JsonLayout
from dedupe_spark.reading.names import Renames, free_name, match_key, rename
from dedupe_spark.reading.records import PREFIX_BYTES, Fault, Layout, Record, Rejection, Tally
from dedupe_spark.reading.text_files import TextFile

_BATCH_ROWS = 8192
_BATCH_BYTES = 8 << 20
_READ_BYTES = 1 << 16
_LATE = pa.map_(pa.string(), pa.string())


@dataclass(frozen=True)
class Piece:
    text: TextFile
    start: int
    end: int


def cut(text: TextFile, piece_bytes: int) -> list[Piece]:
    """Cut a local file where a row seems to start. If that is inside quotes, the piece before it will say so."""
    layout, size = text.layout, text.file.size
    has_rows_on_lines = isinstance(layout, DelimitedLayout) or (isinstance(layout, JsonLayout) and layout.is_lines)
    starts = {0}
    if text.file.is_local and has_rows_on_lines and not text.is_gzip and layout.encoding in ("utf-8", "cp1252"):
        count = -(-size // piece_bytes)
        with Path(text.file.path).open("rb") as stream:
            starts |= {_row_start(stream, size * index // count, layout) for index in range(1, count)}
    return [Piece(text, start, end) for start, end in itertools.pairwise([*sorted(starts - {size}), size])]


def _row_start(stream: BinaryIO, offset: int, layout: Layout) -> int:
    """The start of a line soon after the offset from which some rows parse well; failing that, of the file."""
    stream.seek(max(offset, PREFIX_BYTES))  # past any title
    lines = io.BytesIO(window := stream.read(4 * _READ_BYTES)).readlines()[:-1]
    offset = stream.tell() - len(window)
    for index in range(1, min(len(lines), 200)):
        offset += len(lines[index - 1])
        if not isinstance(layout, DelimitedLayout):
            return offset
        rows = layout.dialect.split(line.decode(layout.encoding, "replace") for line in lines[index:])
        try:
            if all(len(cells) in (0, layout.width) for cells in itertools.islice(rows, 10)):
                return offset
        except csv.Error:
            continue
    return 0


def open_piece(piece: Piece) -> BinaryIO:
    if piece.text.file.format == "excel":  # a zip archive is read out of order
        return Path(piece.text.file.path).open("rb")
    return as_stream(_local_chunks(piece))


def _local_chunks(piece: Piece) -> Iterator[bytes]:
    with Path(piece.text.file.path).open("rb") as stream:
        stream.seek(piece.start)
        while stream.tell() < piece.end:
            if not (chunk := stream.read(min(_READ_BYTES, piece.end - stream.tell()))):
                raise Fault("became shorter while it was being read.")
            yield chunk


def as_stream(chunks: Iterable[bytes]) -> BinaryIO:
    return io.BufferedReader(_Chunks(chunks), _READ_BYTES)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def batch_schema(width: int) -> pa.Schema:
    """A row has cells, with any column that the driver did not foresee in `late`; a rejected row has a reason."""
    fields = [("piece", pa.int32()), ("line", pa.int64()), ("raw", pa.string()), ("reason", pa.string())]
    return pa.schema([*fields, ("late", _LATE), *((f"cell_{slot}", pa.string()) for slot in range(width))])


def column_names(layout: Layout, found: Sequence[str], renames: Renames) -> list[str]:
    """The final names of the columns found in a file. One found late never takes an earlier one's name."""
    names = rename(layout.columns, renames)
    for name in found[len(names) :]:
        names.append(free_name(rename([name], renames)[0], set(map(match_key, names))))
    return names


@dataclass
class _Held:
    """The rows of one batch. Their cells share a list, since a list for each keeps the garbage collector busy."""

    lines: list[int] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    late_cells: dict[int, list[str]] = field(default_factory=dict)
    rejections: list[tuple[int, Rejection]] = field(default_factory=list)


@dataclass(frozen=True)
class PieceParser:
    slots: list[str]  # the match key of each cell column
    renames: Renames

    def parse(
        self, index: int, piece: Piece, open_stream: Callable[[], BinaryIO], tally: Tally
    ) -> Iterator[pa.RecordBatch]:
        """A fault ends the piece and is left in the tally, so that it reaches the user as a message."""
        try:
            with open_stream() as stream, unpacked(stream, piece.text.is_gzip) as content:
                records = piece.text.layout.records(content, tally, is_start=piece.start == 0)
                for held in _in_batches(records, len(piece.text.layout.columns)):
                    if held.rejections:
                        yield self._rejection_batch(index, held.rejections, tally)
                    if held.lines:
                        yield self._row_batch(index, held, piece.text.layout, tally)
        except Fault as fault:
            tally.fault = fault
        except OSError as error:
            tally.fault = Fault(f"an executor cannot read it ({error.strerror}). Put it where every machine can.")

    def _row_batch(self, index: int, held: _Held, layout: Layout, tally: Tally) -> pa.RecordBatch:
        keys = [match_key(name) for name in column_names(layout, tally.columns, self.renames)]
        width = len(layout.columns)
        columns = {"line": pa.array(held.lines, pa.int64())}
        if held.late_cells:
            pairs = (zip(keys[width:], held.late_cells.get(row, ()), strict=False) for row in range(len(held.lines)))
            columns["late"] = pa.array([[pair for pair in row if pair[1]] for row in pairs], _LATE)
        flat = pa.array(held.cells, pa.string())
        flat = pc.if_else(pc.equal(flat, ""), None, flat)
        slots = {key: slot for slot, key in enumerate(self.slots)}
        for position, name in enumerate(layout.columns):
            values = columns[f"cell_{slots[keys[position]]}"] = flat.take(np.arange(position, len(flat), width))
            if values.null_count < len(values):
                tally.filled.add(name)
        tally.rows += len(held.lines)
        return self._batch(index, columns)

    def _rejection_batch(self, index: int, rejections: list[tuple[int, Rejection]], tally: Tally) -> pa.RecordBatch:
        lines, raws, reasons = zip(*((line, *rejection) for line, rejection in rejections), strict=True)
        tally.rejected += len(lines)
        tally.first_rejection = tally.first_rejection or (lines[0], reasons[0])
        return self._batch(index, {"line": pa.array(lines), "raw": pa.array(raws), "reason": pa.array(reasons)})

    def _batch(self, index: int, columns: dict[str, pa.Array]) -> pa.RecordBatch:
        size, schema = len(columns["line"]), batch_schema(len(self.slots))
        columns["piece"] = pa.array(np.full(size, index, np.int32))
        arrays = [columns[each.name] if each.name in columns else pa.nulls(size, each.type) for each in schema]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _in_batches(records: Iterator[Record], width: int) -> Iterator[_Held]:
    """Batches bounded both in rows and in characters."""
    held, size = _Held(), 0
    for line, cells in records:
        size += len("".join(cells)) + 8 * len(cells)
        if isinstance(cells, Rejection):
            held.rejections.append((line, cells))
        else:
            if len(cells) > width:
                cells, held.late_cells[len(held.lines)] = cells[:width], cells[width:]
            held.lines.append(line)
            held.cells += cells
        if size > _BATCH_BYTES or len(held.lines) == _BATCH_ROWS:
            yield held
            held, size = _Held(), 0
    yield held
