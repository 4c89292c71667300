"""Find the header among a table's first rows, under any title."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dedupe_spark.reading.names import tidy, unique_names
from dedupe_spark.reading.parsing import Fault, check_width

SAMPLE_ROWS = 200
_NUMBER = re.compile(r"(?!(?:19|20)\d\d$)-?\d+(?:[.,]\d+)?")  # a year can be a header


class Row(NamedTuple):
    """The cells of a row, and the lines that it spans."""

    first_line: int
    last_line: int
    cells: list[str]


def is_blank(cells: Sequence[str]) -> bool:
    """Whether a row holds nothing but white space."""
    return not "".join(cells).strip().strip("\x1a")  # DOS ends a file with Ctrl-Z


def extent(cells: Sequence[str]) -> int:
    """How many cells there are up to the last that holds something."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def find_header(rows: Sequence[Row], header_row: int | None, notes: list[str]) -> Row:
    """The header among the first rows that are not blank. With `header_row` 0, it is blank and ends before them."""
    if not rows:
        raise Fault("has no header and no rows.")
    if header_row == 0:
        return Row(0, rows[0].first_line - 1, [""] * len(rows[0].cells))
    if header_row is not None:
        if header := next((row for row in rows if row.first_line == header_row), None):
            return header
        raise Fault("input.header_row names this line, but no row with a value starts on it.", header_row)
    header = _under_titles(rows)
    if number := _first_number(header):
        raise Fault(
            f"this looks like a record rather than a header, since it holds {number}. "
            f"Set input.header_row to the header's line (such as {header.first_line}), or to 0 if there is none.",
            header.first_line,
        )
    if header is not rows[0]:
        notes.append(f"took line {header.first_line} as the header and skipped what is above (see input.header_row).")
    return header


def name_columns(header: Row, width: int) -> tuple[tuple[str, ...], frozenset[str]]:
    """The names of the first `width` columns, and those among them that had no header."""
    check_width(width, header.first_line or None)
    cells = (header.cells + [""] * width)[:width]
    names = tuple(unique_names(cells))
    return names, frozenset(name for name, cell in zip(names, cells, strict=True) if not tidy(cell))


def _under_titles(rows: Sequence[Row]) -> Row:
    margin = min(len(row.cells) - extent(row.cells[::-1]) for row in rows)  # empty columns on the left
    extents = Counter(extent(row.cells) - margin for row in rows)
    usual = max(extents, key=lambda columns: (extents[columns] * columns, columns))
    for index, (row, following) in enumerate(zip(rows, [*rows[1:], None], strict=True)):
        columns = extent(row.cells) - margin
        stands_apart = following is not None and following.first_line > row.last_line + 1
        is_comment = row.cells[0].startswith("#") and len(row.cells[0]) > 1
        is_title = columns < usual and (columns * 2 <= usual or stands_apart or is_comment)
        if not is_title and not _labels_groups(rows[index:], usual):
            # A header with many blanks looks like a title, but then what follows it is a record.
            return rows[0] if _first_number(row) and len(rows[0].cells) == len(row.cells) else row
    return rows[0]


def _labels_groups(rows: Sequence[Row], usual: int) -> bool:
    """Whether the first row is a few labels over the true header, which shows by heading a column of numbers."""
    if len(rows) < 3 or _first_number(rows[1]):
        return False
    labels, names = (sum(bool(cell.strip()) for cell in row.cells) for row in rows[:2])
    return labels * 3 <= usual * 2 and names >= usual and _first_number(rows[2]) is not None


def _first_number(row: Row) -> str | None:
    return next((cell for cell in map(str.strip, row.cells) if _NUMBER.fullmatch(cell)), None)
