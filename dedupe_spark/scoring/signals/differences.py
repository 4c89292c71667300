"""Say what a difference between two values is: another way to write one, a slip, a word added, or another value.

The table shows which values are real, in any language: a real one stands in other records too, and a slip does not.
"""

from enum import Enum
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA

from dedupe_spark.arrays import Array, combine, hash_strings, is_in, mix, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.features.facts import value_terms
from dedupe_spark.features.frequencies import STEPS_PER_BIT, Frequencies
from dedupe_spark.features.table import fact_of, origins_of
from dedupe_spark.scoring.signals.alignment import FieldTraits, Side
from dedupe_spark.scoring.signals.distinct_pairs import DistinctRows
from dedupe_spark.scoring.signals.token_likeness import Match
from dedupe_spark.values import addresses
from dedupe_spark.values.lexicon import Lexicon, load_lexicon
from dedupe_spark.values.likeness import FIRST_UNSPACED, is_contraction, is_slip_or_abbreviation, unmatched
from dedupe_spark.values.quantities import are_one_quantity, is_quantity
from dedupe_spark.values.tokens import Shape, Tokens


class Difference(float, Enum):
    """The values of a signal `FIELD_differs`, which is NaN if either value is missing."""

    NONE = 0.0  # equal, or written otherwise
    SLIP = 0.25
    ADDED = 0.5  # one says all that the other does, and more
    REWORDED = 0.75  # of titles: each has words that the other lacks, but too many or too rare to be one fact
    OTHER = 1.0  # another real value


_ESTABLISHED = round(STEPS_PER_BIT * np.log2(3))  # the log count of a value that is no slip, unless it is lopsided
_LOPSIDED = 3 * STEPS_PER_BIT
_SHORTEST_MISTYPED_CODE = 5
_WORDS_OF_A_FACT = 2
_SERIAL_DIGITS = 2
_TELLING_NUMBER = 4  # digits
_VOWELS = frozenset("aeiouy")


def may_be_a_slip(one: Array, other: Array) -> Array:
    """From the log counts of two near spellings, whether either is too rare to be a value of its own."""
    rarer, commoner = np.minimum(one, other), np.maximum(one, other)
    return (rarer < _ESTABLISHED) | (commoner - rarer > _LOPSIDED)


def is_next_in_series(one: str, other: str) -> bool:
    """Codes that were issued in turn differ only in their last characters."""
    return len(one) == len(other) and one[:-_SERIAL_DIGITS] == other[:-_SERIAL_DIGITS]


class Labels:
    """Classes the differences in one short field, such as a colour, an amount, a director or an address."""

    def __init__(self, records: pa.Table, field: str, config: Config, frequencies: Frequencies) -> None:
        self._field, self._frequencies, self._origins = field, frequencies, origins_of(records, config)
        self._values, self._lexicon = fact_of(records, field), load_lexicon(config.word_lists)
        self._is_address = config.fields[field].type == "address"
        self._hashes, self.is_filled = mix(hash_strings(self._values)), to_numpy(self._values.is_valid())

    def compare(self, left: Array, right: Array) -> Array:
        found = np.where(self.is_filled[left] & self.is_filled[right], 0.0, np.nan)
        at = np.flatnonzero((found == 0) & (self._hashes[left] != self._hashes[right]))
        if not len(at):
            return found
        left, right = left[at], right[at]
        by_words = _addresses_differ if self._is_address else _words_differ
        classes, is_near = self._rows.compare(left, right, partial(by_words, self._lexicon)).T
        counts = [self._log_count(self._hashes[rows]) for rows in (left, right)]
        classes[(is_near > 0) & may_be_a_slip(*counts)] = Difference.SLIP
        # A lone number is as likely the next in a series as a slip.
        classes[(is_near > 1) & (np.maximum(*counts) == np.minimum(*counts))] = Difference.OTHER
        if self._origins is not None:
            classes[self._are_of_two_vocabularies(left, right, self._origins)] = Difference.NONE
        found[at] = classes
        return found

    def are_values(self, words: Array) -> Array:
        """Whether each word, by its hash, is the whole of this field in several records."""
        return self._log_count(words) >= _ESTABLISHED

    @cached_property
    def _rows(self) -> DistinctRows:
        return DistinctRows([self._values], len(self._values), lambda value: tuple(value.split()))

    @cached_property
    def _has_figures(self) -> Array:
        return to_numpy(pc.match_substring_regex(self._values, r"(?:^| )\d"), False)

    def _log_count(self, hashes: Array, origins: Array | None = None) -> Array:
        return self._frequencies.log_count(value_terms(self._field, hashes, origins))

    def _are_of_two_vocabularies(self, left: Array, right: Array, origins: Array) -> Array:
        """Each origin often uses its own value and never the other's, as with `PS4` and `PlayStation 4`."""
        found = ~(self._has_figures[left] & self._has_figures[right])
        for own, other in ((left, right), (right, left)):
            found &= self._log_count(self._hashes[own], origins[own]) >= _LOPSIDED
            found &= (self._log_count(self._hashes[own], origins[other]) == 0) & (origins[other] != 0)
        return found


