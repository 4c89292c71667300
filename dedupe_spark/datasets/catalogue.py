"""Invented catalogue records with known duplicates and editions. A fifth share one worldwide extent."""

import numpy as np
import pandas as pd

_WORLDWIDE_SHARE = 0.2
_THEMES = "roads parcels soils wells flood rainfall zoning trees geology habitats census elevation rivers parks".split()
_KINDS = "survey register model inventory outlines index atlas grid".split()
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def generate(rows: int, seed: int = 0) -> pd.DataFrame:
    """With `entity`. A tenth of the datasets have five editions, and a third of the editions a second copy."""
    random = np.random.default_rng(seed)
    places = np.char.capitalize(["".join(name) for name in random.choice(_SYLLABLES, (rows // 10 + 1, 4))])
    datasets = pd.DataFrame({"theme": random.choice(_THEMES, rows), "kind": random.choice(_KINDS, rows)})
    datasets = datasets.assign(place=random.choice(places, rows), year=random.integers(1990, 2020, rows))
    west, south, size = (
        random.uniform(-180, 180, rows),
        random.uniform(-60, 60, rows),
        10 ** random.uniform(-2, 1, rows),
    )
    datasets = datasets.assign(west=west, south=south, size=size).drop_duplicates(["theme", "kind", "place"])
    datasets["is_worldwide"] = random.random(len(datasets)) < _WORLDWIDE_SHARE

    editions = datasets.loc[datasets.index.repeat(np.where(random.random(len(datasets)) < 0.1, 5, 1))]
    editions = editions.assign(year=editions.year + editions.groupby(level=0).cumcount()).reset_index(drop=True)
    copies = editions.loc[editions.index.repeat(1 + (random.random(len(editions)) < 1 / 3))].head(rows)
    is_copy, year = copies.index.duplicated(), copies.year.astype(str)
    west = copies.west + is_copy * copies["size"] * 0.02
    sides = (
        (west + 180) % 360 - 180,
        copies.south,
        (west + copies["size"] + 180) % 360 - 180,
        copies.south + copies["size"],
    )
    first, *rest = (side.round(5).astype(str) for side in sides)
    entity = copies.index.astype(str)
    records = {
        "id": np.arange(len(copies)).astype(str),
        "source": np.where(is_copy, "national", "county"),
        "title": (copies.place + " " + copies.theme + " " + copies.kind + " " + year)
        + np.where(is_copy, " dataset", ""),
        "bbox": np.where(
            copies.is_worldwide, "-180,-90,180,90", first.str.cat([side.to_numpy() for side in rest], ",")
        ),
        "start": year + "-01-01",
        "end": year + "-12-31",
        "doi": np.where(random.random(len(copies)) < 0.2, "10.5555/" + entity, ""),
        "download_url": "https://files.example.org/" + entity,
        "authority": np.where(is_copy, "1", "2"),
        "updated_at": "2026-01-01",
        "entity": entity,
    }
    return pd.DataFrame(
        {name: column if isinstance(column, str) else np.asarray(column) for name, column in records.items()}
    )
