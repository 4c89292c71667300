"""Invented tables of any subject, whose things come in families of siblings, and whose copies vary in other ways."""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from dedupe_spark.datasets.subjects import Column, Level, Subjects
from dedupe_spark.datasets.typos import with_typo


@dataclass(frozen=True)
class _Wear:
    """How often a copy is written otherwise, in each way."""

    recased: float
    mistyped: float
    blank: float
    cut_short: float
    padded: float  # with a shop's boilerplate
    reworded: float
    wrong: float

    @classmethod
    def drawn(cls, rng: random.Random) -> "_Wear":
        rates = ((0.1, 0.3, 0.5), (0.1, 0.3), (0, 0.1, 0.3), (0, 0, 0.2), (0, 0, 0, 0.4), (0,) * 5 + (0.4,))
        if rng.random() < 0.07:  # as when one file is loaded twice
            return cls(0, 0, 0, 0, 0, 0, 0)
        if rng.random() < 0.15:  # as when many hands write of one thing
            return cls(0.5, 0.3, 0.3, 0.2, 0.7, 0.7, rng.choice((0, 0.05, 0.15, 0.3)))
        return cls(*map(rng.choice, (*rates, (0,) * 9 + (0.1,))))


def families(things: int, seed: int, duplicates: float | None = None) -> pd.DataFrame:
    """The seed chooses the subject, the script, the headers and the wear. `duplicates` of the things have copies."""
    rng = random.Random(seed)
    subjects = Subjects(rng, things)
    columns, wear, boilerplate = subjects.any(), _Wear.drawn(rng), subjects.words.words(4)
    drawn, most_copies = rng.choice((0, 0.03, 0.1, 0.2, 0.2, 0.3, 0.7)), rng.choice((1, 1, 1, 2, 5))
    duplicates, rows, last = drawn if duplicates is None else duplicates, [], list[str]()
    for entity, values in zip(range(things), _things(rng, columns), strict=False):
        for copy in range(1 + (rng.random() < duplicates) * rng.randint(1, most_copies)):
            last = [
                _of_copy(rng, *each, is_first=not copy)
                for each in zip(columns, values, last if copy else values, strict=True)
            ]
            row = _written(columns, last)
            shown = [each for each in columns if not each.in_title]
            rows.append([*(_worn(rng, shown, row, wear, boilerplate) if copy else row), f"e{entity}"])
    table = pd.DataFrame(rows, columns=[*_headers(rng, columns), "entity"], dtype=object)
    return table.assign(id=[f"r{at}" for at in range(len(table))])


def _things(rng: random.Random, columns: list[Column]) -> Iterator[list[str]]:
    with_siblings, most = rng.choice((0, 0.1, 0.3, 0.6, 1)), rng.choice((2, 2, 4, 8, 20))
    seen: set[tuple[str, ...]] = set()
    while True:
        family = [each.draw(rng) for each in columns]
        for member in range(rng.randint(2, most) if rng.random() < with_siblings else 1):
            values = [
                column.draw(rng) if member and column.level is not Level.FAMILY and _is_drawn(rng, column) else value
                for column, value in zip(columns, family, strict=True)
            ]
            telling = (each.is_naming or each.level is Level.AXIS for each in columns)
            if (identity := tuple(value for value, tells in zip(values, telling, strict=True) if tells)) not in seen:
                seen.add(identity)
                yield values


def _is_drawn(rng: random.Random, column: Column) -> bool:
    return rng.random() < (0.7 if column.level is Level.AXIS else 0.9)


def _of_copy(rng: random.Random, column: Column, value: str, last: str, *, is_first: bool) -> str:
    if column.level is Level.COPY:
        return column.draw(rng)
    if is_first or rng.random() >= column.redrawn:
        return value
    return column.drift(last) if column.drift else column.draw(rng)


def _written(columns: list[Column], values: list[str]) -> list[str]:
    """The first column names the thing."""
    endings = [value for column, value in zip(columns, values, strict=True) if column.in_title and value]
    title, *rest = (value for column, value in zip(columns, values, strict=True) if not column.in_title)
    return [" ".join([title, *endings]), *rest]


def _worn(
    rng: random.Random, columns: list[Column], row: list[str], wear: _Wear, boilerplate: list[str]
) -> Iterator[str | None]:
    for column, value in zip(columns, row, strict=True):
        words, often = value.split(), 1 if column.is_naming else 0.3
        if not column.is_naming and rng.random() < wear.wrong:
            words = column.draw(rng).split()
        if (
            words[at := rng.randrange(len(words))].isalpha()
            and len(words[at]) > 5
            and rng.random() < wear.mistyped * often
        ):
            words[at] = with_typo(rng, words[at])
        if column.level is Level.FAMILY and not column.is_naming and rng.random() < wear.cut_short:
            words = words[: max(len(words) - 1, 1)] if value[0].isalpha() else words
        if column.is_naming and len(words) > 2:
            if rng.random() < wear.reworded:
                words = rng.sample(words, len(words) - (len(words) > 4))
            words += [rng.choice(boilerplate)] * (rng.random() < wear.padded)
        text = " ".join(words)
        text = (
            rng.choice((text.upper(), text.lower()))
            if "/" not in text and rng.random() < wear.recased * often
            else text
        )
        is_optional = not column.is_naming and column.level is not Level.AXIS
        yield None if is_optional and rng.random() < wear.blank else text


def _headers(rng: random.Random, columns: list[Column]) -> list[str]:
    """In many tables few headers are in a language that inference knows."""
    known, headers = rng.choice((0, 0, 0.5, 1, 1)), list[str]()
    for at, column in enumerate(each for each in columns if not each.in_title):
        header = rng.choice(column.headers.split())
        headers.append(header if rng.random() < known and header not in headers else f"c{at}")
    return headers
