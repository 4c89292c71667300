"""For pairs of records, find what answers to each token in the other record, in whichever field it stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Postfix, Prefix

from dedupe_spark.arrays import GOLDEN, Array, cross, found_in_each_other, rank_in_run, run_starts, spread
from dedupe_spark.config.fields import NAMES, PERSONAL, TITLES, FieldConfig
from dedupe_spark.features.frequencies import STEPS_PER_BIT
from dedupe_spark.values.likeness import is_contraction
from dedupe_spark.values.quantities import BASE_UNITS
from dedupe_spark.values.tokens import Shape, Tokens, Vocabulary

_MOST_LEFTOVERS = 24  # of one record; crossing them costs the square
_LONGEST_JOIN = 3
_SHORTEST_CONTRACTION = 3
_SHORTEST_JOINED_NUMBER = 5  # "010 10702" is a spaced code, but "1 5" is not 15
_CONVERSION_TOLERANCE = 0.03
_RIVAL = 3 * STEPS_PER_BIT  # a spelling an eighth as common as its neighbour, or more, may be a word of its own


class Match(IntEnum):
    NONE = 0
    NEAR = 1  # a slip of the finger, or another word or number altogether: mini, midi
    PART = 2  # an initial, an abbreviation, or a code with a suffix
    TYPO = 3
    SAME = 4


@dataclass(frozen=True)
class FieldTraits:
    """What alignment needs to know of each field."""

    is_title: Array
    is_long_text: Array
    is_personal: Array
    is_organisation: Array
    is_of_listing: Array  # only an equal value counts
    is_swappable: Array  # a name or an address line, of which the table has several
    families: Array  # only fields of one family have words that are nearly the same, and not by chance

    @classmethod
    def of(cls, fields: Sequence[FieldConfig]) -> "FieldTraits":
        types = np.array([field.type for field in fields], str)
        is_of_listing = np.array([field.role == "listing" for field in fields], bool)
        is_title, is_text = np.isin(types, TITLES), types == "text"
        is_name, is_address = np.isin(types, NAMES), types == "address"
        is_swappable = (is_name & (is_name.sum() > 1)) | (is_address & (is_address.sum() > 1))
        # A long text may hold a title's code.
        families = np.select([is_name, is_address, is_title | is_text], [-1, -2, -3], np.arange(len(types)))
        return cls(
            is_title, is_text, np.isin(types, PERSONAL), types == "organisation", is_of_listing, is_swappable, families
        )


@dataclass(frozen=True)
class Side:
    """The tokens of the left records, or of the right ones, pair after pair."""

    pairs: Array
    entries: Array
    ids: Array
    fields: Array
    match: Array


@dataclass(frozen=True)
class Alignment:
    left: Side
    right: Side
    # Every meeting of two tokens that had no equal, as positions in the sides, and how alike they are.
    left_leftovers: Array
    right_leftovers: Array
    likeness: Array


def align(tokens: Tokens, left: Array, right: Array, traits: FieldTraits, log_counts: Array) -> Alignment:
    """Match the tokens of these pairs of records. `log_counts` is each token's `Frequencies.above_established`."""
    one, other = _side(tokens, left), _side(tokens, right)
    vocabulary = tokens.vocabulary
    one_keys, other_keys = (side.pairs * len(vocabulary) + side.ids for side in (one, other))
    mine, theirs = found_in_each_other(one_keys, other_keys)
    one.match[mine] = other.match[theirs] = Match.SAME
    elsewhere = _matched_elsewhere(one, other, traits, len(vocabulary))
    one_joins, other_joins = _joins(one, other, vocabulary), _joins(other, one, vocabulary)
    one.match[np.concatenate((one_joins[0], other_joins[1]))] = Match.SAME
    other.match[np.concatenate((one_joins[1], other_joins[0]))] = Match.SAME
    for side in (one, other):
        _forgive_bridging_grams(side, vocabulary)

    is_open = [(side.match == Match.NONE) | moved for side, moved in zip((one, other), elsewhere, strict=True)]
    mine, theirs = (
        _leftovers(side, flags, vocabulary, traits) for side, flags in zip((one, other), is_open, strict=True)
    )
    at_mine, at_theirs = cross(one.pairs[mine], other.pairs[theirs], len(left))
    mine, theirs = mine[at_mine], theirs[at_theirs]
    my_fields, their_fields = one.fields[mine], other.fields[theirs]
    is_swap = traits.is_swappable[my_fields] & (my_fields != their_fields)
    meet = (one.match[mine] == Match.NONE) | (other.match[theirs] == Match.NONE)
    meet &= (traits.families[my_fields] == traits.families[their_fields]) & (
        is_swap | (is_open[0][mine] & is_open[1][theirs])
    )
    mine, theirs, is_swap = mine[meet], theirs[meet], is_swap[meet]
    likeness = _likeness(vocabulary, one.ids[mine], other.ids[theirs], log_counts)
    likeness[is_swap & (likeness < Match.TYPO)] = Match.NONE
    if traits.is_personal.any():
        at = np.flatnonzero(traits.is_personal[one.fields[mine]] & traits.is_personal[other.fields[theirs]])
        likeness[at[vocabulary.are_nicknames(one.ids[mine[at]], other.ids[theirs[at]])]] = Match.TYPO
    if traits.is_organisation.any():
        at = np.flatnonzero(traits.is_organisation[one.fields[mine]] & (likeness < Match.TYPO))
        likeness[at[_are_contractions(vocabulary, one.ids[mine[at]], other.ids[theirs[at]])]] = Match.TYPO
    alike = np.flatnonzero(likeness)
    np.maximum.at(one.match, mine[alike], likeness[alike])
    np.maximum.at(other.match, theirs[alike], likeness[alike])
    return Alignment(one, other, mine, theirs, likeness)


