"""The CSV that `label` writes, made to survive a spreadsheet.

A spreadsheet reads `007` as 7, `1-2` as a date and a long number as `1.2E+17`. So the ids stand a second time in the
column `exact_ids`, as JSON, which it leaves alone.
"""

import csv
import io
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from dedupe_spark.values.spreadsheets import guarded
from dedupe_spark.values.text import clipped

_EXACT = "exact_ids"
_IDENTITY = ("left_id", "right_id", "left_source", "right_source")
_MOST_CHARACTERS = 2000
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_OR_TIME = re.compile(rf"(?:\d+|{_MONTH})(?:[-/.: ]+(?:\d+|{_MONTH}|[ap]m))+|{_MONTH}\d+", re.IGNORECASE)


def sheet_text(rows: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # without it Excel takes UTF-8 for the local code page
    writer = csv.writer(text)
    writer.writerow([*(rows[0] if rows else ("pair", "left_id", "right_id", "verdict")), _EXACT])
    for row in rows:
        exact = json.dumps([row[name] for name in _IDENTITY if name in row])
        writer.writerow([*(_cell(value, is_id=name in _IDENTITY) for name, value in row.items()), exact])
    return text.getvalue()


def with_exact_ids(cells: Mapping[str, str]) -> dict[str, str]:
    """An id that a spreadsheet has changed is put back. One that a person has changed is not."""
    try:
        exact = json.loads(cells.get(_EXACT, ""))
    except (ValueError, RecursionError):
        return dict(cells)
    originals = zip(_IDENTITY, exact if isinstance(exact, list) else (), strict=False)
    return dict(cells) | {
        name: original
        for name, original in originals
        if isinstance(original, str) and _is_made_from(cells.get(name, "").strip(), original.strip())
    }


def _cell(value: Any, *, is_id: bool) -> str:
    text = "" if value is None else str(value)
    return guarded(text if is_id else clipped(text, _MOST_CHARACTERS))


def _is_made_from(cell: str, original: str) -> bool:
    if cell.lower() == original.lower():
        return True
    try:
        number, exact = float(cell.replace(",", ".")), float(original.replace(",", "."))
    except ValueError:
        return bool(_DATE_OR_TIME.fullmatch(original) and (_DATE_OR_TIME.fullmatch(cell) or cell.isdecimal()))
    return math.isclose(number, exact, rel_tol=0.05 if "e" in cell.lower() else 1e-14)
