"""Which words of two short values have nothing like them in the other."""

from collections.abc import Callable, Sequence

from rapidfuzz.distance import OSA, LCSseq

FIRST_UNSPACED = "\u2e80"  # from here on a character is a syllable, and another one makes another word


def is_slip(one: str, other: str) -> bool:
    """Whether one word could be the other, mistyped."""
    if (edits := OSA.distance(one, other, score_cutoff=2)) > 2:
        return False
    allowed = 2 if min(len(one), len(other)) >= 6 else int(max(len(one), len(other)) >= 4)
    return edits <= allowed and (one.isalpha() or other.isalpha()) and max(one + other) < FIRST_UNSPACED


def is_slip_or_short(one: str, other: str) -> bool:
    """Whether one word could be the other, mistyped or cut short."""
    is_short = (one.startswith(other) or other.startswith(one)) and (one + other).isalpha()
    return is_short or is_slip(one, other)


def is_contraction(one: str, other: str) -> bool:
    """Whether one word is a few letters of the other, as `Mfg` is of `Manufacturing`."""
    shorter, longer = sorted((one, other), key=len)
    is_short = len(shorter) <= min(len(longer) * 0.6, 5) and longer.isalpha() and longer < FIRST_UNSPACED
    return is_short and shorter[0] == longer[0] and LCSseq.similarity(one, other) == len(shorter)


def is_slip_or_abbreviation(one: str, other: str) -> bool:
    return is_slip_or_short(one, other) or is_contraction(one, other)


def unmatched(
    one: Sequence[str], other: Sequence[str], are_alike: Callable[[str, str], bool] = is_slip_or_short
) -> tuple[list[str], list[str]]:
    """The words of each that the other lacks, even run together, as initials or in a form that `are_alike`."""
    mine, theirs = [word for word in one if word not in other], [word for word in other if word not in one]
    if not (mine and theirs):
        return mine, theirs
    mine, theirs = _without_joined(mine, theirs)
    theirs, mine = _without_joined(theirs, mine)
    alike = [(word, each) for word in mine for each in theirs if are_alike(word, each)]
    if not alike:
        return mine, theirs
    found, used = zip(*alike, strict=True)
    return [word for word in mine if word not in found], [word for word in theirs if word not in used]


def _without_joined(spaced: list[str], joined: list[str]) -> tuple[list[str], list[str]]:
    if len(spaced) < 2 or {word[0] for word in spaced}.isdisjoint([word[0] for word in joined]):
        return spaced, joined
    for length in range(2, min(len(spaced), 5) + 1):
        for start in range(len(spaced) - length + 1):
            run = spaced[start : start + length]
            if found := {"".join(run), "".join(word[0] for word in run)}.intersection(joined):
                rest = spaced[:start] + spaced[start + length :]
                return _without_joined(rest, [word for word in joined if word not in found])
    return spaced, joined
