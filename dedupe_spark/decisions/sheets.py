"""Read a small CSV file that people fill in, as a spreadsheet saves it, with no Spark."""

import io
import re
from collections.abc import Callable
from pathlib import Path

from dedupe_spark.errors import InputError, unless_outage
from dedupe_spark.reading.decoding import UNDECODABLE, choose_encoding, decode
from dedupe_spark.reading.header import Row
from dedupe_spark.reading.parsing import Fault
from dedupe_spark.reading.sniffing import sniff_dialect
from dedupe_spark.storage.files import Storage, as_local

_FORMULA_GUARD = re.compile(r"^'(?='*\s*[-=+@])")  # which `--export csv` puts before such an id


def read_sheet(
    path: str, storage: Storage | None, what: str, heading: str
) -> tuple[list[str], list[tuple[int, dict[str, str]]]]:
    """The tidied header, and each row after its line number. The header is the first line to match `heading`."""
    header, rows = _named_cells(read_rows(path, storage, what, heading))
    return header, [(row.last_line, cells) for row, cells in rows]


def read_rows(path: str, storage: Storage | None, what: str, heading: str) -> list[Row]:
    """The rows as they are written, from the header on."""
    return _split(_lines(path, storage, what), heading, path)


def without_rows(
    path: str, storage: Storage, heading: str, is_unwanted: Callable[[dict[str, str]], bool]
) -> tuple[str, int]:
    """The sheet's text less some rows, and how many those are. Every other line stays as it is."""
    lines = _lines(path, storage, "sheet")
    unwanted = [row for row, cells in _named_cells(_split(lines, heading, path))[1] if is_unwanted(cells)]
    dropped = {number for row in unwanted for number in range(row.first_line, row.last_line + 1)}
    return "".join(line for number, line in enumerate(lines, 1) if number not in dropped), len(unwanted)


def unguarded(cell: str) -> str:
    return _FORMULA_GUARD.sub("", cell)


def tidied(name: str) -> str:
    return str(name).strip().lower()


def _named_cells(rows: list[Row]) -> tuple[list[str], list[tuple[Row, dict[str, str]]]]:
    header = list(map(tidied, rows[0].cells)) if rows else []
    padding = [""] * len(header)
    return header, [
        (row, dict(zip(header, map(unguarded, row.cells + padding), strict=False)))
        for row in rows[1:]
        # Files that were joined end to end repeat their header, with any byte order mark in its first cell.
        if list(map(tidied, row.cells[1:4])) != header[1:4]
    ]


def _lines(path: str, storage: Storage | None, what: str) -> list[str]:
    try:
        local = as_local(path)
        if storage is None or (local and (storage.local_path(path) or local.exists())):
            content = Path(local or path).read_bytes()
        elif storage.exists(path):
            with storage.open(path) as stream:
                content = stream.read()
        else:
            raise InputError(f"cannot read the {what} {path}: no such file")
        text = decode(content, choose_encoding(content, None))
    except OSError as error:
        raise unless_outage(error, InputError)(f"cannot read the {what} {path}: {error.strerror}") from None
    except Fault:
        raise InputError(f"{path} is not a CSV file in UTF-8. Save the {what} as one.") from None
    if UNDECODABLE.search(text):
        raise InputError(f"{path} mixes encodings. Save the {what} as UTF-8.")
    return io.StringIO(text, newline="").readlines()


def _split(lines: list[str], heading: str, path: str) -> list[Row]:
    # Rows that people edit are ragged, so only the lines down to the header are evidence of the dialect.
    header_line = next((number for number, line in enumerate(lines, 1) if re.search(heading, line.lower())), 1)
    try:
        dialect, skipped = sniff_dialect(lines[:header_line])
    except Fault:  # its advice, input.delimiter, does not apply to this file
        raise InputError(f"{path}: its header mixes delimiters. Separate the columns with commas.") from None
    try:
        return list(dialect.numbered_rows(lines, skipped))
    except Fault as fault:
        raise InputError(fault.describe(path)) from None
