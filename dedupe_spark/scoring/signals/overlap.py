"""Sum an alignment up: how much rare material two records share, and how much each has that the other lacks."""

import numpy as np

from dedupe_spark.arrays import Array, ratio
from dedupe_spark.compiled import kernel, record_type, records_of
from dedupe_spark.scoring.signals.alignment import FieldTraits, Side
from dedupe_spark.scoring.signals.token_likeness import Match
from dedupe_spark.values.tokens import Shape, Tokens, Vocabulary

_TENTHS = (0, 5, 7, 9, 10)  # of a token's weight, for each grade of match; whole numbers sum exactly
_SHORTEST_TELLING_CODE = 4  # and one more for a bare number, which would otherwise be a year
_NONE, _PART, _TYPO, _SAME = map(int, (Match.NONE, Match.PART, Match.TYPO, Match.SAME))
_IN_TENTHS = ("shared", "missed", "rarest_shared")
_OF_PAIR = """
    squares_shared squares rarest_missed rarest_title_word_missed title_words_missed title_marks_missed
    qualifiers_missed numbers_missed code_shared code_in_part code_missed
""".split()
_PAIR = record_type([(name, np.int64) for name in (*_IN_TENTHS, *_OF_PAIR)])
_FIELD = record_type([(name, np.int32) for name in ("total", "shared", "counted", "tokens", "missed_tokens")])


def weighed_words(vocabulary: Vocabulary, idfs: Array) -> Array:
    """What `Overlap` needs to know of each distinct token."""
    shapes = vocabulary.shapes
    is_long_enough = vocabulary.lengths >= _SHORTEST_TELLING_CODE + (shapes == Shape.NUMBER)
    return records_of(
        weight=idfs.astype(np.int16),
        is_word=shapes == Shape.WORD,
        is_mark=(shapes >= Shape.NUMBER) | (shapes == Shape.MARK),
        is_telling_code=((shapes == Shape.CODE) | (shapes == Shape.NUMBER)) & is_long_enough,
        is_qualifier=vocabulary.is_qualifier,
        is_numbering=vocabulary.is_numbering,
    )


class Overlap:
    """One side's view of each pair. Weights are IDFs, and a field that the other record lacks is no evidence."""

    def __init__(self, side: Side, tokens: Tokens, words: Array, traits: FieldTraits, other_has_field: Array) -> None:
        self.side, self.is_compared = side, np.empty(len(side.rows), bool)
        self._sums, by_field = np.zeros(len(other_has_field), _PAIR), np.zeros(other_has_field.shape, _FIELD)
        _add_up(
            other_has_field,
            side.rows,
            tokens.is_first,
            words,
            traits.rows,
            is_compared=self.is_compared,
            of_pairs=self._sums,
            of_fields=by_field,
        )
        self.covered = ratio(self._sums["squares_shared"], self._sums["squares"], 0)
        self.field_total, self.field_tokens, self.field_missed_tokens = (
            by_field[name].T.astype(float, order="C") for name in ("total", "tokens", "missed_tokens")
        )
        self.field_shared, self.counted_by_field = by_field["shared"].T / 10, by_field["counted"].T / 10

    def __getitem__(self, name: str) -> Array:
        """One of the sums of each pair."""
        return self._sums[name] / 10 if name in _IN_TENTHS else self._sums[name]

    def count(self, tokens: Array) -> Array:
        """How many of each pair's tokens have this flag."""
        return np.bincount(self.side.pairs, tokens, len(self._sums))


@kernel(compiled_from=3000, counting="is_compared")
def _add_up(
    other_has_field: Array,
    side: Array,
    is_first: Array,
    words: Array,
    fields: Array,
    is_compared: Array,
    of_pairs: Array,
    of_fields: Array,
) -> None:
    for at in range(len(side)):
        token = side[at]
        word, field, match = words[token.id], fields[token.field], token.match
        pair, cell = of_pairs[token.pair], of_fields[token.pair, token.field]
        weight, is_comparable = np.int64(word.weight), other_has_field[token.pair, token.field]
        shared, is_counted = weight * _TENTHS[match], is_first[token.entry] and not field.is_long_text
        is_compared[at] = is_counted and (is_comparable or match >= _PART)
        cell.tokens += 1
        cell.total += weight
        cell.shared += shared
        if is_counted:
            missed = 10 * weight - shared if is_comparable else 0
            cell.counted += shared
            pair.shared += shared
            pair.missed += missed
            pair.squares_shared += shared * weight
            pair.squares += (shared + missed) * weight
            pair.rarest_shared = max(pair.rarest_shared, shared)
        if match < _TYPO and is_comparable:
            cell.missed_tokens += 1
            if is_counted and match == _NONE:
                pair.rarest_missed = max(pair.rarest_missed, weight)
            if field.is_title:
                pair.rarest_title_word_missed = max(pair.rarest_title_word_missed, weight)
                pair.qualifiers_missed += word.is_qualifier
                pair.numbers_missed += word.is_numbering
                if match < _PART:
                    pair.title_words_missed += weight * word.is_word
                    pair.title_marks_missed += word.is_mark
        if field.is_title and word.is_telling_code:
            if match == _SAME:
                pair.code_shared = max(pair.code_shared, weight)
            elif match == _PART:
                pair.code_in_part = max(pair.code_in_part, weight)
            elif match < _PART:
                pair.code_missed = max(pair.code_missed, weight)
