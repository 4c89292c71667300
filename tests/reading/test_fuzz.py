"""Damage good files at random. Set FUZZ_ROUNDS for a longer run."""

import os
import random

import pytest

from dedupe_spark.errors import InputError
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


@pytest.mark.parametrize("name", AS_TEXT)
def test_any_damage_ends_in_rows_or_a_refusal(tmp_path, name):
    dice = random.Random(name)
    for _ in range(ROUNDS):
        try:
            parsed = parse(tmp_path / name, damaged(AS_TEXT[name], dice), **dice.choice(SETTINGS))
        except InputError as refusal:
            assert str(refusal).startswith(name)
        else:
            assert all(reason for _, _, reason in parsed.rejected)
            assert parsed.lines == sorted(parsed.lines)
