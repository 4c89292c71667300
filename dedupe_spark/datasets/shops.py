"""Invented shops that list the same coded models, each in a wording of its own and with its own choice of facts."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from string import ascii_uppercase

import pandas as pd

from dedupe_spark.datasets.siblings import invented_words

_FIGURES = (("{} cm", (40, 55, 60, 80)), ("{} W", (600, 900, 1200, 2000)), ("{} kg", (2, 5, 7, 9)))
_ACCESSORIES = ("case for", "cover for", "spare part for", "remote for")


@dataclass(frozen=True)
class _Model:
    brand: str
    prefix: str
    number: str
    facts: tuple[str, ...]
    accessory: str = ""


@dataclass(frozen=True)
class _Shop:
    name: str
    layout: tuple[str | int, ...]  # its phrases, and the place of each fact that it shows; -1 is the code
    spacing: str
    steadiness: float  # how often a title has each part

    @classmethod
    def drawn(cls, rng: random.Random, facts: int) -> "_Shop":
        phrases = [" ".join(invented_words(rng, rng.randint(1, 4))) for _ in range(rng.randint(0, 3))]
        layout: list[str | int] = [-1, *phrases, *(place for place in range(facts) if rng.random() < 0.6)]
        rng.shuffle(layout)
        return cls(invented_words(rng, 1)[0], tuple(layout), rng.choice(("", "", "-", " ")), rng.choice((1, 0.9, 0.6)))

    def title(self, rng: random.Random, model: _Model) -> str:
        code = model.prefix + self.spacing + model.number
        parts = (
            code if part == -1 else model.facts[part] if isinstance(part, int) else part
            for part in self.layout
            if part == -1 or rng.random() < self.steadiness
        )
        return " ".join([model.accessory, model.brand, *parts]).strip()


def coded_models(rows: int, seed: int) -> pd.DataFrame:
    """The seed also chooses whether the shop has a column. A series' models share all but a part of their code."""
    rng, table = random.Random(seed), list[dict[str, str]]()
    choices = [[form.format(each) for each in values] for form, values in _FIGURES]
    choices += [invented_words(rng, rng.randint(2, 5)) for _ in range(3)]
    shops = [_Shop.drawn(rng, len(choices)) for _ in range(rng.choice((2, 3, 4, 8)))]
    for entity, model in enumerate(_models(rng, invented_words(rng, 2 + rows // 150), choices)):
        for shop in rng.sample(shops, min(rng.choice((1, 1, 2, 2, 3, 4)), len(shops))):
            title = shop.title(rng, model)
            table.append({"id": f"r{len(table)}", "shop": shop.name, "title": title, "entity": f"e{entity}"})
        if len(table) >= rows:
            break
    return pd.DataFrame(table).drop(columns=["shop"] * (rng.random() < 0.4))


def _models(rng: random.Random, brands: list[str], choices: list[list[str]]) -> Iterator[_Model]:
    seen = set[tuple[str, str]]()
    while True:
        brand, prefix = rng.choice(brands), "".join(rng.choices(ascii_uppercase, k=rng.randint(2, 3)))
        facts, series = [rng.choice(each) for each in choices], rng.choice(("", rng.choice(ascii_uppercase)))
        for _ in range(rng.choice((1, 2, 4, 8))):
            place = rng.randrange(len(choices))
            facts[place] = rng.choice(choices[place])
            number = f"{rng.choice((24, 32, 46))}{series}{rng.randrange(10, 99)}0"
            if (prefix, number) not in seen:
                seen.add((prefix, number))
                yield (model := _Model(brand, prefix, number, tuple(facts)))
                if rng.random() < 0.03:
                    yield replace(model, facts=("",) * len(facts), accessory=rng.choice(_ACCESSORIES))
