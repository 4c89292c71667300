"""Write synthetic shop listings with known duplicates: the load for speed and scale figures.

    python -m benchmarks.make_listings ROWS FOLDER [--seed N]

FOLDER gets records.parquet/ (id, source, brand, title, sku, price, scraped_at) and
truth.parquet/ (id, entity). Products come in families whose variants differ only in a size
or a model number. Brands are skewed, and some rows hold placeholder titles and SKUs.
The text is invented, so accuracy on it is a guard for a timing, never a quality claim.
"""

import argparse
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROWS_PER_FILE = 250_000
COLUMNS = ("source", "brand", "title", "sku", "price", "scraped_at", "entity")
SYLLABLES = [c + v + end for c in "bcdfghjklmnprstvwz" for v in "aeiou" for end in ("", "n", "r", "x")]
NOUNS = (
    "kettle toaster blender lamp router monitor keyboard drill sander backpack tent stove jacket boots "
    "mattress shelf mirror camera tripod lens speaker headphones charger cable battery printer freezer "
    "fridge oven heater fan pump hose ladder helmet scooter stroller watch razor scale skillet thermos"
).split()
TRAITS = (
    "black white silver red blue green grey stainless bamboo oak steel glass leather wireless cordless "
    "portable compact foldable digital waterproof rechargeable adjustable insulated quiet outdoor slim"
).split()
FILLERS = ("new", "sale", "free shipping", "genuine", "best seller", "in stock", "with warranty")
UNITS = ("L", "ml", "kg", "g", "cm", "mm", "W", "GB")
SIZES = ("1", "1.5", "1.7", "2", "2.5", "4", "5.1", "8", "12", "16", "32", "64", "128", "250", "500", "750")
PLACEHOLDER_TITLES = ("Product not found", "N/A", "", "-")


@dataclass(frozen=True)
class Product:
    brand: str
    words: tuple[str, ...]
    letters: str
    number: int | None
    size: str | None
    unit: str
    price: float


def invented_word(rng: random.Random) -> str:
    return "".join(rng.choices(SYLLABLES, k=rng.choice((2, 2, 3)))).capitalize()


def skewed_choice(rng: random.Random, items: list[str]) -> str:
    return items[int(len(items) * rng.random() ** 3)]


def products(rng: random.Random, rows: int) -> Iterator[Product]:
    brands = [invented_word(rng) for _ in range(max(50, rows // 200))]
    lines = [invented_word(rng) for _ in range(max(500, rows // 5))]
    while True:
        words = (skewed_choice(rng, lines), rng.choice(NOUNS), *rng.sample(TRAITS, rng.randint(1, 4)))
        letters = "".join(rng.choices("ABCDEFGHKLMNPRSTVWXZ", k=rng.randint(2, 3)))
        base = Product(skewed_choice(rng, brands), words, letters, None, None, rng.choice(UNITS), rng.uniform(5, 900))
        first_number, has_number = rng.randint(100, 9000), rng.random() < 0.7
        has_size = not has_number or rng.random() < 0.6
        for variant, size in enumerate(rng.sample(SIZES, rng.choice((1, 1, 1, 2, 3, 4)))):
            yield replace(
                base,
                number=first_number + 10 * variant if has_number else None,
                size=size if has_size else None,
                price=base.price * (1 + 0.15 * variant),
            )


def with_typo(rng: random.Random, word: str) -> str:
    at = rng.randrange(len(word) - 1)
    return rng.choice((word[:at] + word[at + 1 :], word[:at] + word[at + 1] + word[at] + word[at + 2 :]))


def title_of(rng: random.Random, product: Product) -> str:
    """One shop's wording: words dropped, misspelt and reordered, units and codes respaced."""
    words = list(product.words)
    if len(words) > 3 and rng.random() < 0.3:
        words.pop(rng.randrange(2, len(words)))
    if rng.random() < 0.15:
        at = rng.randrange(len(words))
        words[at] = with_typo(rng, words[at])
    if product.number:
        words.append(f"{product.letters}{rng.choice(('', '', '-', ' '))}{product.number}")
    if product.size:
        words.append(f"{product.size}{rng.choice(('', ' '))}{product.unit}")
    if rng.random() < 0.3:
        rng.shuffle(words)
    if rng.random() < 0.25:
        words.append(rng.choice(FILLERS))
    title = rng.choice((" ", " ", " ", ", ")).join([product.brand, *words])
    return rng.choice((title, title, title.lower(), title.upper()))


def listings(rng: random.Random, rows: int) -> Iterator[tuple[str | None, ...]]:
    for entity, product in enumerate(products(rng, rows)):
        copies = 1 + min(int(rng.expovariate(0.9)), 11)
        for shop in rng.sample(range(40), copies):
            day = f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}T{rng.randint(0, 23):02}:00:00Z"
            if rng.random() < 0.005:
                yield f"shop{shop}", None, rng.choice(PLACEHOLDER_TITLES), "N/A", None, day, f"junk{entity}-{shop}"
                continue
            sku = rng.choices((f"S{entity * 7919 % 1_000_000_007:010}", None, "N/A"), (30, 68, 2))[0]
            brand = product.brand if rng.random() < 0.9 else None
            price = f"{product.price * rng.uniform(0.9, 1.1):.2f}" if rng.random() < 0.85 else None
            yield f"shop{shop}", brand, title_of(rng, product), sku, price, day, f"e{entity}"


def write(rows: int, folder: Path, seed: int) -> None:
    rng = random.Random(seed)
    write_shuffled(listings(rng, rows), COLUMNS, rows, folder, rng)


def write_shuffled(
    stream: Iterator[tuple[str | None, ...]], names: Sequence[str], rows: int, folder: Path, rng: random.Random
) -> None:
    """Write that many rows, with ids, as `records.parquet`, and their column `entity` as `truth.parquet`."""
    chunks = []
    for start in range(0, rows, ROWS_PER_FILE):
        columns = zip(*islice(stream, min(ROWS_PER_FILE, rows - start)), strict=True)
        chunks.append(pa.table([pa.array(column, pa.string()) for column in columns], names=names))
    order = list(range(rows))
    rng.shuffle(order)
    table = pa.concat_tables(chunks).take(order).add_column(0, "id", [[f"r{n:09}" for n in range(rows)]])
    for name, part in (("records", table.drop_columns("entity")), ("truth", table.select(["id", "entity"]))):
        target = folder / f"{name}.parquet"
        target.mkdir(parents=True)
        for number, start in enumerate(range(0, rows, ROWS_PER_FILE)):
            pq.write_table(part.slice(start, ROWS_PER_FILE), target / f"part-{number:04}.parquet")


def from_command_line(writer: Callable[[int, Path, int], None], description: str) -> None:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=int)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    writer(arguments.rows, arguments.folder, arguments.seed)


if __name__ == "__main__":
    from_command_line(write, __doc__)