def _words_differ(_: Lexicon, one: tuple[str, ...], other: tuple[str, ...]) -> tuple[float, int]:
    """The class if both values are real; and 1 if they are near spellings, or 2 if they are near codes."""
    mine, theirs = unmatched(one, other, _is_written_otherwise)
    if not (mine or theirs):
        # `2,8` is not `8,2`, though the order of words is free.
        is_reordered = sorted(one) == sorted(other) and sum(word.isdigit() for word in one) == len(one)
        return Difference.OTHER if is_reordered else Difference.NONE, 0
    if not (mine and theirs):
        return Difference.ADDED, 0
    rest = unmatched(mine, theirs, is_slip_or_abbreviation)
    if not all(rest):
        return Difference.OTHER, 1
    joined = "".join(one), "".join(other)
    if joined[0] >= FIRST_UNSPACED and (joined[0] in joined[1] or joined[1] in joined[0]):
        return Difference.ADDED, 0
    is_code = len(one) == len(other) == 1 and len(joined[0]) >= _SHORTEST_MISTYPED_CODE and not is_quantity(one[0])
    is_code = is_code and not is_next_in_series(*joined)
    return Difference.OTHER, 2 * (is_code and OSA.distance(*joined, score_cutoff=1) == 1)


def _is_written_otherwise(one: str, other: str) -> bool:
    if one[0].isdigit() and other[0].isdigit():
        return one.lstrip("0") == other.lstrip("0") or are_one_quantity(one, other)
    shorter, longer = sorted((one, other), key=len)
    if len(shorter) > 1:  # as `mt` is of `mount`
        return shorter.isascii() and _VOWELS.isdisjoint(shorter) and is_contraction(one, other)
    return len(longer) > 2 and longer.startswith(shorter) and longer.isalpha()


def _addresses_differ(lexicon: Lexicon, one: tuple[str, ...], other: tuple[str, ...]) -> tuple[float, int]:
    """Another house or unit is another address. So is another street, unless a long number shows it to be renamed."""
    parts = [addresses.parts_of(" ".join(each), lexicon) for each in (one, other)]
    mine, theirs = ({*each.numbers, *each.units} for each in parts)
    if (mine - theirs and theirs - mine) or (parts[0].units and parts[1].units and parts[0].units != parts[1].units):
        return Difference.OTHER, 0
    names = [addresses.street_name(each, lexicon) for each in parts]
    left_over = unmatched(names[0], names[1], is_slip_or_abbreviation)
    is_one_house = any(len(number) >= _TELLING_NUMBER for number in mine & theirs)
    if all(left_over) and not is_one_house and (not mine & theirs or len(left_over[0]) == len(names[0])):
        return Difference.OTHER, 0
    return Difference.ADDED if mine != theirs or any(left_over) else Difference.NONE, 0


class Unmatched(NamedTuple):
    """The title words of one side of some pairs that the other record lacks."""

    pairs: Array
    ids: Array
    is_slip: Array
    echoing: Array  # the pairs with a word that the other has only in another field, as in the name of an album


