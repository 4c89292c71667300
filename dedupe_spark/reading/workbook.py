"""Read one sheet of an Excel workbook as text."""

import contextlib
import datetime
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from dedupe_spark.config.input import InputConfig
from dedupe_spark.reading.decoding import UNDECODABLE, reject
from dedupe_spark.reading.header import SAMPLE_ROWS, Row, extent, find_header, name_columns
from dedupe_spark.reading.names import free_name, match_key
from dedupe_spark.reading.parsing import (
    MAX_FIELD_CHARACTERS,
    MAX_WORKBOOK_BYTES,
    Fault,
    Layout,
    Outcome,
    Tally,
    check_width,
    too_long,
)

_LAST_ROW = 1_048_576
_FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?")
_ESCAPED_CHARACTER = re.compile("_x(00[01][0-9A-F])_")


@dataclass(frozen=True)
class SheetLayout(Layout):
    """How to parse a workbook."""

    sheet: str
    header_row: int

    def rows(self, stream: BinaryIO, tally: Tally, is_start: bool = True) -> Iterator[Outcome]:
        with _opened(stream) as book:
            for row in _rows(book[self.sheet], self.header_row + 1):
                check_width(len(row.cells), row.first_line)
                for position in range(len(tally.columns), len(row.cells)):
                    tally.columns.append(free_name(f"column_{position + 1}", set(map(match_key, tally.columns))))
                if UNDECODABLE.search(raw := ",".join(row.cells)):
                    yield row.first_line, reject(raw, "has half of a surrogate pair, which is no character")
                else:
                    yield row.first_line, row.cells + [""] * (len(tally.columns) - len(row.cells))


def sniff_workbook(stream: BinaryIO, settings: InputConfig, notes: list[str]) -> tuple[SheetLayout, list[Row]]:
    """The layout of a workbook's table, and its first rows."""
    with _opened(stream) as book:
        sheet = _choose_sheet(book.worksheets, settings.sheet, notes)
        rows = list(itertools.islice(_rows(sheet, settings.header_row or 1), SAMPLE_ROWS))
    width = max((len(row.cells) for row in rows), default=0)
    rows = [row._replace(cells=row.cells + [""] * (width - len(row.cells))) for row in rows]
    header = find_header(rows, settings.header_row, notes)
    columns, unnamed = name_columns(header, width)
    return SheetLayout(sheet.title, header.last_line, columns=columns, unnamed=unnamed), rows


@contextlib.contextmanager
def _opened(stream: BinaryIO) -> Iterator[Any]:
    import openpyxl  # slow to import, and most runs read no workbook

    if stream.read(4) == b"\xd0\xcf\x11\xe0":
        raise Fault("is an old or encrypted workbook. Save it as .xlsx without a password, or as CSV.")
    try:
        # zipfile never yields more than a member's stated size, so the sum is a true bound.
        if sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK_BYTES:
            raise Fault(f"unpacks to more than {MAX_WORKBOOK_BYTES >> 30} GiB, which is the limit. Save it as CSV.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it would drop on saving
            yield openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
    except Fault:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        cause = str(error).partition("\n")[0]
        raise Fault(f"is truncated, damaged or not an .xlsx workbook ({cause}).") from None


def _choose_sheet(sheets: list[Any], wanted: str | int | None, notes: list[str]) -> Any:
    titles = ", ".join(repr(sheet.title) for sheet in sheets)
    if wanted is not None:
        chosen = [sheet for sheet in sheets if match_key(sheet.title) == match_key(str(wanted))]
        if not chosen and isinstance(wanted, int) and 0 < wanted <= len(sheets):
            return sheets[wanted - 1]
        if not chosen:
            raise Fault(f"has no sheet {wanted!r}. Set input.sheet to one of {titles}.")
        return chosen[0]
    starts = {sheet: list(itertools.islice(_rows(sheet, 1), 20)) for sheet in sheets}
    in_use = [sheet for sheet in sheets if starts[sheet]]
    visible = [sheet for sheet in in_use if sheet.sheet_state == "visible"] or in_use
    tables = [sheet for sheet in visible if sum(len(row.cells) > 1 for row in starts[sheet]) > 1] or visible
    if not tables:
        raise Fault("has no header and no rows.")
    if len(tables) > 1:
        raise Fault(f"has a table on more than one sheet. Set input.sheet to one of {titles}.")
    if len(in_use) > 1:
        notes.append(f"read only the sheet {tables[0].title!r} of {titles} (see input.sheet).")
    return tables[0]


def _rows(sheet: Any, first: int) -> Iterator[Row]:
    """The rows that hold something, without their trailing blanks."""
    sheet.reset_dimensions()  # some writers state a smaller range than they fill
    for number, row in enumerate(sheet.iter_rows(min_row=first), first):
        if number > _LAST_ROW:
            raise Fault(f"is damaged: it has rows beyond Excel's last, {_LAST_ROW:,}.")
        cells = ["" if cell.value is None else _as_text(cell) for cell in row]
        if filled := extent(cells):
            if max(map(len, cells)) > MAX_FIELD_CHARACTERS:
                raise too_long(number)
            yield Row(number, number, cells[:filled])


def _as_text(cell: Any) -> str:
    match value := cell.value:
        case str():
            return _ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), value)
        case bool():
            return str(value).upper()
        case int() | float():
            return _number_as_text(value, cell.number_format)
        case datetime.datetime() if value.time() == datetime.time() and "h" not in cell.number_format.lower():
            return value.date().isoformat()
    return str(value)


def _number_as_text(value: float, number_format: str) -> str:
    """Excel's 15 digits, with the zeros of a format such as `00000` or `0.00`. It never rounds to the format."""
    text = str(value) if isinstance(value, int) else f"{value:.15g}"
    if (fixed := _FIXED_DIGITS.fullmatch(number_format)) and "e" not in text:
        whole, _, fraction = text.partition(".")
        fraction = fraction.ljust(len(fixed[2] or ""), "0")
        return whole.zfill(len(fixed[1])) + (f".{fraction}" if fraction else "")
    return text
