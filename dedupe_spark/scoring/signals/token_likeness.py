"""How alike two tokens are that are not equal."""

from enum import IntEnum
from typing import Any

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Postfix, Prefix

from dedupe_spark.arrays import Array
from dedupe_spark.features.frequencies import STEPS_PER_BIT
from dedupe_spark.values.likeness import is_contraction
from dedupe_spark.values.quantities import BASE_UNITS, CONVERSION_TOLERANCE
from dedupe_spark.values.tokens import Shape, Vocabulary

_SHORTEST_CONTRACTION = 3
_RIVAL = 3 * STEPS_PER_BIT  # a spelling an eighth as common as its neighbour, or more, may be a word of its own


class Match(IntEnum):
    NONE = 0
    NEAR = 1  # a slip of the finger, or another word or number altogether: mini, midi
    PART = 2  # an initial, an abbreviation, or a code with a suffix
    TYPO = 3
    SAME = 4


def are_contractions(vocabulary: Vocabulary, one: Array, other: Array) -> Array:
    """As `Intl` is of `International`."""
    mine, theirs = vocabulary.letter_sets[one], vocabulary.letter_sets[other]
    found = ((mine & ~theirs) == 0) | ((theirs & ~mine) == 0)
    found &= np.minimum(vocabulary.lengths[one], vocabulary.lengths[other]) >= _SHORTEST_CONTRACTION
    found[found] = list(map(is_contraction, vocabulary.objects[one[found]], vocabulary.objects[other[found]]))
    return found


def likeness_of(vocabulary: Vocabulary, one: Array, other: Array, is_hopeful: Array, log_counts: Array) -> Array:
    """A Match for each two tokens. Only the hopeful ones are compared letter by letter."""
    likeness = np.zeros(len(one), np.int8)
    at = np.flatnonzero(is_hopeful)
    likeness[at] = _spelling_likeness(vocabulary, one[at], other[at], log_counts)

    likeness[at[vocabulary.without_umlauts[one[at]] == vocabulary.without_umlauts[other[at]]]] = Match.SAME
    numerals, shapes = vocabulary.numerals, vocabulary.shapes
    at = np.flatnonzero((numerals[one] >= 0) & (numerals[other] >= 0))
    at = at[(shapes[one[at]] != Shape.NUMBER) | (shapes[other[at]] != Shape.NUMBER)]
    likeness[at] = np.where(numerals[one[at]] == numerals[other[at]], Match.SAME, Match.NONE)

    units, dimensions, sizes = vocabulary.measures
    at = np.flatnonzero((units[one] >= 0) & (units[other] >= 0))
    first, second = one[at], other[at]
    close = np.abs(sizes[first] - sizes[second]) <= CONVERSION_TOLERANCE * np.maximum(sizes[first], sizes[second])
    converted = (dimensions[first] == dimensions[second]) & (units[first] != units[second]) & close
    smaller, larger = np.minimum(sizes[first], sizes[second]), np.maximum(sizes[first], sizes[second])
    unit_size = np.array([unit.size for unit in BASE_UNITS.values()])[units[first]]
    whole = np.floor(larger / unit_size + 1e-9)
    cut_short = (
        (units[first] == units[second]) & (whole >= 10) & np.isclose(smaller / unit_size, whole, rtol=1e-9)
    )  # 15.6 as 15
    likeness[at] = np.select([converted, cut_short], [Match.SAME, Match.PART], Match.NONE)
    return likeness


def _spelling_likeness(vocabulary: Vocabulary, one: Array, other: Array, log_counts: Array) -> Array:
    def measured(scorer: Any, where: Array, otherwise: int, **options: Any) -> Array:
        values = np.full(len(one), otherwise)
        values[where] = process.cpdist(
            vocabulary.objects[one[where]], vocabulary.objects[other[where]], scorer=scorer, **options
        )
        return values

    mine, theirs = vocabulary.letter_sets[one], vocabulary.letter_sets[other]
    replaced = ((mine & ~theirs) != 0) & ((theirs & ~mine) != 0)
    shorter = np.minimum(vocabulary.lengths[one], vocabulary.lengths[other])
    longer = np.maximum(vocabulary.lengths[one], vocabulary.lengths[other])
    edits = measured(OSA.distance, longer - shorter <= 2, 3, score_cutoff=2)
    starts_alike = measured(Prefix.similarity, ~replaced, 0) == shorter
    shapes = vocabulary.shapes[one], vocabulary.shapes[other]
    numeric = np.maximum(*shapes) >= Shape.NUMBER
    ends_alike = measured(Postfix.similarity, ~replaced & numeric, 0) == shorter
    fixed = (
        (shapes[0] == Shape.GRAM) | (shapes[1] == Shape.GRAM) | vocabulary.has_sign[one] | vocabulary.has_sign[other]
    )
    digits, letters = vocabulary.skeletons

    near = ((edits == 1) & (longer >= 3)) | ((edits == 2) & (shorter >= 6))
    whole_number = (digits[one] == digits[other]) | ((shorter >= 5) & (letters[one] != letters[other]))
    part = np.where(numeric, (starts_alike | ends_alike) & whole_number & (shorter >= 2), starts_alike)
    # A dropped, doubled or swapped letter seldom makes another word; a replaced one often does.
    replaced |= (edits == 1) & (shorter == longer) & (mine != theirs)  # by one that the word has anyway: Bose, Boss
    rarer, commoner = np.minimum(log_counts[one], log_counts[other]), np.maximum(log_counts[one], log_counts[other])
    lopsided = commoner - rarer > _RIVAL
    both_words = (rarer >= 0) & ~lopsided
    one_slip = (edits == 1) & (longer >= np.where(replaced, 7, np.where(lopsided, 3, 4)))
    two_slips = (edits == 2) & (longer >= 6) & (longer - shorter <= 1) & ~replaced
    is_mark = (shapes[0] == Shape.MARK) | (shapes[1] == Shape.MARK)
    typo = (one_slip | two_slips) & ~numeric & ~is_mark & ~both_words
    return np.select([fixed, typo, part, near], [Match.NONE, Match.TYPO, Match.PART, Match.NEAR], Match.NONE)