class Titles:
    """Classes the differences between titles, from the alignment of their words."""

    def __init__(self, tokens: Tokens, traits: FieldTraits, frequencies: Frequencies, is_noise: Array) -> None:
        """`is_noise` is true of the words that this table's titles take on and drop, and never swap."""
        self._traits, self._is_noise, self._vocabulary = traits, is_noise, tokens.vocabulary
        self._log_counts = frequencies.log_count(tokens.vocabulary.hashes)
        self._is_rare_word = (self._log_counts == 0) & (tokens.vocabulary.shapes == Shape.WORD)

    def unmatched(self, field: int, sides: tuple[Side, Side], slips: tuple[Array, Array]) -> list[Unmatched]:
        """A word that the other record has only in a long text, as in a list of options, is no agreement."""
        found = []
        for side, other, is_slip in zip(sides, sides[::-1], slips, strict=True):
            is_own = side.fields == field
            is_lost = is_own & (side.match < Match.PART)
            moved = np.flatnonzero(is_own & side.rows["is_moved"])
            if self._traits.is_long_text.any() and len(moved):
                in_short = ~self._traits.is_long_text[other.fields]
                known = combine(other.pairs[in_short], other.ids[in_short])
                is_lost[moved] |= ~is_in(combine(side.pairs[moved], side.ids[moved]), known)
            found.append(Unmatched(side.pairs[is_lost], side.ids[is_lost], is_slip[is_lost], side.pairs[moved]))
        return found

    def slips(self, sides: tuple[Side, Side], mine: Array, theirs: Array) -> tuple[Array, Array]:
        """For each token of each side, from the positions of those that are nearly the same word."""
        one, other = sides[0].ids[mine], sides[1].ids[theirs]
        shapes = self._vocabulary.shapes
        is_slip = may_be_a_slip(self._log_counts[one], self._log_counts[other])
        is_slip &= np.maximum(shapes[one], shapes[other]) < Shape.NUMBER
        flags = np.zeros(len(sides[0].rows), bool), np.zeros(len(sides[1].rows), bool)
        flags[0][mine[is_slip]] = flags[1][theirs[is_slip]] = True
        return flags

    def compare(self, lost: list[Unmatched], has_code: Array) -> Array:
        """Titles with one rare code that give unlike facts, as a colour and a size are, only chose other facts."""
        pairs = len(has_code)

        def count(each: Unmatched, flags: Array) -> Array:
            return np.bincount(each.pairs[flags], minlength=pairs)

        words = [count(each, ~each.is_slip) for each in lost]
        telling = [count(each, ~each.is_slip & ~self._is_noise[each.ids]) for each in lost]
        real = [
            count(each, ~each.is_slip & ~self._is_noise[each.ids] & (self._log_counts[each.ids] > 0)) for each in lost
        ]
        sound = [real[at] + count(each, ~each.is_slip & self._is_rare_word[each.ids]) for at, each in enumerate(lost)]
        # Such a word is no addition, but it can stand in place of another.
        is_swapped = [(np.bincount(lost[at].echoing, minlength=pairs) == 1) & (real[1 - at] == 1) for at in (0, 1)]
        marked = [count(each, self._vocabulary.makes_a_sibling[each.ids]) for each in lost]
        kinds = np.zeros((2, pairs), np.int64)
        for own, each in zip(kinds, lost, strict=True):
            np.bitwise_or.at(
                own, each.pairs, 1 << np.maximum(self._vocabulary.shapes[each.ids], Shape.GRAM).astype(int)
            )
        is_other = (np.maximum(*real) > 0) & (np.minimum(*sound) > 0) & (~has_code | (kinds[0] & kinds[1] > 0))
        is_other |= np.any([*marked, *is_swapped], axis=0)
        classes = {
            Difference.OTHER: is_other & (np.maximum(*telling) <= _WORDS_OF_A_FACT),
            Difference.REWORDED: np.minimum(*telling) > 0,
            Difference.ADDED: np.maximum(*words) > 0,
            Difference.SLIP: count(lost[0], lost[0].is_slip) > 0,
        }
        return np.select(list(classes.values()), [each.value for each in classes], Difference.NONE.value)
