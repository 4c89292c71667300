"""Invented people and businesses with known duplicates, for the hard cases that the public sets lack.

Households share a surname and an address; the branches of a chain share a name; the shops of a mall share a street.
"""

import random
from collections.abc import Callable, Iterator

import pandas as pd
from faker import Faker

from dedupe_spark.datasets.typos import with_typo

Row = dict[str, str | None]
_SHORT_FORMS = {"Street": "St", "Avenue": "Ave.", "Road": "Rd", "Drive": "Dr", "Suite": "Ste", " and ": " & "}
_TRADES = ("Cafe", "Grill", "Bakery", "Dental", "Motors", "Books", "Pharmacy", "Bistro", "Hardware", "Florist", "Deli")
_SUFFIXES = ("", "", " Inc", " LLC", " Ltd.", " & Co")


def people(rows: int, noise: float, seed: int) -> pd.DataFrame:
    return _with_copies(_households, rows, noise, seed)


def businesses(rows: int, noise: float, seed: int) -> pd.DataFrame:
    return _with_copies(_businesses, rows, noise, seed)


def _address(rng: random.Random, streets: list[str]) -> str:
    return f"{int(2000 * rng.random() ** 3) + 1} {rng.choice(streets)}"


def _streets(rng: random.Random, fake: Faker, count: int) -> list[str]:
    return [f"{fake.last_name()} {rng.choice(('Street', 'Avenue', 'Road', 'Drive'))}" for _ in range(count)]


def _households(rng: random.Random, fake: Faker) -> Iterator[Callable[[], Row]]:
    towns, streets = [(fake.city(), fake.zipcode()) for _ in range(150)], _streets(rng, fake, 600)
    while True:
        town, postcode = towns[int(len(towns) * rng.random() ** 2)]
        home: Row = {"last_name": fake.last_name(), "address": _address(rng, streets), "city": town, "zip": postcode}
        phone = fake.numerify("%##-%##-####")
        for _ in range(rng.choice((1, 1, 1, 1, 2, 2, 3))):
            first, born = (
                fake.first_name(),
                f"{rng.randint(1935, 2008)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            )
            person = {
                "first_name": first,
                **home,
                "born": born,
                "phone": rng.choice((phone, fake.numerify("%##-%##-####"))),
            }
            person["email"] = f"{first}.{home['last_name']}{rng.randint(1, 99)}@{fake.free_email_domain()}".lower()

            def vary(person: Row = person) -> Row:
                changes: list[Row] = [
                    {"first_name": f"{str(person['first_name'])[0]}."},
                    {"first_name": person["last_name"], "last_name": person["first_name"]},
                    {"last_name": fake.last_name()},
                    {"address": _address(rng, streets), "phone": fake.numerify("%##-%##-####")},
                    {"email": fake.free_email()},
                ]
                return person | (rng.choice(changes) if rng.random() < 0.35 else {})

            yield vary


def _businesses(rng: random.Random, fake: Faker) -> Iterator[Callable[[], Row]]:
    towns, streets = [fake.city() for _ in range(12)], _streets(rng, fake, 150)
    address, town = _address(rng, streets), towns[0]
    while True:
        trade = rng.choice(_TRADES)
        name = rng.choice(
            (
                f"{fake.last_name()}'s",
                f"{fake.word().title()} {fake.word().title()}",
                f"{fake.last_name()} and {fake.last_name()}",
            )
        )
        for _ in range(rng.choice((1,) * 12 + (2, 4))):
            if rng.random() > 0.1:
                address, town = _address(rng, streets), rng.choice(towns)
            place: Row = {
                "name": name,
                "address": address,
                "city": town,
                "phone": fake.numerify("%##-%##-####"),
                "kind": trade,
            }

            def vary(place: Row = place) -> Row:
                full = f"{place['name']}{rng.choice(('', *[' ' + str(place['kind'])] * 3))}{rng.choice(_SUFFIXES)}"
                details = ("",) * 5 + (f", Suite {rng.randint(1, 40)}", f" near {rng.choice(streets)}")
                street = f"{place['address']}{rng.choice(details)}"
                return (
                    place
                    | {"name": full, "address": street}
                    | ({"kind": rng.choice(_TRADES)} if rng.random() < 0.25 else {})
                )

            yield vary


def _with_copies(
    entities: Callable[[random.Random, Faker], Iterator[Callable[[], Row]]], rows: int, noise: float, seed: int
) -> pd.DataFrame:
    rng, fake = random.Random(seed), Faker("en_US")
    fake.seed_instance(seed)
    table: list[Row] = []
    for entity, vary in enumerate(entities(rng, fake)):
        for _ in range(1 + min(int(rng.expovariate(1.0)), 5)):
            row = {column: _worn(rng, str(value), noise) for column, value in vary().items()}
            table.append({"id": f"r{len(table)}", **row, "entity": f"e{entity}"})
        if len(table) >= rows:
            break
    return pd.DataFrame(table)


def _worn(rng: random.Random, value: str, noise: float) -> str | None:
    if rng.random() < 0.5:
        for long, short in _SHORT_FORMS.items():
            value = value.replace(long, short)
    if rng.random() < noise:
        value = with_typo(rng, value)
    return None if rng.random() < noise * 0.7 else value
