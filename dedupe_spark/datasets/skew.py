"""Listings with the kinds of skew that stall a deduplicator. Each table has as many rows as the plain one."""

from collections.abc import Callable

import numpy as np
import pandas as pd

_COMPOUNDS = (
    "lumen feld, bed side, lamp shade, hard wood, hand made, down light, foot switch, goose neck, "
    "rust proof, day light, over head, book case"
).split(", ")
_CHAIN_WORDS = 8


def one_title(rows: pd.DataFrame) -> pd.DataFrame:
    """A tenth of the listings, all of different things, share a title."""
    return _replaced(rows, len(rows) // 10, title="Wireless noise cancelling headphones with microphone", sku=None)


def one_brand(rows: pd.DataFrame) -> pd.DataFrame:
    """Half of the products are of one brand, in the title as in the column."""
    chosen = pd.util.hash_array(rows.entity.to_numpy()) % 2 == 0
    titles = rows.title.str.replace(r"^\w+(?=,? )(?! not found)", "Omnicorp", regex=True)
    return rows.assign(
        title=titles.where(chosen, rows.title), brand=rows.brand.mask(chosen & rows.brand.notna(), "Omnicorp")
    )


def one_sku(rows: pd.DataFrame) -> pd.DataFrame:
    """One SKU is on a tenth as many different products as there are rows."""
    chosen = rows.index.isin(rows.drop_duplicates("entity").index[: len(rows) // 10])
    return rows.assign(sku=rows.sku.mask(chosen, "SK-100200"))


def one_chain(rows: pd.DataFrame) -> pd.DataFrame:
    """A twentieth of the listings each add a word to the one before, or drop one: all linked, and the ends unlike."""
    count = len(rows) // 20
    words = _words(count + _CHAIN_WORDS)
    titles = [" ".join(words[at // 2 : (at + 1) // 2 + _CHAIN_WORDS]) for at in range(count)]
    return _replaced(rows, count, title=titles, brand="Chainco", sku=None)


def one_clique(rows: pd.DataFrame) -> pd.DataFrame:
    """A twentieth of the listings are one product, in thousands of spacings of the same words, at many prices."""
    count, rng = len(rows) // 20, np.random.default_rng(0)
    titles = [
        " ".join(words.replace(" ", "") if way >> bit & 1 else words for bit, words in enumerate(_COMPOUNDS))
        for way in rng.permutation(max(count, 1 << len(_COMPOUNDS)))[:count].tolist()
    ]
    prices = rng.uniform(80, 120, count).round(2).astype(str)
    return _replaced(rows, count, title=titles, brand="Lumenfeld", sku=None, price=prices, entity="clique")


SKEWS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    skew.__name__.replace("_", " "): skew for skew in (one_title, one_brand, one_sku, one_chain, one_clique)
}


def _replaced(rows: pd.DataFrame, count: int, **values: object) -> pd.DataFrame:
    changed = rows.iloc[:count].assign(entity=lambda some: "alone " + some.id).assign(**values)
    return pd.concat([changed, rows.iloc[count:]])


def _words(count: int) -> list[str]:
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (count, 8), np.uint8)
    return letters.view("S8").ravel().astype(str).tolist()
