"""Invented catalogues in invented languages, in which each item has siblings that differ from it in one respect."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from dedupe_spark.datasets.typos import with_typo

_ENGLISH_ADDITIONS = ("case", "pro", "refill pack", "spare part", "mini", "cover", "max", "plus")


@dataclass(frozen=True)
class _Item:
    brand: str
    kind: str
    flavour: str
    size: str
    addition: str = ""  # makes it an accessory or another edition


def catalogue(rows: int, duplicates: float, seed: int, *, is_crowded: bool = False) -> pd.DataFrame:
    """`duplicates` is the share of the items that several shops list. The seed also chooses the columns.

    In a crowded one, most brands make most kinds in most flavours.
    """
    rng, table = random.Random(seed), list[dict[str, str | None]]()
    boilerplate, prose = invented_words(rng, 8), invented_words(rng, 600)
    groups, sloppiness = invented_words(rng, 8), rng.choice((0.05, 0.15, 0.3, 0.5))
    for entity, item in enumerate((_crowded_items if is_crowded else _items)(rng, rows)):
        price, code = rng.lognormvariate(3, 0.4), f"{item.brand[:2].upper()}-{rng.randrange(10**5)}"
        about = [item.brand, *random.Random(item.kind).choices(prose, k=15), *rng.choices(prose, k=25)]
        for shop in rng.sample(range(8), rng.choice((2, 2, 3, 4)) if rng.random() < duplicates else 1):
            details = {
                "brand": item.brand,
                "code": code,
                "price": f"{price * rng.uniform(0.9, 1.1):.2f}",
                "category": rng.choice(groups)
                if rng.random() < sloppiness
                else random.Random(item.kind).choice(groups),
                "description": " ".join(word for word in about if rng.random() > 0.05),
            }
            row = {"id": f"r{len(table)}", "shop": f"shop{shop}", "title": _title(rng, item, boilerplate, sloppiness)}
            table.append(
                row
                | {name: each if rng.random() > 0.25 else None for name, each in details.items()}
                | {"entity": f"e{entity}"}
            )
        if len(table) >= rows:
            break
    unwanted = [name for name in ("shop", "brand", "code", "price", "category", "description") if rng.random() < 0.55]
    return pd.DataFrame(table).drop(columns=unwanted)


def invented_words(rng: random.Random, count: int) -> list[str]:
    def word() -> str:
        return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(2, 4)))

    return [word() for _ in range(count)]


def _items(rng: random.Random, rows: int) -> Iterator[_Item]:
    few = 8 + int(rows**0.6)
    brands, flavours, seen = invented_words(rng, few), invented_words(rng, few), set[_Item]()
    kinds = [" ".join(invented_words(rng, rng.randint(1, 3))) for _ in range(few)]
    additions = [*_ENGLISH_ADDITIONS, *(" ".join(invented_words(rng, 2)) for _ in range(few))]
    sizes = ["", "", "", "", "250 g", "500 g", "1 l", "2 l", "64 gb"]
    while True:
        item = _Item(rng.choice(brands), rng.choice(kinds), rng.choice(flavours), rng.choice(sizes))
        siblings = [replace(item, flavour=rng.choice(flavours)) for _ in range(3)]
        siblings += [replace(item, brand=rng.choice(brands)), replace(item, addition=rng.choice(additions))]
        siblings += [replace(item, addition=rng.choice(additions))]
        for each in (item, *rng.sample(siblings, rng.choice((0, 0, 1, 1, 2, 3)))):
            if each not in seen:
                seen.add(each)
                yield each


def _crowded_items(rng: random.Random, rows: int) -> Iterator[_Item]:
    few, size = 1 + round(rows ** (1 / 3)), rng.choice(("", "400 g"))
    kinds = [" ".join(invented_words(rng, rng.randint(1, 3))) for _ in range(few)]
    items = [_Item(*each, size) for each in product(invented_words(rng, few), kinds, invented_words(rng, few))]
    yield from rng.sample(items, len(items))


def _title(rng: random.Random, item: _Item, boilerplate: list[str], sloppiness: float) -> str:
    parts = [item.kind, item.flavour, item.size]
    if rng.random() < sloppiness:
        rng.shuffle(parts)
    words = " ".join([item.brand, *parts, item.addition, rng.choice(boilerplate) * (rng.random() < sloppiness)]).split()
    return " ".join(with_typo(rng, word) if len(word) > 5 and rng.random() < sloppiness / 8 else word for word in words)
