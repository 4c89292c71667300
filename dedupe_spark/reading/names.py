"""Column names: tidy, unique, and matched across files whatever their case and spacing."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

Renames = Mapping[str, Sequence[str]]


def tidy(name: str) -> str:
    """A name without the spaces and invisible marks around it."""
    return name.strip().strip("\ufeff\u200b").strip()


def match_key(name: str) -> str:
    """The form in which two spellings of one column's name are equal."""
    # Upper case first, because Spark also takes the dotless ı for an i.
    return " ".join(unicodedata.normalize("NFC", tidy(name)).upper().casefold().split())


def unique_names(headers: Iterable[str]) -> list[str]:
    """A name of its own for each column: `column_3` for a blank third header, `price_2` for a second `price`."""
    headers = [tidy(header) for header in headers]
    written = {match_key(header) for header in headers}
    taken: set[str] = set()
    names = []
    for position, name in enumerate(headers, 1):
        if not name or match_key(name) in taken:
            name = free_name(name or f"column_{position}", written | taken)
        taken.add(match_key(name))
        names.append(name)
    return names


def free_name(name: str, taken_keys: set[str]) -> str:
    """The name, with a number added if its match key is taken."""
    candidate, number = name, 1
    while match_key(candidate) in taken_keys:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def rename(names: Sequence[str], renames: Renames) -> list[str]:
    """Give each new name to the first of its listed headers that is here. A column in its way gets a number."""
    positions = {match_key(name): position for position, name in enumerate(names)}
    new_names: dict[int, str] = {}
    for new_name, headers in renames.items():
        if present := [key for key in map(match_key, headers) if key in positions]:
            new_names[positions.pop(present[0])] = new_name
    order = [*new_names, *positions.values()]
    unique = dict(zip(order, unique_names(new_names.get(at, names[at]) for at in order), strict=True))
    return [unique[position] for position in range(len(names))]


def union_of(tables: Iterable[Iterable[str]]) -> list[str]:
    """Every column once, in the order and the spelling in which it first appears."""
    names: dict[str, str] = {}
    for table in tables:
        for name in table:
            names.setdefault(match_key(name), name)
    return list(names.values())
