"""Compare the words that name two records, by where they stand and by what the table shows of them."""

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, rank_in_run, ratio, run_starts
from dedupe_spark.features.frequencies import STEPS_PER_BIT, Frequencies
from dedupe_spark.scoring.signals import habits
from dedupe_spark.scoring.signals.alignment import Match
from dedupe_spark.scoring.signals.declared import Signal, Signals, of_both_ends
from dedupe_spark.scoring.signals.habits import WordHabits
from dedupe_spark.scoring.signals.overlap import Overlap
from dedupe_spark.values.tokens import Shape, Tokens

_FADING = 4  # each word of a name counts e times as much as the one this many places later
_SCALE = 64  # weights are whole numbers, which add up alike in any order
_FEW_WORDS = 2
_OF_SIBLINGS = 0.2  # if each has a word that the other lacks, they are often no match


class Wording:
    """For the tokens of one feature table. `is_naming` has a flag for each field."""

    def __init__(self, tokens: Tokens, is_naming: Array, frequencies: Frequencies, known: WordHabits) -> None:
        self._tokens, self._is_naming, vocabulary = tokens, is_naming, tokens.vocabulary
        log_counts, self._max_idf = frequencies.log_count(vocabulary.hashes), frequencies.bits * STEPS_PER_BIT
        self._idfs, self._is_repeated = frequencies.idf(vocabulary.hashes), log_counts > 0
        self._is_number, self._classes = (
            vocabulary.shapes >= Shape.NUMBER,
            habits.classes_of(vocabulary.shapes, log_counts),
        )
        kept, swapped = known.of(vocabulary.hashes, self._classes)
        self._surprise, self._reliable = np.round(-_SCALE * np.log1p(-kept)), np.round(self._idfs * kept**2)
        self._telling = np.round(self._idfs * swapped**2)
        places = rank_in_run(run_starts(tokens.records, tokens.fields))
        self._earliness = np.round(_SCALE * np.exp(-places / _FADING)).astype(np.int8)

    def compare(self, one: Overlap, other: Overlap) -> Signals:
        return of_both_ends(_OF_BOTH_ENDS, self._view(one), self._view(other))

    def tally(self, one: Overlap, other: Overlap, likeness: Array) -> pa.Table:
        """What `WordHabits` learns from. `likeness` is how far each pair counts as a match, from 0 to 1."""
        counts, words = np.zeros((len(habits.COUNTS), len(self._idfs))), self._tokens.vocabulary.hashes
        found, missed = ([self._count_naming(side, is_found) for side in (one, other)] for is_found in (True, False))
        likeness = likeness * np.where(np.minimum(*missed) > 0, _OF_SIBLINGS, 1)
        for at, overlap in enumerate((one, other)):
            side, weights = overlap.side, np.round(habits.UNIT * likeness)[overlap.side.pairs]
            is_close = (found[at] >= _FEW_WORDS) & (np.maximum(*missed) <= _FEW_WORDS)
            is_found, is_lost = overlap.is_compared & (side.match >= Match.PART), _lost(overlap)
            is_odd = is_lost & self._is_naming[side.fields] & is_close[side.pairs]
            # Of two words against one, there is no saying which took the other's place.
            swapped = (missed[at] <= missed[1 - at]) * habits.UNIT // np.maximum(missed[0] * missed[1], 1) ** 2
            dropped = (missed[1 - at] == 0) * habits.UNIT
            tallied = weights * is_found, weights * is_lost, is_odd * swapped[side.pairs], is_odd * dropped[side.pairs]
            for row, values in enumerate(tallied):
                counts[row] += np.bincount(side.ids, values, len(words))
        columns = dict(zip(habits.COUNTS, counts.astype(np.int64), strict=True))
        return pa.table({"word": words, "word_class": self._classes} | columns).filter(counts.any(axis=0))

    def _count_naming(self, overlap: Overlap, is_found: bool) -> Array:
        side = overlap.side
        return overlap.total(
            overlap.is_compared & self._is_naming[side.fields] & ((side.match >= Match.PART) == is_found)
        )

    def _view(self, overlap: Overlap) -> tuple[Array, ...]:
        side = overlap.side
        at = np.flatnonzero(overlap.is_compared)
        ids, is_found, is_naming = side.ids[at], side.match[at] >= Match.PART, self._is_naming[side.fields[at]]
        idfs, cells = self._idfs[ids], 2 * side.pairs[at] + is_found

        def lost_and_found(weights: Array) -> Array:
            return np.bincount(cells, weights, 2 * len(overlap.shared)).reshape(-1, 2).T

        def share(weights: Array) -> Array:
            lost, found = lost_and_found(weights)
            return ratio(found, lost + found, 0)

        naming, repeated = idfs * is_naming, self._is_repeated[ids]
        numbers = lost_and_found(idfs * (self._is_number[ids] & repeated)) / self._max_idf
        return (
            share(naming * self._earliness[side.entries[at]]),
            share(self._reliable[ids]),
            lost_and_found(naming * repeated)[0] / self._max_idf,
            *numbers,
            lost_and_found(self._surprise[ids])[0] / _SCALE,
            lost_and_found(self._telling[ids] * is_naming)[0] / self._max_idf,
        )


def _lost(overlap: Overlap) -> Array:
    return overlap.is_compared & (overlap.side.match < Match.PART)


# The two signals that each figure of a view gives.
_OF_BOTH_ENDS = (
    (Signal.OPENING_COVER_LEAST, Signal.OPENING_COVER_MOST),
    (Signal.RELIABLE_COVER_LEAST, Signal.RELIABLE_COVER_MOST),
    (Signal.REPEATED_MISSED_BOTH, Signal.REPEATED_MISSED_EITHER),
    (Signal.NUMBERS_MISSED_BOTH, Signal.NUMBERS_MISSED_EITHER),
    (Signal.NUMBERS_SHARED_LEAST, Signal.NUMBERS_SHARED_MOST),
    (Signal.KEPT_WORDS_MISSED_BOTH, Signal.KEPT_WORDS_MISSED_EITHER),
    (Signal.VARIANT_WORDS_MISSED_BOTH, Signal.VARIANT_WORDS_MISSED_EITHER),
)
SIGNALS = tuple(signal for ends in _OF_BOTH_ENDS for signal in ends)
