"""Write synthetic people with known duplicates: a second load for speed figures, of short fields.

    python -m benchmarks.make_people ROWS FOLDER [--seed N]

FOLDER gets records.parquet/ (id, first_name, last_name, born, address, city, postcode) and truth.parquet/
(id, entity). Households share a surname and an address. A person's records have typos, initials, blanks, swapped
names, and now and then a new surname or a new home. The text is invented, so accuracy on it only guards a timing.
"""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from faker.providers.person.en_US import Provider

from benchmarks.make_listings import from_command_line, invented_word, skewed_choice, with_typo, write_shuffled

COLUMNS = ("first_name", "last_name", "born", "address", "city", "postcode", "entity")
_STREET_KINDS = (("Street", "St"), ("Road", "Rd"), ("Avenue", "Ave"), ("Drive", "Dr"), ("Lane", "Ln"))
_TYPO, _BLANK, _EACH_CHANGE = 0.05, 0.04, 0.03


class Home(NamedTuple):
    street: str  # with the house's number
    kind: tuple[str, str]
    city: str
    postcode: str


def homes(rng: random.Random, rows: int) -> Iterator[Home]:
    cities, streets = ([invented_word(rng) for _ in range(max(50, rows // each))] for each in (500, 50))
    while True:
        city, street = int(len(cities) * rng.random() ** 2), int(len(streets) * rng.random() ** 2)
        number, kind = int(400 * rng.random() ** 2) + 1, _STREET_KINDS[street % len(_STREET_KINDS)]
        yield Home(f"{number} {streets[street]}", kind, cities[city], f"{10_000 + city * 4 + street % 4}")


def people(rng: random.Random, rows: int) -> Iterator[tuple[str | None, ...]]:
    first_names, addresses = list(Provider.first_names), homes(rng, rows)
    last_names = [*Provider.last_names, *(invented_word(rng) for _ in range(rows // 20))]
    for household, home in enumerate(addresses):
        last_name = skewed_choice(rng, last_names)
        for member, first_name in enumerate(rng.sample(first_names, rng.choice((1, 1, 1, 2, 2, 3)))):
            born = f"{rng.randint(1935, 2008)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
            for _ in range(1 + min(int(rng.expovariate(0.9)), 7)):
                first, last, place = first_name, last_name, home
                change = int(rng.random() / _EACH_CHANGE)
                if change == 0:
                    first = first[0]
                elif change == 1:
                    first, last = last, first
                elif change == 2:
                    last = skewed_choice(rng, last_names)
                elif change == 3:
                    place = next(addresses)
                day = born[:-1] + rng.choice("12345678") if rng.random() < _TYPO else born
                texts = first, last, f"{place.street} {rng.choice(place.kind)}", place.city
                first, last, address, city = (_mistyped(rng, text) for text in texts)
                values = first, last, day, address, city, place.postcode
                yield *(None if rng.random() < _BLANK else value for value in values), f"e{household}-{member}"


def _mistyped(rng: random.Random, text: str) -> str:
    return with_typo(rng, text) if len(text) > 3 and rng.random() < _TYPO else text


def write(rows: int, folder: Path, seed: int) -> None:
    rng = random.Random(seed)
    write_shuffled(people(rng, rows), COLUMNS, rows, folder, rng)


if __name__ == "__main__":
    from_command_line(write, __doc__)
