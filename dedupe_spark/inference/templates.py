"""Find the phrases that an origin puts into nearly all its titles, such as its own name or "free store pickup"."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from dedupe_spark.arrays import Array, mix
from dedupe_spark.config.models import Candidates
from dedupe_spark.features.codes import codes_in
from dedupe_spark.features.table import tokens_of
from dedupe_spark.inference.near_pairs import NearPairs
from dedupe_spark.inference.sample_pairs import neighbours_in_groups
from dedupe_spark.values.lexicon import load_lexicon

_FEWEST_TITLES, _FEWEST_COPIES = 20, 8
_NEARLY_ALL, _SELDOM = 0.7, 0.2
_MOST_HOLDERS = 12  # of a code that shows two titles to be of one thing
_MOST_ORIGINS, _MOST_PHRASES = 50, 12  # the second for each origin


def templates_of(near: NearPairs) -> Iterator[str]:
    """A brand's own shop has the brand in every title too, but so have its copies. A template's copies lack it."""
    title, lexicon, origins = str(near.config.main_title), load_lexicon(near.config.word_lists), near.origins
    if not origins.any():
        return
    titles = [(each or "").split() for each in near.sample.values(title).to_pylist()]
    own, other = _copies_by_code(near, title)
    for origin, copies in Counter(np.sort(origins[own]).tolist()).most_common(_MOST_ORIGINS):
        listed = [titles[row] for row in np.flatnonzero(origins == origin)]
        if copies < _FEWEST_COPIES or len(listed) < _FEWEST_TITLES:
            continue
        at_home, abroad = _shares(listed), _shares([titles[row] for row in other[origins[own] == origin]])
        words = {word for word, share in at_home.items() if share >= _NEARLY_ALL and abroad.get(word, 0) <= _SELDOM}
        words = {word for word in words if word.isalpha()}
        phrases = Counter(" ".join(run) for each in listed for is_of, run in groupby(each, words.__contains__) if is_of)
        common = sorted(phrases, key=lambda phrase: (-phrases[phrase], phrase))[:_MOST_PHRASES]
        for phrase in (phrase for phrase in common if phrases[phrase] >= _SELDOM * len(listed) and len(phrase) > 2):
            # A shop may sell nothing but cases, and name the model that each is for.
            if 2 * sum(word in lexicon.variant_words for word in phrase.split()) < len(phrase.split()):
                yield phrase


def _copies_by_code(near: NearPairs, title: str) -> Array:
    """Pairs of rows from two origins whose titles share a rare code, each both ways round."""
    config = near.config.model_copy(update={"candidates": Candidates(codes=(title,))})
    owners, codes, _ = codes_in(tokens_of(near.sample.records, [title], config), [title], config)
    one, other = owners[np.array(neighbours_in_groups(codes, _MOST_HOLDERS, mix(owners)))]
    is_across = (near.origins[one] != near.origins[other]) & (near.origins[one] != 0) & (near.origins[other] != 0)
    return np.unique(np.hstack(([one[is_across], other[is_across]], [other[is_across], one[is_across]])), axis=1)


def _shares(titles: list[list[str]]) -> dict[str, float]:
    return {word: count / len(titles) for word, count in Counter(w for each in titles for w in set(each)).items()}
