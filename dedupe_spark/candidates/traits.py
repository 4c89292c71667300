"""A record's one size and one model code in a few bits, so that the search can pass over pairs bound for a veto.

A trait has its kind, such as the unit, in sixteen bits and its value in sixteen more. It is 0 wherever it is in doubt.
"""

import numpy as np

from dedupe_spark.arrays import Array, mix
from dedupe_spark.values.quantities import BASE_UNITS
from dedupe_spark.values.tokens import Shape, Tokens

_LONGEST_PREFIX = 3


def sole_sizes(tokens: Tokens, field: int) -> Array:
    units, _, sizes = tokens.vocabulary.measures
    at = _sole(tokens, units[tokens.ids] >= 0, field)
    unit = units[tokens.ids[at]]
    amounts = (sizes[tokens.ids[at]] / np.array([base.size for base in BASE_UNITS.values()])[unit]).round(6)
    amounts = np.where(amounts >= 10, np.floor(amounts), amounts)  # 15.6 is often cut to 15
    return _traits(tokens, at, unit, amounts.view(np.uint64))


def sole_codes(tokens: Tokens, field: int) -> Array:
    """`rx410` and `rx 410` are both of the kind `rx`."""
    vocabulary, ids = tokens.vocabulary, tokens.ids
    shapes, (digits, letters) = vocabulary.shapes[ids], vocabulary.skeletons
    at = _sole(tokens, (shapes == Shape.CODE) | (shapes == Shape.NUMBER), field)
    is_whole, before = shapes[at] == Shape.CODE, np.maximum(at - 1, 0)
    has_prefix = (tokens.records[before] == tokens.records[at]) & (tokens.fields[before] == field)
    has_prefix &= (shapes[before] == Shape.WORD) & (vocabulary.lengths[ids[before]] <= _LONGEST_PREFIX)
    kinds, kept = letters[ids[np.where(is_whole, at, before)]], is_whole | has_prefix
    return _traits(tokens, at[kept], kinds[kept], digits[ids[at[kept]]])


def differ(one: Array, other: Array) -> Array:
    """Whether two traits are different values of one kind."""
    return (one != other) & ((one ^ other) < 1 << 16)


def _sole(tokens: Tokens, is_of_sort: Array, field: int) -> Array:
    """The tokens in this field that are the only one of their sort in their record."""
    at = np.flatnonzero(is_of_sort)
    return at[(np.bincount(tokens.records[at], minlength=1)[tokens.records[at]] == 1) & (tokens.fields[at] == field)]


def _traits(tokens: Tokens, at: Array, kinds: Array, values: Array) -> Array:
    traits = np.zeros(len(tokens.counts), np.uint32)
    traits[tokens.records[at]] = (mix(kinds) >> np.uint64(48) | np.uint64(1)) << np.uint64(16) | mix(
        values
    ) >> np.uint64(48)
    return traits
