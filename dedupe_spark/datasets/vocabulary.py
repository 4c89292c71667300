"""Invented words and values in several scripts, from which tables of any subject can be made."""

import random
from datetime import date, datetime, timedelta

from dedupe_spark.values.lexicon import shipped_entries

_ALPHABETS = (
    ("bdfgklmnprstvz", "aeiou"),
    ("bcdhjklmnprstwzłż", "aeiouyąę"),
    ("бвгдзклмнпрстф", "аеиоуя"),
    ("βγδθκλμνπρστ", "αεηιου"),
)
_UNITS = {
    "ml": (187, 250, 330, 500, 750, 1500),
    "g": (80, 100, 250, 400, 500, 750),
    "GB": (8, 16, 64, 128, 256, 512, 1000, 2000),
    "cm": (30, 45, 60, 90, 120, 140),
    "W": (40, 60, 600, 750, 1200),
    "mg": (5, 10, 20, 50, 100),
}
_DATE_FORMS = ("%Y-%m-%d", "%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%d %b %Y")


class Vocabulary:
    """The words and habits of one invented table."""

    def __init__(self, rng: random.Random) -> None:
        self._rng, self._alphabet = rng, rng.choices(_ALPHABETS, (6, 2, 1, 1))[0]
        self._date_form, self._point = rng.choice(_DATE_FORMS), rng.choice("..,")
        self._street_form = rng.choice(
            ("{n} {s} Street", "{n} {s} Road", "{s}straße {n}", "Rue {s} {n}", "Via {s} {n}")
        )
        known = [name.title() for name in shipped_entries("given_names")]
        self.given_names = rng.sample(known, rng.choice((25, 60, 300))) if rng.random() < 0.8 else self.words(60)
        self.family_names, self.streets = self.words(rng.choice((30, 150, 1000))), self.words(rng.choice((20, 200)))

    def word(self) -> str:
        consonants, vowels = self._alphabet
        syllables = range(self._rng.randint(2, 4))
        return "".join(self._rng.choice(consonants) + self._rng.choice(vowels) for _ in syllables).title()

    def words(self, count: int) -> list[str]:
        return [self.word() for _ in range(count)]

    def labels(self, count: int) -> list[str]:
        """Short values of a column, of which some may be another with a word more."""
        found = [" ".join(self.words(self._rng.choice((1, 1, 1, 2)))) for _ in range(count)]
        if self._rng.random() < 0.3:
            found += [f"{self._rng.choice(found)} {self._rng.choice(found)}" for _ in range(count // 2)]
        return found

    def quantities(self) -> list[str]:
        unit, space = self._rng.choice(list(_UNITS)), self._rng.choice(("", " "))
        return [f"{amount}{space}{unit}" for amount in _UNITS[unit]]

    def person(self) -> str:
        return f"{self._rng.choice(self.given_names)} {self._rng.choice(self.family_names)}"

    def address(self) -> str:
        return self._street_form.format(n=self._rng.randint(1, 400), s=self._rng.choice(self.streets))

    def phone(self) -> str:
        return f"({self._rng.randint(200, 989)}) 555-{self._rng.randrange(10_000):04}"

    def email(self) -> str:
        return f"user{self._rng.randrange(10**6)}@example.org"

    def amount(self, value: float) -> str:
        return f"{value:.2f}".replace(".", self._point)

    def day(self, number: int) -> str:
        return (date(2024, 1, 1) + timedelta(number)).strftime(self._date_form)

    @staticmethod
    def instant(seconds: int) -> str:
        return (datetime(2024, 1, 1) + timedelta(seconds=seconds)).isoformat(" ")
