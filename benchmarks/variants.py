"""Many tables from one labelled set, so that the score meets tables unlike any of the sets."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import pandas as pd

from dedupe_spark.config.models import Config
from dedupe_spark.datasets import listings, siblings
from dedupe_spark.datasets.labelled_sets import LabelledSet
from dedupe_spark.datasets.people import businesses, people
from dedupe_spark.datasets.shops import coded_models
from dedupe_spark.datasets.typos import with_typo
from dedupe_spark.field_types.base import Trait
from dedupe_spark.pipeline.in_memory import load_table

WHOLE, CLEAN = "whole", "clean"
# How much each variant counts in a fit.
WEIGHTS = {
    WHOLE: 3,
    CLEAN: 1,
    "few": 1,
    "no sources": 1,
    "twos": 0.7,
    "text": 0.7,
    "small": 0.3,
    "tiny": 0.1,
    "worn": 0.6,
    "invented": 0.3,
    "invented clean": 0.4,
}
# They have the hard cases that the public sets lack: households, branches, accessories and flavours.
_INVENTED: dict[str, Callable[[int, int], pd.DataFrame]] = {
    "invented people": lambda rows, seed: people(rows, 0.04 * (1 + seed % 4), 100 + seed),
    "invented voters": lambda rows, seed: people(rows, 0.08, 200 + seed).drop(
        columns=["address", "born", "phone", "email"]
    ),
    "invented businesses": lambda rows, seed: businesses(rows, 0.05, 300 + seed),
    "invented listings": lambda rows, seed: listings.generate(rows, 400 + seed).drop(columns=["sku"] * (seed % 4 < 2)),
    "invented catalogues": lambda rows, seed: siblings.catalogue(rows, 0.5, 500 + seed),
    "invented ranges": lambda rows, seed: siblings.catalogue(rows, 0.6, 700 + seed, is_crowded=True),
    "invented shelves": lambda rows, seed: siblings.catalogue(rows // 3 + 8, 0.3, 600 + seed),
    "invented shops": lambda rows, seed: coded_models(rows, 800 + seed),
    "invented dealers": lambda rows, seed: coded_models(rows, 900 + seed),
}
_INVENTED_ROWS = (15, 30, 60, 120, 300, 1000, 3000)
_WORN_ROWS = 2500
_WEARS = ((1, 1), (0.4, 1), (0.15, 1), (1, 4), (1, 15))  # the share that keeps its duplicates; copies of each row


def invented_sets() -> list[LabelledSet]:
    return [LabelledSet(name, make(6000, 0)) for name, make in _INVENTED.items()]


def variants_of(labelled: LabelledSet) -> Iterator[tuple[str, LabelledSet]]:
    yield from ((WHOLE, labelled), (CLEAN, labelled.thinned(0)))
    if make := _INVENTED.get(labelled.name):
        for seed, (rows, share) in enumerate(product(_INVENTED_ROWS, (0, 0.05, 0.3, 1, 1)), 1):
            table = replace(labelled, rows=make(rows, seed)).thinned(share, seed)
            yield "invented" if share else "invented clean", table.renamed() if seed % 2 else table
        return
    if labelled.pairs is not None:  # too few of a part's pairs would have a label
        return
    medium = labelled.sampled(6000)
    yield "few", labelled.thinned(0.12).sampled(5000)
    if labelled.one_per_source:
        yield "no sources", replace(medium, one_per_source=False, rows=medium.rows.drop(columns="source"))
    elif (is_later := medium.rows.groupby("entity").cumcount() > 1).mean() > 0.2:
        yield "twos", replace(medium, rows=medium.rows[~is_later])
    yield "small", replace(labelled.thinned(0.6).sampled(300), one_per_source=False)
    config = load_table(medium.records, medium.config).config
    for seed in range(8):
        tiny = neighbours(labelled.thinned(0.5, seed), config, 8 + 12 * seed, random.Random(seed))
        if 4 < len(tiny.rows) < 300:
            yield "tiny", replace(tiny, one_per_source=False)
    if len(config.compared) > 2:
        yield "text", _as_one_text(labelled.thinned(0.6, seed=2).sampled(4000), config)
    for seed, (share, copies) in enumerate(_WEARS):
        yield "worn", _worn(labelled, config, share, 1 if labelled.cross_source else copies, seed)


def _naming(config: Config) -> list[str]:
    return [config.main_title] if config.main_title else config.of_type(Trait.NAME)


def neighbours(labelled: LabelledSet, config: Config, size: int, rng: random.Random) -> LabelledSet:
    """About so many rows. Neighbours in the alphabet are as easily confused as the entities of the whole set."""
    rows = labelled.rows
    names = rows.groupby("entity")[_naming(config)[0]].first().fillna("").str.lower()
    entities, count = names.sort_values(kind="stable").index, max(len(names) * size // len(rows), 3)
    start = rng.randrange(max(len(entities) - count, 1))
    return replace(labelled, rows=rows[rows.entity.isin(entities[start : start + count])])


def _as_one_text(labelled: LabelledSet, config: Config) -> LabelledSet:
    rows, similar = labelled.rows, config.candidates.similar or ()
    columns = [name for name in similar if config.fields[name].is_of(Trait.WORDED, "date") and name in rows][:6]
    text = rows[columns].fillna("").agg(lambda row: " ".join(dict.fromkeys(" ".join(row).split())), axis=1)
    kept = ["id", "entity", *["source"] * labelled.cross_source]
    return replace(labelled, one_per_source=False, rows=rows[kept].assign(title=text))


def _worn(labelled: LabelledSet, config: Config, share: float, copies: int, seed: int) -> LabelledSet:
    """With fewer columns, other sizes of group, and words lost, mistyped and added."""
    rng = random.Random(f"{labelled.name}{seed}")
    naming = _naming(config)
    fields = [name for name in config.compared if name in naming or rng.random() > 0.35]
    is_unique = labelled.one_per_source and copies == 1 and rng.random() < 0.6
    has_source = (
        is_unique or labelled.cross_source or ("source" in labelled.rows and copies == 1 and rng.random() < 0.5)
    )
    columns = [column for name in fields for column in config.columns_of(name)]
    rows = labelled.rows[["id", "entity", *["source"] * has_source, *columns]]
    part, size = replace(labelled, rows=rows), max(_WORN_ROWS // copies, 25 * len(rows) // rows.entity.nunique())
    part = neighbours(part, config, size, rng) if copies > 1 or rng.random() < 0.5 else part.sampled(size, seed)
    rows = part.thinned(share, seed).rows
    if copies > 1:
        repeats = {entity: 1 + int(rng.expovariate(1 / copies)) for entity in rows.entity.unique()}
        rows = rows.loc[rows.index.repeat(rows.entity.map(repeats))].sample(frac=1, random_state=0).head(3000)
    rows = rows.assign(id=[f"r{at}" for at in range(len(rows))])
    loss = rng.choice((0.1, 0.2, 0.3) if copies > 1 else (0, 0.05, 0.15, 0.25))
    typos, padding = rng.choice((0, 0.2, 0.6)) * loss, rng.choice((0, 10, 20)) * loss
    for name in (name for name in fields if name in rows):
        values, is_worded = rows[name].dropna().tolist() or ["x"], config.fields[name].is_of(Trait.WORDED)
        wear = _wear_of_words(rng, values, loss * is_worded, typos, padding * (name == config.main_title))
        wrong, blank = (
            (0, 0) if name in naming else (rng.choice((0, 0, 0.2, 0.6)) * (loss > 0), rng.choice((0, 0.1, 0.4)))
        )
        rows[name] = [
            None
            if not isinstance(value, str) or rng.random() < blank
            else wear(rng.choice(values) if rng.random() < wrong else value)
            for value in rows[name]
        ]
    return replace(labelled, rows=rows, one_per_source=is_unique)


def _wear_of_words(
    rng: random.Random, values: list[str], loss: float, typos: float, padding: float
) -> Callable[[str], str]:
    known = list(dict.fromkeys(" ".join(values).split())) or ["x"]
    boilerplate = [rng.choice(known)[::-1] for _ in range(150)]

    def is_kept(place: int, word: str) -> bool:
        return rng.random() > loss * (0.3 if place < 2 or any(map(str.isdigit, word)) else 1.3)

    def filler() -> str:
        return boilerplate[int(150 * rng.random() ** 2)] if rng.random() < 0.85 else str(rng.randrange(10**6))

    def wear(value: str) -> str:
        words = value.split()
        words = [word for place, word in enumerate(words) if len(words) < 3 or is_kept(place, word)] or words
        words = [with_typo(rng, word) if len(word) > 3 and rng.random() < typos else word for word in words]
        return " ".join(words + [filler() for _ in range(int(padding * rng.expovariate(1)))])

    return wear