def _side(tokens: Tokens, records: Array) -> Side:
    pairs, entries = spread(tokens.offsets[records], tokens.offsets[records + 1] - tokens.offsets[records])
    return Side(pairs, entries, tokens.ids[entries], tokens.fields[entries], np.zeros(len(pairs), np.int8))


def _joins(spaced: Side, joined: Side, vocabulary: Vocabulary) -> tuple[Array, Array]:
    """The positions of runs such as `rx 410` on one side, and of `rx410` on the other."""
    hashes, shifts = vocabulary.joinable_hashes
    continues = np.append(~run_starts(spaced.pairs, spaced.fields)[1:], False)
    unmatched = spaced.match == Match.NONE
    nearby = unmatched.copy()
    for step in range(1, _LONGEST_JOIN):
        nearby[:-step] |= unmatched[step:]
    starts = np.flatnonzero(nearby)
    runs, run_keys, run_ends = hashes[spaced.ids[starts]], [], []
    for step in range(1, _LONGEST_JOIN):
        going = continues[starts + step - 1]
        starts, last = starts[going], spaced.ids[starts[going] + step]
        runs = runs[going] * shifts[last] + hashes[last]
        known = vocabulary.may_hold(runs)
        run_keys.append(runs[known] + spaced.pairs[starts[known]].astype(np.uint64) * GOLDEN)
        run_ends.append(np.stack((starts[known], np.full(known.sum(), step + 1))))
    keys, (starts, lengths) = np.concatenate(run_keys), np.concatenate(run_ends, axis=1)
    has_run = np.zeros(max(spaced.pairs.max(initial=0), joined.pairs.max(initial=0)) + 1, bool)
    has_run[spaced.pairs[starts]] = True
    usable = np.flatnonzero(has_run[joined.pairs])
    shapes, ids = vocabulary.shapes[joined.ids[usable]], joined.ids[usable]
    is_numeric = (shapes == Shape.NUMBER) | (shapes == Shape.QUANTITY)
    usable = usable[~is_numeric | (vocabulary.lengths[ids] >= _SHORTEST_JOINED_NUMBER)]
    wanted = hashes[joined.ids[usable]] + joined.pairs[usable].astype(np.uint64) * GOLDEN
    found, used = found_in_each_other(wanted, keys)
    return spread(starts[used], lengths[used])[1], usable[found]


def _forgive_bridging_grams(side: Side, vocabulary: Vocabulary) -> None:
    """A character pair between two matched ones only straddles a space or a change of word order."""
    is_gram = vocabulary.shapes[side.ids] == Shape.GRAM
    if is_gram.any():
        anchor, joined = is_gram & (side.match == Match.SAME), ~run_starts(side.pairs, side.fields)
        bridges = is_gram[1:-1] & anchor[:-2] & anchor[2:] & joined[1:-1] & joined[2:]
        side.match[1:-1][bridges] = Match.SAME


def _matched_elsewhere(one: Side, other: Side, traits: FieldTraits, words: int) -> tuple[Array, Array]:
    """The title words whose equal stands only in another field. They may still answer to a word of the other title."""
    flags = [(side.match == Match.SAME) & traits.is_title[side.fields] for side in (one, other)]
    keys = (side.pairs[at] * words + side.ids[at] for side, at in zip((one, other), flags, strict=True))
    for at, in_title in zip(flags, found_in_each_other(*keys), strict=True):
        at[np.flatnonzero(at)[in_title]] = False
    return flags[0], flags[1]


def _leftovers(side: Side, is_open: Array, vocabulary: Vocabulary, traits: FieldTraits) -> Array:
    """The tokens with no equal. Those that may be swapped all stay, so that one more equal takes no match away."""
    positions = np.flatnonzero(is_open | traits.is_swappable[side.fields])
    positions = positions[~traits.is_of_listing[side.fields[positions]]]
    positions = positions[
        ~traits.is_long_text[side.fields[positions]] | (vocabulary.shapes[side.ids[positions]] == Shape.CODE)
    ]
    return positions[rank_in_run(run_starts(side.pairs[positions])) < _MOST_LEFTOVERS]


