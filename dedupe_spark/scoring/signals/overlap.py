"""Sum an alignment up: how much rare material two records share, and how much each has that the other lacks."""

import numpy as np

from dedupe_spark.arrays import Array, ratio
from dedupe_spark.scoring.signals.alignment import FieldTraits, Match, Side
from dedupe_spark.values.tokens import Shape, Tokens

_TENTHS = np.array([0, 5, 7, 9, 10])  # of a token's weight, for each grade of match; whole numbers sum exactly
_SHORTEST_TELLING_CODE = 4  # and one more for a bare number, which would otherwise be a year


class Overlap:
    """One side's view of each pair. Weights are IDFs, and a field that the other record lacks is no evidence."""

    def __init__(self, side: Side, tokens: Tokens, idfs: Array, traits: FieldTraits, other_has_field: Array) -> None:
        self.side, (self._pairs, self._fields) = side, other_has_field.shape
        vocabulary = tokens.vocabulary
        weights, credit, shapes = idfs[side.ids], _TENTHS[side.match], vocabulary.shapes[side.ids]
        cells = side.pairs * self._fields + side.fields
        comparable = other_has_field.ravel()[cells]
        counted = tokens.is_first[side.entries] & ~traits.is_long_text[side.fields]
        self.is_compared = counted & (comparable | (side.match >= Match.PART))
        shared = weights * credit * counted
        missed = weights * (10 - credit) * (counted & comparable)

        self.field_total = self._by_field(cells, weights)
        self.field_shared = self._by_field(cells, weights * credit) / 10
        self.counted_by_field = self._by_field(cells, shared) / 10
        self.shared, self.missed = self.total(shared) / 10, self.total(missed) / 10
        self.covered = ratio(self.total(shared * weights), self.total((shared + missed) * weights), 0)
        self.rarest_shared = self._greatest(np.flatnonzero(shared), shared) / 10

        lost = np.flatnonzero((side.match < Match.TYPO) & comparable)
        self.rarest_missed = self._greatest(lost[counted[lost] & (side.match[lost] == Match.NONE)], weights)
        self.field_missed_tokens = self._by_field(cells[lost], None)
        self.field_tokens = self._by_field(cells, None)

        in_title = traits.is_title[side.fields]
        lost = lost[in_title[lost]]
        absent = lost[side.match[lost] < Match.PART]
        self.rarest_title_word_missed = self._greatest(lost, weights)
        self.title_words_missed = self.total(weights * (shapes == Shape.WORD), absent)
        self.title_marks_missed = self.total((shapes >= Shape.NUMBER) | (shapes == Shape.MARK), absent)
        self.qualifiers_missed = self.total(vocabulary.is_qualifier[side.ids], lost)
        self.numbers_missed = self.total(vocabulary.is_numbering[side.ids], lost)
        codes = np.flatnonzero(in_title & ((shapes == Shape.CODE) | (shapes == Shape.NUMBER)))
        codes = codes[vocabulary.lengths[side.ids[codes]] >= _SHORTEST_TELLING_CODE + (shapes[codes] == Shape.NUMBER)]
        self.code_shared = self._greatest(codes[side.match[codes] == Match.SAME], weights)
        self.code_in_part = self._greatest(codes[side.match[codes] == Match.PART], weights)
        self.code_missed = self._greatest(codes[side.match[codes] < Match.PART], weights)

    def total(self, values: Array, at: Array | slice = slice(None)) -> Array:
        return np.bincount(self.side.pairs[at], values[at], self._pairs)

    def _greatest(self, at: Array, values: Array) -> Array:
        greatest = np.zeros(self._pairs, values.dtype)
        np.maximum.at(greatest, self.side.pairs[at], values[at])
        return greatest

    def _by_field(self, cells: Array, values: Array | None) -> Array:
        return np.bincount(cells, values, self._pairs * self._fields).reshape(self._pairs, self._fields).T
