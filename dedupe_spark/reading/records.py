"""What the parsers of CSV, JSON and workbooks have in common, and the limits they keep."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple, Protocol

MAX_FIELD_CHARACTERS = 16_000_000
MAX_COLUMNS = 2_000
MAX_NESTING = 64
MAX_WORKBOOK_BYTES = 1 << 30
PREFIX_BYTES = 1 << 20


class Fault(Exception):
    """Damage that spoils the whole file, not just a row. Whoever knows the file's name adds it."""

    def __init__(self, message: str, line: int | None = None, is_cut_short: bool = False) -> None:
        super().__init__(message, line, is_cut_short)
        self.message = message
        self.line = line
        self.is_cut_short = is_cut_short  # more text might have mended it

    def describe(self, name: str, lines_before: int = 0) -> str:
        place = name if self.line is None else f"{name} line {self.line + lines_before}"
        return f"{place}: {self.message}"


class Rejection(NamedTuple):
    raw: str
    reason: str


Record = tuple[int, list[str] | Rejection]
"""A line number, and the cells that start on it. An empty cell is an empty string."""


@dataclass
class Tally:
    """What a parser learns on its way through a stream."""

    columns: list[str]
    lines: int = 0
    has_unicode: bool = False
    undecodable: bytes = b""
    rows: int = 0
    rejected: int = 0
    first_rejection: tuple[int, str] | None = None
    filled: set[str] = field(default_factory=set)
    fault: Fault | None = None


class Layout(Protocol):
    """How one file is laid out. It is worked out on the driver and sent to the executors."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def unnamed(self) -> frozenset[str]:
        """The columns with a blank header, which exist only if they hold a value."""

    @property
    def encoding(self) -> str: ...

    def records(self, stream: BinaryIO, tally: Tally, is_start: bool = True) -> Iterator[Record]:
        """Every row of the stream. A parser that meets new columns appends them to the tally's."""


def check_width(columns: int, line: int | None = None) -> None:
    if columns > MAX_COLUMNS:
        raise Fault(f"has more than {MAX_COLUMNS:,} columns, which is the limit.", line)


def too_long(line: int) -> Fault:
    return Fault(f"a line or field is longer than {MAX_FIELD_CHARACTERS:,} characters, which is the limit.", line)
