import datetime
import io
import json
import zipfile

import openpyxl
import pytest

from dedupe_spark.errors import InputError
from dedupe_spark.reading import workbook as workbook_module
from tests.reading.saved_tables import AS_TEXT, HEADER, ROWS, workbook
from tests.reading.without_spark import parse


def test_json_values_stay_as_written_and_nested_fields_get_paths(tmp_path):
    line = '{"id": 9007199254740993, "p": {"amount": 1.50, "on": true}, "tags": ["é", 1e400, {"a": null}], "id": "x"}'
    parsed = parse(tmp_path / "a.jsonl", line + '\n{"ID": "0042"}')
    assert parsed.columns == ["id", "p.amount", "p.on", "tags", "id_2"]
    assert parsed.rows == [["9007199254740993", "1.50", "true", '["é",1e400,{"a":null}]', "x"], ["0042", *[None] * 4]]


def test_bad_json_lines_are_rejected(tmp_path):
    parsed = parse(tmp_path / "a.jsonl", '{"id": \n{"id": 1}\n\n[1]\n{"id": "\\ud800"}\n{"id": "\\ud83d\\ude00"}')
    assert parsed.rows == [["1"], ["😀"]]
    assert [line for line, _, _ in parsed.rejected] == [1, 4, 5]


def test_a_json_array_longer_than_the_buffer_is_streamed(tmp_path):
    records = [{"id": number, "text": "x" * (number % 300)} for number in range(15_000)]
    parsed = parse(tmp_path / "a.json", json.dumps(records, indent=1))
    assert parsed.rows == [[str(record["id"]), record["text"] or None] for record in records]
    assert parsed.lines[-1] == 2 + 4 * 14_999


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[{"id": 1},\n{"id": 2', "line 2: is truncated"),
        ("a.json", '[{"id": 1},\n{"id": 2}', "line 2: is truncated"),
        ("a.json", '[{"id": 1},\n{id: 2},\n{"id": 3333333333}]', "line 2: is not valid JSON"),
        ("a.json", '{"new": [{"id": 1}], "old": [{"id": 2}]}', '"new" and "old"'),
        ("a.jsonl", '{"a":' * 65 + "1" + "}" * 65, "64 levels"),
        ("a.jsonl", '{"a":' + "[" * 100_000, "64 levels"),
        ("a.json", '[{"id": 1},\n{"a":' + "[" * 64 + "]" * 64 + "}]", "line 2: is nested"),
        ("a.jsonl", "".join(f'{{"k{number}": 1}}\n' for number in range(2001)), "line 2001: .* 2,000 columns"),
        ("a.xlsx", AS_TEXT["book.xlsx"][:2000], "truncated"),
        ("a.xlsx", workbook(A=[HEADER, *ROWS], B=[HEADER, *ROWS]), "input.sheet to one of 'A', 'B'"),
        ("a.parquet", "id,title\n", "not parquet"),
    ],
    ids=range(11),
)
def test_a_damaged_or_ambiguous_file_is_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        parse(tmp_path / name, content)


@pytest.mark.parametrize("sheet", ["stock ", 2])
def test_a_sheet_is_chosen_by_name_or_number(tmp_path, sheet):
    content = workbook(Old=[HEADER, ROWS[0]], Stock=[HEADER, *ROWS])
    assert parse(tmp_path / "a.xlsx", content, sheet=sheet).rows == ROWS


def test_workbook_cells_become_text_without_rounding(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(list("abcdefg"))
    book.active.append([42, 19.9, 1.256, 0.1 + 0.2, datetime.date(2026, 1, 2), datetime.datetime(2026, 1, 2, 3), True])
    for cell, number_format in zip(book.active[2], ["0000", "0.00", "0.00"], strict=False):
        cell.number_format = number_format
    book.save(tmp_path / "a.xlsx")
    assert parse(tmp_path / "a.xlsx").rows == [
        ["0042", "19.90", "1.256", "0.3", "2026-01-02", "2026-01-02 03:00:00", "TRUE"]
    ]


def test_a_workbook_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_module, "MAX_WORKBOOK_BYTES", 1 << 20)
    content = io.BytesIO(AS_TEXT["book.xlsx"])
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * (1 << 20))
    with pytest.raises(InputError, match="unpacks to more than"):
        parse(tmp_path / "a.xlsx", content.getvalue())
