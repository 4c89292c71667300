"""Changes to any labelled set whose right answer is known: the same facts in another shape, and siblings."""

import random
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from dedupe_spark.datasets.labelled_sets import LabelledSet
from dedupe_spark.datasets.vocabulary import Vocabulary


def with_columns_joined(labelled: LabelledSet, columns: Sequence[str]) -> LabelledSet:
    """The first column takes the words of the others."""
    joined = labelled.rows[list(columns)].fillna("").agg(lambda row: " ".join(filter(None, row)), axis=1)
    return replace(labelled, rows=labelled.rows.drop(columns=list(columns[1:])).assign(**{columns[0]: joined}))


def with_date_split(labelled: LabelledSet, column: str) -> LabelledSet:
    """An ISO date, with or without its dashes, as three columns. Any other value is lost."""
    parts = labelled.rows[column].str.extract(r"^(?P<year>\d{4})-?0?(?P<month>\d\d?)-?(?P<day>\d\d)$")
    parts = parts.assign(day=parts.day.str.lstrip("0")).add_prefix(f"{column}_")
    return replace(labelled, rows=labelled.rows.drop(columns=column).join(parts.astype(object)))


def with_junk(labelled: LabelledSet, seed: int = 0) -> LabelledSet:
    """With what a scraper or a loader adds, all of it drawn anew for each row."""
    rng = random.Random(seed)
    makers = {
        "ref": lambda: f"{rng.getrandbits(64):016x}",
        "href": lambda: f"https://example.org/item/{rng.getrandbits(40)}",
        "ts": lambda: (
            f"2026-03-{rng.randint(1, 28):02} {rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}"
        ),
        "hits": lambda: str(int(rng.lognormvariate(4, 1.5))),
        "queue": lambda: rng.choice(("alpha", "beta", "gamma", "delta")),
        "meta": lambda: f'{{"worker": {rng.randrange(16)}, "ms": {rng.randrange(900)}}}',
    }
    junk = {name: [make() for _ in range(len(labelled.rows))] for name, make in makers.items()}
    return replace(labelled, rows=labelled.rows.assign(**junk))


def with_attributes(labelled: LabelledSet, seed: int = 0) -> LabelledSet:
    """With columns that describe each entity, and that are wrong or blank in some share of its rows."""
    rng, entities = random.Random(seed), labelled.rows.entity
    words = Vocabulary(rng)
    choices = {
        "attribute_a": words.labels(8),
        "attribute_b": words.quantities(),
        "attribute_c": list(map(str, range(1990, 2024))),
        "attribute_d": [str(rng.randrange(3000)) for _ in range(30)],
    }
    added = {}
    for name, values in choices.items():
        wrong, blank = rng.choice((0, 0, 0.03, 0.1, 0.25)), rng.choice((0, 0.1, 0.5))
        own = entities.map({entity: rng.choice(values) for entity in entities.unique()})
        added[name] = [
            None if rng.random() < blank else rng.choice(values) if rng.random() < wrong else each for each in own
        ]
    return replace(labelled, rows=labelled.rows.assign(**added))


def with_siblings(labelled: LabelledSet, column: str, share: float = 0.3, seed: int = 0) -> LabelledSet:
    """A share of the entities get a sibling: one of their rows, with another row's value in this column."""
    rng, rows = random.Random(seed), labelled.rows
    filled = rows[rows[column].fillna("") != ""]
    values, taken = filled[column].tolist(), filled.groupby("entity")[column].agg(lambda own: set(own.str.lower()))
    added = filled.drop_duplicates("entity").sample(frac=share, random_state=seed)
    added = added.assign(**{column: [rng.choice(values) for _ in range(len(added))]})
    added = added[
        [value.lower() not in taken[entity] for value, entity in zip(added[column], added.entity, strict=True)]
    ]
    added = added.assign(id=added.id + "-sibling", entity=added.entity + "-sibling")
    return replace(labelled, rows=pd.concat([rows, added], ignore_index=True))
