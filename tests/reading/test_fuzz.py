"""Damage good files at random. Set FUZZ_ROUNDS for a longer run."""

import itertools
import os
import random

import pytest

from dedupe_spark.errors import InputError
from dedupe_spark.reading import pieces
from dedupe_spark.reading.parsing import Rejection
from tests.reading.accounting import assert_nothing_is_lost
from tests.reading.saved_tables import AS_TEXT
from tests.reading.without_spark import parse

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "60"))
SPLINTERS = [bytes([byte]) for byte in b'",;\t|\r\n\\{}[]: \x00\x1a\xff\xc3#1'] + [b"sep=", b"\\ud800", b"\xff\xfe"]
SETTINGS = [{}] * 6 + [{"header_row": 0}, {"header_row": 2}, {"short_rows": "pad"}, {"encoding": "shift_jis"}]


def damaged(content, dice):
    content = bytearray(content)
    for _ in range(dice.randint(1, 6)):
        start = dice.randrange(len(content) + 1)
        end = start + dice.choice([0, 0, 1, 1, 5, 40, 10_000])
        content[start:end] = dice.choice([b"", dice.choice(SPLINTERS), dice.randbytes(2), content[:start]])
    return bytes(content)


def fuzz(path):
    dice, whole = random.Random(path.name), AS_TEXT[path.name]
    assert_nothing_is_lost(whole, parse(path, whole))  # few damaged archives can be read at all
    for _ in range(ROUNDS):
        content = damaged(whole, dice)
        try:
            parsed = parse(path, content, **dice.choice(SETTINGS))
        except InputError as refusal:
            assert str(refusal).startswith(path.name)
        else:
            assert all(reason for _, _, reason in parsed.rejected)
            assert parsed.lines == sorted(parsed.lines)
            assert_nothing_is_lost(content, parsed)


@pytest.mark.parametrize("name", AS_TEXT)
def test_any_damage_ends_in_rows_or_a_refusal(tmp_path, name):
    fuzz(tmp_path / name)


def lose_rows(monkeypatch, keep):
    in_batches = pieces._in_batches
    monkeypatch.setattr(pieces, "_in_batches", lambda rows, width: in_batches(keep(rows), width))


@pytest.mark.parametrize("name", AS_TEXT)
@pytest.mark.parametrize(
    "keep",
    [lambda rows: [], lambda rows: itertools.islice(rows, 1, None), lambda rows: list(rows)[:-1]],
    ids=["every row", "the first", "the last"],
)
def test_the_fuzzer_notices_a_parser_that_drops_rows(tmp_path, monkeypatch, name, keep):
    lose_rows(monkeypatch, keep)
    with pytest.raises(AssertionError, match="rows are lost"):
        fuzz(tmp_path / name)


@pytest.mark.parametrize("name", ["plain.csv", "lines.jsonl"])
def test_the_fuzzer_notices_a_parser_that_drops_rejections(tmp_path, monkeypatch, name):
    lose_rows(monkeypatch, lambda rows: (row for row in rows if not isinstance(row[1], Rejection)))
    with pytest.raises(AssertionError, match="rows are lost"):
        fuzz(tmp_path / name)
