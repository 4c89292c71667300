"""Run the driver's sniffing and the executors' parser in this process."""

from typing import NamedTuple

from dedupe_spark.config.input import InputConfig
from dedupe_spark.errors import InputError
from dedupe_spark.reading import open_input
from dedupe_spark.reading.names import match_key
from dedupe_spark.reading.parsing import Layout, Tally
from dedupe_spark.reading.pieces import cut, parse_piece


class Parsed(NamedTuple):
    columns: list[str] | None
    rows: list[list[str | None]]
    lines: list[int]
    rejected: list[tuple[int, str, str]]
    warnings: list[str]
    layout: Layout


def parse(path, content=None, piece_bytes=1 << 40, **settings):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    opened = open_input([str(path)], InputConfig(**settings))
    (text,) = opened._files
    slots = [match_key(name) for name in text.layout.columns]
    kept = [slots.index(match_key(name)) for name in opened.columns or text.layout.columns]
    parsed, lines_before = Parsed(opened.columns, [], [], [], opened._warnings, text.layout), 0
    for piece in cut(text, piece_bytes):
        tally = Tally(list(text.layout.columns))
        for batch in parse_piece(0, piece, piece.open, slots, tally):
            for row in batch.to_pylist():
                if row["reason"]:
                    parsed.rejected.append((row["line"] + lines_before, row["raw"], row["reason"]))
                else:
                    parsed.rows.append([row[f"cell_{slot}"] for slot in kept])
                    parsed.lines.append(row["line"] + lines_before)
        if tally.fault:
            raise InputError(tally.fault.describe(path.name, lines_before))
        lines_before += tally.lines
    return parsed
