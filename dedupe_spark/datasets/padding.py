"""Bury a labelled set in unrelated rows, as a small part of a large table is."""

import random
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from dedupe_spark.datasets.labelled_sets import LabelledSet

PADDING = "padding-"  # begins the id, and the entity, of each added row
_SYLLABLES = ["".join(each) for each in product("bcdfghjklmnprstvwz", "aeiou", ("", "n", "r", "x"))]
_VOCABULARY = 300_000
_FEW_VALUES = 60
_PIECE = re.compile(r"([^\W\d_]{3,})|(\d+)|[^\W\d_]{1,2}")
_MOST_CHARACTERS = 300
_DEGREES = r"-?\d{1,3}\.\d{3,}"
_DATE = re.compile(r"(\d{4})-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}|(?:19|20)\d\d$")


def padded(labelled: LabelledSet, rows: int, seed: int = 0) -> LabelledSet:
    """With that many more rows, each an entity of its own.

    A value has the form of one in its column, with invented words and other digits. A column of few values keeps its
    real ones, a date its year and a coordinate its degrees.
    No added row equals another.
    """
    rng, real = random.Random(seed), labelled.records.drop(columns="id")
    words = ["".join(rng.choices(_SYLLABLES, k=rng.choice((2, 3, 3)))) for _ in range(_VOCABULARY)]

    def invented(piece: re.Match[str]) -> str:
        if piece[1]:
            return words[int(_VOCABULARY * rng.random() ** 3)].title()
        if piece[2]:
            return str(rng.randrange(10 ** len(piece[2]))).zfill(len(piece[2]))
        return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=len(piece[0])))

    def of_another_day(date: re.Match[str]) -> str:
        day, month = f"{rng.randint(1, 28):02}", f"{rng.randint(1, 12):02}"
        return f"{date[1]}-{month}-{day}" if date[1] else date[0]

    columns, draws = {}, np.random.default_rng(seed)
    for name, values in real.items():
        drawn = values.iloc[draws.integers(len(values), size=rows + rows // 10)].tolist()
        if values.dropna().str.match(_DATE).mean() > 0.8:
            drawn = [each and _DATE.sub(of_another_day, each) for each in drawn]
        elif values.dropna().str.fullmatch(_DEGREES).mean() > 0.8:
            drawn = [each and re.sub(r"\.\d+", lambda _: f".{rng.randrange(10**6):06}", each) for each in drawn]
        elif values.nunique() > _FEW_VALUES:
            drawn = [each and _PIECE.sub(invented, each[:_MOST_CHARACTERS]) for each in drawn]
        columns[name] = drawn
    added = pd.DataFrame(columns)
    added = added.drop_duplicates(added.columns.difference(["source"])).head(rows)
    ids = [f"{PADDING}{number}" for number in range(len(added))]
    return replace(labelled, rows=pd.concat([labelled.rows, added.assign(id=ids, entity=ids)], ignore_index=True))
