"""Find the words that copies add to a title, such as "special offer", in any language.

A word that names an accessory or a version is added too, but by the hand that wrote the rest of the title.
"""

from collections import Counter

import numpy as np

from dedupe_spark.inference.likely_copies import LikelyCopies
from dedupe_spark.inference.near_pairs import NearPairs
from dedupe_spark.scoring.signals.differences import Difference
from dedupe_spark.values.lexicon import load_lexicon

_FEWEST_TITLES, _NEARLY_ALL = 10, 0.9
_MOST_WORDS = 20


def boilerplate_of(near: NearPairs) -> tuple[str, ...]:
    """Those that many titles add to another's, nearly always by another hand and with nothing else that differs."""
    title, lexicon = str(near.config.main_title), load_lexicon(near.config.word_lists)
    copies, titles = LikelyCopies(near), near.sample.values(title)
    at = np.flatnonzero(near.differences(title) == Difference.ADDED.value)
    is_copy = (copies.are_reworded & ~(copies.others_differ(title) > 0))[at]
    seen: dict[str, dict[str, bool]] = {}
    ends = (titles.take(rows[at]).to_pylist() for rows in (near.left, near.right))
    for one, other, is_by_copy in zip(*ends, is_copy, strict=True):
        shorter, longer = sorted((one, other), key=len)
        if longer.startswith(f"{shorter} ") or longer.endswith(f" {shorter}"):
            added = (
                longer.removeprefix(shorter) if longer.startswith(shorter) else longer.removesuffix(shorter)
            ).strip()
            own = seen.setdefault(added, {})
            own[shorter] = own.get(shorter, True) and bool(is_by_copy)
    counts = Counter({words: sum(own.values()) for words, own in sorted(seen.items())})
    found = (
        words
        for words, count in counts.most_common(_MOST_WORDS)
        if count >= max(_FEWEST_TITLES, _NEARLY_ALL * len(seen[words]))
        if words.replace(" ", "").isalpha() and len(words) > 2 and lexicon.variant_words.isdisjoint(words.split())
    )
    return tuple(sorted(found))
