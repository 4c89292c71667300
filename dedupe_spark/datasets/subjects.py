"""The columns of invented tables: what a family of things shares, what parts its members, and what copies vary in."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from dedupe_spark.datasets.vocabulary import Vocabulary

Rng = random.Random


class Level(Enum):
    """How often a column's value is drawn."""

    FAMILY = auto()
    AXIS = auto()  # for each thing, and no two siblings agree on every axis
    THING = auto()
    COPY = auto()


@dataclass(frozen=True)
class Column:
    headers: str  # one of these words heads it, unless the table has no telling headers
    level: Level
    draw: Callable[[Rng], str]
    redrawn: float = 0  # the share of the copies that have a value of their own
    drift: Callable[[str], str] | None = None  # how a copy comes by that value, if not by a new draw
    is_naming: bool = False
    in_title: bool = False  # it is written at the end of the naming column, and is no column of its own


class Subjects:
    """Each method gives the columns of one kind of table, and leaves some out by chance."""

    def __init__(self, rng: Rng, things: int) -> None:
        self.rng, self.words, self.things = rng, Vocabulary(rng), things

    def any(self) -> list[Column]:
        kinds = (self.goods, self.works, self.payments, self.events, self.branches, self.adverts, self.people)
        columns = list(self.rng.choices(kinds, (9, 4, 2, 1.5, 2, 1, 4))[0]())
        return [*columns, *self._some(0.25, self._shop()), *self._some(0.05, *self._bookkeeping())]

    def goods(self) -> Iterator[Column]:
        rng, words = self.rng, self.words
        yield self._title("name title product descrizione artikel")
        yield from self._some(0.5, self._label("brand producer marke", Level.FAMILY, 12))
        yield from self._some(0.3, self._label("category kategorie genre", Level.FAMILY, 8, self._now_and_then()))
        yield from self._some(0.15, self._text())
        axes = [
            self._label("colour farbe platform finish", Level.AXIS, 7),
            self._one_of("size taglia", Level.AXIS, ["XS", "S", "M", "L", "XL", "XXL"]),
            self._one_of("size pointure length", Level.AXIS, list(map(str, range(36, 46)))),
            self._one_of("capacity formato weight", Level.AXIS, words.quantities()),
            self._one_of("vintage year jahrgang", Level.AXIS, list(map(str, range(2008, 2023)))),
            self._one_of("speed clock latency", Level.AXIS, [str(rng.randrange(10, 4000)) for _ in range(40)]),
            self._one_of("strength voltage", Level.AXIS, [words.amount(rng.uniform(1, 20)) for _ in range(12)]),
            self._words_in_title(words.words(rng.choice((6, 12, 40)))),
            self._words_in_title(words.words(rng.choice((6, 12, 40)))),
            self._words_in_title(["", "", *words.words(rng.choice((3, 8)))]),
        ]
        yield from rng.sample(axes, rng.choice((1, 1, 1, 2, 2, 4)))
        yield from self._some(0.2, self._one_of("weight formato", Level.FAMILY, words.quantities()))
        yield from self._some(0.08, Column("mpn item", Level.FAMILY, lambda rng: str(rng.randrange(10**9, 10**10))))
        yield from self._some(
            0.08, Column("url link", Level.THING, lambda r: f"https://s.example/p/{r.getrandbits(32)}")
        )
        yield from self._some(0.2, Column("sku code mpn", Level.THING, lambda rng: f"K{rng.randrange(10**7):07}"))
        yield from self._some(0.8, self._price(rng.choice((Level.FAMILY, Level.THING))))
        yield from self._some(rng.choice((0, 0, 0.6)), *self._statistics())

    def works(self) -> Iterator[Column]:
        """Songs, films and papers, with their versions, remakes and errata."""
        rng, words = self.rng, self.words
        yield self._title("title titel titre")
        yield from self._some(
            0.85, Column("artist author director", rng.choice((Level.FAMILY, Level.THING)), self._person)
        )
        yield from self._some(0.4, self._label("genre journal", Level.FAMILY, 6, self._now_and_then()))
        has_versions = rng.random() < 0.6
        if has_versions:
            yield self._words_in_title(["", "", *(f"({word})" for word in words.words(5))])
        years = list(map(str, range(1950, 2024)))
        yield self._one_of("year jahr", rng.choice((Level.FAMILY, Level.THING)) if has_versions else Level.AXIS, years)
        yield from self._some(0.3, Column("pages seiten", Level.THING, lambda r: f"{(p := r.randint(1, 900))}-{p + 9}"))
        yield from self._some(0.3, self._label("album publisher", rng.choice((Level.FAMILY, Level.THING)), 20))
        form = rng.choice((str, lambda seconds: f"{seconds // 60}:{seconds % 60:02}"))

        def off_by_one(length: str) -> str:
            return length[:-1] + str((int(length[-1]) + 1) % 10)

        length = Column("duration runtime", Level.THING, lambda r: form(r.randint(80, 330)), rng.random(), off_by_one)
        yield from self._some(0.6, length)
        yield from self._some(0.1, *self._statistics())

    def payments(self) -> Iterator[Column]:
        rng, words, sign = self.rng, self.words, self.rng.choice((1, -1))
        yield self._title("description payee text")
        days = rng.choice((90, 365, 1500))
        yield rng.choice(
            (
                *[Column("date datum", Level.AXIS, lambda rng: words.day(rng.randrange(days)))] * 3,
                Column("date booked when", Level.AXIS, lambda rng: words.instant(rng.randrange(86_400 * days))),
            )
        )
        level = rng.choice((Level.FAMILY, Level.FAMILY, Level.AXIS))
        yield Column("amount betrag", level, lambda rng: words.amount(sign * rng.lognormvariate(3, 1)))
        yield from self._some(0.4, Column("balance saldo", Level.THING, lambda r: words.amount(r.uniform(0, 9000))))
        yield from self._some(0.3, self._label("category account", Level.FAMILY, 6))

    def events(self) -> Iterator[Column]:
        rng, words = self.rng, self.words
        yield self._title("event title show")
        yield self._label("venue lieu city", rng.choice((Level.FAMILY, Level.AXIS)), 10)
        if rng.random() < 0.4:
            yield Column(
                "starts when", Level.AXIS, lambda r: words.instant(86_400 * r.randrange(200) + 1800 * r.randint(28, 42))
            )
        else:
            yield Column("date datum", Level.AXIS, lambda rng: words.day(rng.randrange(200)))
            yield from self._some(0.5, self._one_of("time doors", Level.AXIS, ["14:00", "17:30", "19:30", "20:00"]))
        yield from self._some(0.5, self._price(Level.FAMILY))

    def branches(self) -> Iterator[Column]:
        rng, words = self.rng, self.words
        yield self._title("name company")
        has_address = rng.random() < 0.8
        if has_address:
            yield Column("address street", Level.AXIS, lambda _: words.address(), rng.choice((0, 0, 0, 0.05)))
        yield self._label("city town", Level.THING if has_address else Level.AXIS, rng.choice((5, 40)))
        yield from self._some(0.5, Column("zip postcode", Level.THING, lambda rng: str(rng.randrange(41_000, 41_060))))
        level = rng.choice((Level.FAMILY, Level.THING))
        yield from self._some(0.7, Column("phone", level, lambda _: words.phone(), self._now_and_then()))
        yield from self._some(0.4, Column("website", Level.FAMILY, lambda r: f"https://s{r.randrange(10**5)}.example"))
        yield from self._some(0.3, self._label("category type", Level.FAMILY, 8, self._now_and_then()))
        yield from self._some(0.15, *self._statistics())

    def adverts(self) -> Iterator[Column]:
        yield self._title("title job")
        yield self._label("company employer", Level.AXIS, 40)
        yield self._label("location city", self.rng.choice((Level.THING, Level.AXIS)), 12)
        yield from self._some(0.7, self._text(Level.THING))
        yield from self._some(0.6, *self._bookkeeping()[:3])

    def people(self) -> Iterator[Column]:
        """Namesakes, who may share a home. Copies may have moved, or changed their job."""
        rng, words = self.rng, self.words
        if rng.random() < 0.5:
            yield Column("name full_name", Level.FAMILY, self._person, is_naming=True)
        else:
            yield Column("first_name vorname", Level.FAMILY, lambda r: r.choice(words.given_names), is_naming=True)
            yield Column("last_name surname", Level.FAMILY, lambda r: r.choice(words.family_names), is_naming=True)
        if rng.random() < 0.7:
            yield self._one_of("birth_year born year", Level.AXIS, list(map(str, range(1935, 2005))))
        else:
            yield Column("born dob", Level.AXIS, lambda rng: words.day(-rng.randrange(7000, 32_000)))
        home, moves = rng.choice((Level.FAMILY, Level.FAMILY, Level.THING)), rng.choice((0, 0.1, 0.3, 0.7))
        yield from self._some(0.8, Column("address street", home, lambda _: words.address(), moves))
        yield from self._some(0.7, self._label("city town", home, 10, moves))
        yield from self._some(0.6, Column("phone", home, lambda _: words.phone(), moves / 2))
        yield from self._some(0.4, Column("email", Level.THING, lambda _: words.email(), moves / 2))
        yield from self._some(0.3, self._label("job company status", Level.THING, 15, self._now_and_then()))
        yield from self._some(0.2, Column("joined last_order", Level.COPY, lambda rng: words.day(rng.randrange(900))))
        yield from self._some(0.1, Column("points orders", Level.COPY, lambda rng: str(rng.randrange(300))))

    def _shop(self) -> Column:
        """Most list a thing once, and often several of one family."""
        shops = self.words.words(self.rng.choice((3, 3, 8, 30)))
        if self.rng.random() < 0.3:
            return self._one_of("shop source seller", Level.COPY, shops)
        level = self.rng.choice((Level.FAMILY, Level.THING))
        return Column(
            "shop source seller", level, lambda r: r.choice(shops), 1, lambda last: shops[shops.index(last) - 1]
        )

    def _bookkeeping(self) -> list[Column]:
        words = self.words
        return [
            Column("url link", Level.COPY, lambda rng: f"https://shop.example/p/{rng.randrange(10**8)}"),
            Column("posted scraped added", Level.COPY, lambda rng: words.day(rng.randrange(60))),
            Column("scraped_at timestamp", Level.COPY, lambda rng: words.instant(rng.randrange(10**7))),
            self._one_of("batch status", Level.COPY, words.words(self.rng.choice((2, 4, 12)))),
            Column("batch page rank", Level.COPY, lambda rng: str(rng.randrange(60))),
        ]

    def _statistics(self) -> list[Column]:
        def grown(count: str) -> str:
            return str(int(int(count) * self.rng.uniform(1, 1.2)) + self.rng.randint(1, 5))

        level, often = self.rng.choice((Level.FAMILY, Level.THING)), self.rng.choice((0.3, 0.7, 1))
        return [
            Column("reviews sold views", level, lambda rng: str(int(rng.lognormvariate(3, 2))), often, grown),
            Column("stock inventory", Level.THING, lambda rng: str(rng.randrange(200)), often),
            Column("rating stars", level, lambda rng: f"{rng.uniform(3, 5):.1f}", often / 2),
            self._one_of("availability status", Level.THING, self.words.words(3), often / 2),
        ]

    def _title(self, headers: str) -> Column:
        """From a few words for each place, as in a grid of brands and lines, or from many."""
        few = round(self.rng.choice((1.5, 3, 10)) * self.things ** (1 / 3)) + 2
        places = [self.words.words(few) for _ in range(self.rng.choice((2, 3, 3, 4, 6)))]
        return Column(headers, Level.FAMILY, lambda rng: " ".join(map(rng.choice, places)), is_naming=True)

    def _words_in_title(self, values: list[str]) -> Column:
        return Column("", Level.AXIS, lambda rng: rng.choice(values), in_title=True)

    def _price(self, level: Level) -> Column:
        spread, often = self.rng.choice((0.03, 0.1, 0.4)), self.rng.choice((0, 0.4, 0.9, 1))

        def moved(price: str) -> str:
            return self.words.amount(float(price.replace(",", ".")) * self.rng.uniform(1 - spread, 1 + spread))

        return Column("price prezzo", level, lambda rng: self.words.amount(rng.lognormvariate(3.5, 0.8)), often, moved)

    def _text(self, level: Level = Level.FAMILY) -> Column:
        prose = self.words.words(500)
        return Column("description", level, lambda r: " ".join(r.choices(prose, k=40)), self.rng.choice((0, 0, 0.5)))

    def _label(self, headers: str, level: Level, count: int, redrawn: float = 0) -> Column:
        return self._one_of(headers, level, self.words.labels(count), redrawn)

    def _one_of(self, headers: str, level: Level, values: list[str], redrawn: float = 0) -> Column:
        return Column(headers, level, lambda rng: rng.choice(values), redrawn)

    def _person(self, _: Rng) -> str:
        return self.words.person()

    def _now_and_then(self) -> float:
        return self.rng.choice((0, 0, 0.15, 0.3, 0.6))

    def _some(self, chance: float, *columns: Column) -> list[Column]:
        return [each for each in columns if self.rng.random() < chance]
