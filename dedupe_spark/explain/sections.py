"""Lay an explanation out: as text for a terminal, or as HTML for a notebook."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dedupe_spark.display import printable
from dedupe_spark.pages.rendering import render

_WIDEST_PADDING = 80


class Section(NamedTuple):
    title: str  # without one, it is left out
    rows: Sequence[Sequence[str]] = ()
    lines: Sequence[str] = ()
    subtitle: str = ""
    file: Sequence[str] = ()  # lines to be copied as they are


def as_text(sections: Sequence[Section]) -> str:
    return "\n\n".join("\n".join(map(printable, _lines(section))) for section in sections if section.title)


def as_html(sections: Sequence[Section]) -> str:
    return render("explanation.html", {"sections": [section for section in sections if section.title]})


def _lines(section: Section) -> Iterator[str]:
    yield from filter(None, (section.title, section.subtitle))
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*section.rows, strict=True)]
    for row in section.rows:
        yield ("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip()
    yield from (f"  {line}" for line in section.lines)
    yield from section.file
