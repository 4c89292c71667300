"""What a table's own pairs show of each word: whether duplicates keep it, and whether it tells variants apart.

No list is needed, so this works in any language. A flavour or a colour stands in another word's place between
titles that are otherwise equal. A shop's boilerplate comes and goes.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, positions_in, to_numpy
from dedupe_spark.features.frequencies import STEPS_PER_BIT
from dedupe_spark.values.tokens import Shape

UNIT = 16  # of a count; whole numbers add up alike in any order
COUNTS = ("kept", "lost", "swapped", "dropped")
_RARITIES, _BITS_A_RARITY = 8, 1.5
CLASSES = len(Shape) * _RARITIES
_FEWEST_SIGHTINGS, _MOST_WORDS = 4, 20_000
_STEPS = 64  # of a rate


def classes_of(shapes: Array, log_counts: Array) -> Array:
    """A word that was seldom seen is taken to behave like the others of its shape and rarity."""
    rarities = np.ceil(log_counts / (_BITS_A_RARITY * STEPS_PER_BIT)).astype(np.int64)
    return shapes.astype(np.int64) * _RARITIES + np.minimum(rarities, _RARITIES - 1)


def summed(tallies: pa.Table) -> pa.Table:
    """One row for each word."""
    totals = tallies.group_by(["word", "word_class"], use_threads=False).aggregate([(name, "sum") for name in COUNTS])
    return totals.rename_columns([name.removesuffix("_sum") for name in totals.column_names])


@dataclass(frozen=True)
class WordHabits:
    """Each rate is in 64ths. The first `CLASSES` rows are the classes', and the rest follow `words`."""

    words: Array  # hashes, in order
    kept: Array  # how often the other record of a likely match has the word too
    swapped: Array  # how often a title that lacks it has another word in its place

    @classmethod
    def from_tallies(cls, tallies: pa.Table) -> "WordHabits":
        """From rows of a `word`, its `word_class` and its `COUNTS`. A word may have several rows."""
        totals = summed(tallies).sort_by("word")
        kept, lost, swapped, dropped = (to_numpy(totals[name]) / UNIT for name in COUNTS)
        classes, seen = to_numpy(totals["word_class"]), kept + lost + swapped + dropped
        own = np.sort(np.argsort(-seen, kind="stable")[: min(int((seen >= _FEWEST_SIGHTINGS).sum()), _MOST_WORDS)])

        def rates(yes: Array, no: Array, usual: float) -> Array:
            of_class = (np.bincount(classes, yes, CLASSES) + 10 * usual) / (
                np.bincount(classes, yes + no, CLASSES) + 10
            )
            of_word = (yes + 8 * of_class[classes]) / (yes + no + 8)
            return np.minimum(np.append(of_class, of_word[own]) * _STEPS, _STEPS - 1).astype(np.int8)

        return cls(to_numpy(totals["word"])[own], rates(kept, lost, 0.8), rates(swapped, dropped, 0.5))

    @classmethod
    def usual(cls) -> "WordHabits":
        """Those of a table with no pairs."""
        counts = dict.fromkeys(("word_class", *COUNTS), np.zeros(0, np.int64))
        return cls.from_tallies(pa.table({"word": np.zeros(0, np.uint64)} | counts))

    @classmethod
    def from_table(cls, stored: pa.Table) -> "WordHabits":
        words, kept, swapped = (to_numpy(stored[name]) for name in ("word", "kept", "swapped"))
        return cls(words[CLASSES:].view(np.uint64), kept, swapped)

    def as_table(self) -> pa.Table:
        words = np.append(np.zeros(CLASSES, np.int64), self.words.view(np.int64))
        return pa.table({"word": words, "kept": self.kept, "swapped": self.swapped})

    def only(self, is_wanted: Array) -> "WordHabits":
        """With just these of its words."""
        rows = np.append(np.ones(CLASSES, bool), is_wanted)
        return WordHabits(self.words[is_wanted], self.kept[rows], self.swapped[rows])

    def of(self, words: Array, classes: Array) -> tuple[Array, Array]:
        """For each of these words, the two rates as shares."""
        found = positions_in(self.words, words)
        rows = np.where(found >= 0, found + CLASSES, classes)
        return (self.kept[rows] + 0.5) / _STEPS, (self.swapped[rows] + 0.5) / _STEPS
