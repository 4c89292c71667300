"""Match a title that is an acronym with the title that it stands for."""

import re
from functools import lru_cache

import numpy as np

from dedupe_spark.arrays import Array, spread
from dedupe_spark.scoring.signals.token_likeness import Match
from dedupe_spark.values.tokens import Shape, Vocabulary

_SHORTEST, _LONGEST = 3, 8
_MINOR_WORD = 3  # letters; an acronym may pass over such a word
_DROPPED = "[aoft]?"  # the initial of a stop word, which the title has lost


def match_acronyms(short: Array, long: Array, is_title: Array, vocabulary: Vocabulary, pairs: int) -> None:
    """Mark the tokens of two sides. Many names have one acronym, so it is only a match in part."""
    mine, theirs = (np.flatnonzero(is_title[side["field"]]) for side in (short, long))
    mine = mine[np.bincount(short["pair"][mine], minlength=pairs)[short["pair"][mine]] == 1]
    ids = short["id"][mine]
    is_open = (short["match"][mine] < Match.PART) & (vocabulary.shapes[ids] == Shape.WORD)
    if not len(mine := mine[is_open & (vocabulary.lengths[ids] >= _SHORTEST) & (vocabulary.lengths[ids] <= _LONGEST)]):
        return
    starts, ends = (np.searchsorted(long["pair"][theirs], short["pair"][mine], end) for end in ("left", "right"))
    found = np.flatnonzero((ends - starts > 1) & (ends - starts <= 2 * _LONGEST))
    words, spelt = vocabulary.objects[long["id"][theirs]], vocabulary.objects[short["id"][mine]]
    found = found[[stands_for(spelt[at], tuple(words[starts[at] : ends[at]])) for at in found.tolist()]]
    short["match"][mine[found]] = Match.PART
    np.maximum.at(long["match"], theirs[spread(starts[found], (ends - starts)[found])[1]], Match.PART)


@lru_cache(1 << 14)
def stands_for(acronym: str, words: tuple[str, ...]) -> bool:
    if acronym[0] not in (words[0][0], words[1][0]) or len(acronym) > 2 * len(words) - 1:
        return False
    initials = (re.escape(word[0]) + "?" * (len(word) <= _MINOR_WORD) for word in words)
    return bool(re.fullmatch(_DROPPED.join(initials), acronym))