def _are_contractions(vocabulary: Vocabulary, one: Array, other: Array) -> Array:
    """As `Intl` is of `International`."""
    mine, theirs = vocabulary.letter_sets[one], vocabulary.letter_sets[other]
    found = ((mine & ~theirs) == 0) | ((theirs & ~mine) == 0)
    found &= np.minimum(vocabulary.lengths[one], vocabulary.lengths[other]) >= _SHORTEST_CONTRACTION
    found[found] = list(map(is_contraction, vocabulary.objects[one[found]], vocabulary.objects[other[found]]))
    return found


def _likeness(vocabulary: Vocabulary, one: Array, other: Array, log_counts: Array) -> Array:
    likeness = np.zeros(len(one), np.int8)
    mine, theirs = vocabulary.letter_sets[one], vocabulary.letter_sets[other]
    fewest_missing = np.minimum(np.bitwise_count(mine & ~theirs), np.bitwise_count(theirs & ~mine))
    similar_length = np.abs(vocabulary.lengths[one] - vocabulary.lengths[other]) <= 2
    hopeful = (fewest_missing == 0) | (similar_length & (np.bitwise_count(mine ^ theirs) <= 3))
    at = np.flatnonzero(hopeful)
    likeness[at] = _spelling_likeness(vocabulary, one[at], other[at], log_counts)

    likeness[at[vocabulary.without_umlauts[one[at]] == vocabulary.without_umlauts[other[at]]]] = Match.SAME
    numerals, is_figure = vocabulary.numerals, vocabulary.shapes == Shape.NUMBER
    at = np.flatnonzero((numerals[one] >= 0) & (numerals[other] >= 0))
    at = at[~(is_figure[one[at]] & is_figure[other[at]])]
    likeness[at] = np.where(numerals[one[at]] == numerals[other[at]], Match.SAME, Match.NONE)

    units, dimensions, sizes = vocabulary.measures
    at = np.flatnonzero((units[one] >= 0) & (units[other] >= 0))
    first, second = one[at], other[at]
    close = np.abs(sizes[first] - sizes[second]) <= _CONVERSION_TOLERANCE * np.maximum(sizes[first], sizes[second])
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
    first, second = vocabulary.objects[one], vocabulary.objects[other]
    shorter = np.minimum(vocabulary.lengths[one], vocabulary.lengths[other])
    longer = np.maximum(vocabulary.lengths[one], vocabulary.lengths[other])
    edits = process.cpdist(first, second, scorer=OSA.distance, score_cutoff=2)
    starts_alike = process.cpdist(first, second, scorer=Prefix.similarity) == shorter
    ends_alike = process.cpdist(first, second, scorer=Postfix.similarity) == shorter
    shapes = vocabulary.shapes[one], vocabulary.shapes[other]
    numeric = np.maximum(*shapes) >= Shape.NUMBER
    fixed = (
        (shapes[0] == Shape.GRAM) | (shapes[1] == Shape.GRAM) | vocabulary.has_sign[one] | vocabulary.has_sign[other]
    )
    digits, letters = vocabulary.skeletons

    near = ((edits == 1) & (longer >= 3)) | ((edits == 2) & (shorter >= 6))
    whole_number = (digits[one] == digits[other]) | ((shorter >= 5) & (letters[one] != letters[other]))
    part = np.where(numeric, (starts_alike | ends_alike) & whole_number & (shorter >= 2), starts_alike)
    # A dropped, doubled or swapped letter seldom makes another word; a replaced one often does.
    mine, theirs = vocabulary.letter_sets[one], vocabulary.letter_sets[other]
    replaced = ((mine & ~theirs) != 0) & ((theirs & ~mine) != 0)
    replaced |= (edits == 1) & (shorter == longer) & (mine != theirs)  # by one that the word has anyway: Bose, Boss
    rarer, commoner = np.minimum(log_counts[one], log_counts[other]), np.maximum(log_counts[one], log_counts[other])
    lopsided = commoner - rarer > _RIVAL
    both_words = (rarer >= 0) & ~lopsided
    one_slip = (edits == 1) & (longer >= np.where(replaced, 7, np.where(lopsided, 3, 4)))
    two_slips = (edits == 2) & (longer >= 6) & (longer - shorter <= 1) & ~replaced
    is_mark = (shapes[0] == Shape.MARK) | (shapes[1] == Shape.MARK)
    typo = (one_slip | two_slips) & ~numeric & ~is_mark & ~both_words
    return np.select([fixed, typo, part, near], [Match.NONE, Match.TYPO, Match.PART, Match.NEAR], Match.NONE)
