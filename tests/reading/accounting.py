"""Check a parser's result against the file itself, so that no row can go missing in silence."""

import gzip
import io
import json
import re

import openpyxl

from dedupe_spark.reading.decoding import as_text
from dedupe_spark.reading.delimited import DelimitedLayout
from dedupe_spark.reading.workbook import SheetLayout

_LINE_END = re.compile(r"\r\n|\r|\n")
_STRING_OR_SLACK = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=[\s\ufeff]*[\]}])|[\s\ufeff]')


def assert_nothing_is_lost(content, parsed):
    """Each line below the header that is not blank, or each record of a JSON document, is in one row or rejection."""
    layout = parsed.layout
    starts = sorted(parsed.lines + [line for line, _, _ in parsed.rejected])
    if isinstance(layout, SheetLayout):
        assert starts == _filled_rows(content, layout), "rows are lost"
        return
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    text = as_text(io.BytesIO(content), layout.encoding).read().removeprefix("\ufeff")
    lines = dict(enumerate(_LINE_END.split(text), 1))
    if isinstance(layout, DelimitedLayout):
        filler = re.compile(rf'[\s"\x1a{re.escape(layout.dialect.delimiter)}]*')
        filled = {n for n, line in lines.items() if n > layout.lines_before_rows and not filler.fullmatch(line)}
        covered = _covered_lines(parsed)
        assert len(covered) == len(set(covered)), "lines are read twice"
        assert not filled - set(covered), "rows are lost"
    elif layout.is_lines:
        assert starts == [number for number, line in lines.items() if line.strip()], "rows are lost"
    else:
        assert len(starts) == _count_records(text, layout.is_wrapped), "rows are lost"


def _covered_lines(parsed):
    texts = [(line, ",".join(filter(None, row))) for line, row in zip(parsed.lines, parsed.rows, strict=True)]
    texts += [(line, raw) for line, raw, _ in parsed.rejected]
    return [line + offset for line, text in texts for offset in range(len(_LINE_END.split(text)))]


def _filled_rows(content, layout):
    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True)[layout.sheet]
    rows = enumerate(sheet.iter_rows(min_row=1, values_only=True), 1)
    return [number for number, row in rows if number > layout.header_row and any(cell is not None for cell in row)]


def _count_records(text, is_wrapped):
    """The reader allows a trailing comma, any white space, and several documents in one file."""
    text = _STRING_OR_SLACK.sub(lambda found: found[1] or " ", text)
    decoder, count = json.JSONDecoder(object_pairs_hook=tuple), 0
    while text := text.lstrip():
        value, end = decoder.raw_decode(text)
        text = text[end:]
        if is_wrapped and isinstance(value, tuple):
            lists = [each for _, each in value if isinstance(each, list) and each and isinstance(each[0], tuple)]
            count += sum(map(len, lists))
        else:
            count += len(value) if isinstance(value, list) else 1
    return count
