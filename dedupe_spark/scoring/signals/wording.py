"""Compare the words that name two records, by where they stand and by what the table shows of them."""

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, ratio
from dedupe_spark.compiled import kernel, record_type, records_of
from dedupe_spark.features.frequencies import STEPS_PER_BIT, Frequencies
from dedupe_spark.scoring.signals import habits
from dedupe_spark.scoring.signals.declared import Signal, Signals, of_both_ends
from dedupe_spark.scoring.signals.habits import WordHabits
from dedupe_spark.scoring.signals.overlap import Overlap
from dedupe_spark.scoring.signals.token_likeness import Match
from dedupe_spark.values.tokens import Shape, Tokens
from dedupe_spark.values.words import MOST_TOKENS

_FADING = 4  # each word of a name counts e times as much as the one this many places later
_SCALE = 64  # weights are whole numbers, which add up alike in any order
_FEW_WORDS = 2
_NOISE = 0.5  # matches more often lack such a word than keep it, and have no other in its place
_OF_SIBLINGS = 0.2  # if each has a word that the other lacks, they are often no match
_EARLINESS = np.round(_SCALE * np.exp(-np.arange(MOST_TOKENS) / _FADING)).astype(np.int64)
_PART = int(Match.PART)
_SUMS = record_type(
    [(name, np.int64) for name in ("opening", "reliable", "repeated", "numbers", "surprise", "telling")]
)


class Wording:
    """For the tokens of one feature table. `is_naming` has a flag for each field."""

    def __init__(self, tokens: Tokens, is_naming: Array, frequencies: Frequencies, known: WordHabits) -> None:
        self._tokens, self._is_naming, vocabulary = tokens, is_naming, tokens.vocabulary
        log_counts, self._max_idf = frequencies.log_count(vocabulary.hashes), frequencies.bits * STEPS_PER_BIT
        self._classes = habits.classes_of(vocabulary.shapes, log_counts)
        idfs, (kept, swapped) = frequencies.idf(vocabulary.hashes), known.of(vocabulary.hashes, self._classes)
        weights = {
            "idf": idfs,
            "if_repeated": idfs * (log_counts > 0),
            "if_number": idfs * (log_counts > 0) * (vocabulary.shapes >= Shape.NUMBER),
            "surprise": np.round(-_SCALE * np.log1p(-kept)),
            "reliable": np.round(idfs * kept**2),
            "telling": np.round(idfs * swapped**2),
        }
        self.is_noise = np.maximum(kept, swapped) < _NOISE
        self._words = records_of(**{name: each.astype(np.int16) for name, each in weights.items()})

    def compare(self, one: Overlap, other: Overlap) -> Signals:
        return of_both_ends(_OF_BOTH_ENDS, self._view(one), self._view(other))

    def tally(self, one: Overlap, other: Overlap, likeness: Array) -> pa.Table:
        """What `WordHabits` learns from. `likeness` is how far each pair counts as a match, from 0 to 1."""
        counts, words = np.zeros((len(habits.COUNTS), len(self._words))), self._tokens.vocabulary.hashes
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
        return overlap.count(
            overlap.is_compared & self._is_naming[side.fields] & ((side.match >= Match.PART) == is_found)
        )

    def _view(self, overlap: Overlap) -> tuple[Array, ...]:
        sums = np.zeros((2, len(overlap.covered)), _SUMS)
        lost, found = sums
        _add_up(overlap.side.rows, overlap.is_compared, self._words, self._is_naming, _EARLINESS, sums=sums)
        return (
            *(ratio(found[name], lost[name] + found[name], 0) for name in ("opening", "reliable")),
            lost["repeated"] / self._max_idf,
            lost["numbers"] / self._max_idf,
            found["numbers"] / self._max_idf,
            lost["surprise"] / _SCALE,
            lost["telling"] / self._max_idf,
        )


@kernel(compiled_from=3000)
def _add_up(side: Array, is_compared: Array, words: Array, is_naming: Array, earliness: Array, sums: Array) -> None:
    """The sums of each pair's lost words, and then of those that were found."""
    place = 0
    for at in range(len(side)):
        token = side[at]
        continues = at > 0 and side[at - 1].pair == token.pair and side[at - 1].field == token.field
        place = place + 1 if continues else 0
        if is_compared[at]:
            word, total = words[token.id], sums[1 if token.match >= _PART else 0, token.pair]
            total.reliable += word.reliable
            total.numbers += word.if_number
            total.surprise += word.surprise
            if is_naming[token.field]:
                total.opening += word.idf * earliness[place]
                total.repeated += word.if_repeated
                total.telling += word.telling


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
