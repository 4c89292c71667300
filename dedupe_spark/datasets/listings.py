"""Invented shop listings with known duplicates. A range's models differ by a size, a code, a colour or a tier."""

import random
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from dedupe_spark.datasets.typos import with_typo

_GOODS = """
    mixer grinder sofa desk rucksack projector mower saw radio purifier bicycle duvet pan torch tablet vacuum
""".split()
_TRAITS = """
    ceramic titanium ergonomic travel heavy-duty smart classic turbo silent eco folding magnetic padded
""".split()
_COLOURS = ("black", "white", "grey", "red", "blue")
_PATTER = ("", "", "", "", "clearance", "fast delivery", "official", "2-year guarantee")
_SIZES = (("{} ml", (250, 330, 750)), ("{}W", (40, 600, 1200)), ("{} cm", (30, 45, 120)), ("{}GB", (64, 128, 512)))
_ADD_ONS = ("Pro", "Mini", "Plus", "carry case", "replacement filter")
_COLUMNS = ("brand", "title", "sku", "price", "entity")


def generate(rows: int, seed: int = 1) -> pd.DataFrame:
    rng = random.Random(seed)
    listings = list(islice(_listings(rng, rows), rows))
    rng.shuffle(listings)
    table = pd.DataFrame(listings, columns=list(_COLUMNS))
    return table.assign(id=[f"l{number}" for number in range(rows)])


def scraped(rows: int) -> pd.DataFrame:
    """With the column that `conf/products.yaml` takes its times from."""
    days = pd.date_range("2026-01-01", periods=365).strftime("%Y-%m-%dT06:00:00Z").to_numpy()
    return generate(rows).assign(scraped_at=np.resize(days, rows))


def _name(rng: random.Random) -> str:
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(2, 4))).title()


def _models(rng: random.Random, brands: list[str]) -> Iterator[tuple[str, list[str], float]]:
    """Each model's brand, the words of its title with the optional ones last, and its price."""
    while True:
        brand, price = brands[int(len(brands) * rng.random() ** 2)], rng.uniform(8, 600)
        pattern, sizes = rng.choice(_SIZES)
        parts = {"range": _name(rng), "good": rng.choice(_GOODS), "size": pattern.format(sizes[0]), "colour": "black"}
        prefix, number = _name(rng)[:2].upper(), rng.randint(10, 900)
        parts |= {"code": f"{prefix}-{number}0"} if rng.random() < 0.6 else {}
        features = rng.sample(_TRAITS, rng.randint(0, 3))
        for sibling in range(rng.choice((1, 1, 2, 3))):
            differences = (
                {"size": pattern.format(sizes[sibling])},
                {"colour": _COLOURS[sibling]},
                {"code": f"{prefix}-{number + sibling}0"},
                {"add-on": _ADD_ONS[(number + sibling) % len(_ADD_ONS)]},
            )
            own = parts | (differences[number % len(differences)] if sibling else {})
            yield brand, [*own.values(), *features], price * rng.uniform(0.8, 1.3)


def _listings(rng: random.Random, rows: int) -> Iterator[tuple[str | None, ...]]:
    brands = [_name(rng) for _ in range(max(20, rows // 150))]
    for entity, (brand, words, price) in enumerate(_models(rng, brands)):
        for _ in range(1 + int(rng.expovariate(1.0))):
            kept = [word for word in words if word not in _TRAITS or rng.random() < 0.7]
            kept = [
                with_typo(rng, word) if word.isalpha() and len(word) > 5 and rng.random() < 0.04 else word
                for word in kept
            ]
            kept = [word.replace("-", rng.choice(("-", "", " "))) for word in kept]
            if rng.random() < 0.4:
                rng.shuffle(kept)
            title = " ".join([brand, *kept, rng.choice(_PATTER)]).strip()
            yield (
                brand if rng.random() < 0.85 else None,
                title.upper() if rng.random() < 0.2 else title,
                f"P{entity:08}" if rng.random() < 0.3 else None,
                f"{price * rng.uniform(0.85, 1.15):.2f}" if rng.random() < 0.8 else None,
                f"e{entity}",
            )
