"""People's names: their parts, and when two words may name one person."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from nicknames import name_triplets

from dedupe_spark.values.lexicon import Lexicon
from dedupe_spark.values.likeness import FIRST_UNSPACED, is_slip
from dedupe_spark.values.scripts import are_in_two_scripts, sound_of
from dedupe_spark.values.text import fold

SEXES = {"m": "male", "f": "female"}
# What makes another person's name of a name: Paul and Paula, Daniel and Danielle.
_FEMININE = re.compile(r"[ae]|ia|[ln][ae]|in[ae]|ett[ae]")


class Parts(NamedTuple):
    given: Sequence[str]
    family: Sequence[str]
    generation: str | None


class GivenNames:
    """The given names that are known, and the nicknames among them."""

    def __init__(self, lexicon: Lexicon) -> None:
        english = ((each.name2, each.name1) for each in name_triplets() if each.relationship == "has_nickname")
        self.nicknames = sorted({*english, *lexicon.nicknames})  # each with its full name
        self._stands_for: dict[str, set[str]] = defaultdict(set)
        for nickname, name in self.nicknames:
            self._stands_for[nickname].add(name)
        self.known = lexicon.given_names.union(*self.nicknames)

    def may_be_one(self, one: str, other: str) -> bool:
        """Whether two different words may be one given name: by a nickname, a spelling, a short form or a slip."""
        mine, theirs = self._stands_for.get(one, ()), self._stands_for.get(other, ())
        shorter, longer = sorted((one, other), key=len)
        ending = longer[len(shorter) :] if longer.startswith(shorter) else ""
        is_feminine = (
            len(shorter) > 3 and _FEMININE.fullmatch(ending) and (shorter in self.known or longer not in self.known)
        )
        if is_feminine or (one[:-1] == other[:-1] and {one[-1], other[-1]} == {"a", "o"}):
            return False
        if other in mine or one in theirs or sound_of(one) == sound_of(other) or are_in_two_scripts(one, other):
            return True
        known = (one in self.known) + (other in self.known)
        if ending:  # Alex and Alexander, but not Andrea and Andreas, nor Stefan and Stefanie
            return len(shorter) <= 3 or known < 2 or (len(ending) > 1 and ending != "ie")
        # Names that rhyme, as twins' do, differ in their first letter. Slips seldom do.
        return known < 2 and is_slip(one, other) and (one[1:] != other[1:] or known == 1)


@cache
def given_names(lexicon: Lexicon) -> GivenNames:
    return GivenNames(lexicon)


def given_name_first(values: pa.Array, lexicon: Lexicon) -> pa.Array:
    """`Smith, Jon` as `Jon Smith`, from folded text. A comma before `Jr.` or `Inc.` turns nothing round."""
    before, after, rest = pc.extract_regex(values, r"^(?P<before>[^,]+),(?P<after>[^,]+)(?P<rest>.*)$").flatten()
    endings = pa.array([*lexicon.generations, *lexicon.legal_forms], pa.string())
    is_ending = pc.is_in(pc.replace_substring_regex(after, r"[ .]", ""), endings)
    return pc.if_else(is_ending, values, pc.coalesce(pc.binary_join_element_wise(after, before, rest, " "), values))


def normal_sexes(values: pa.Array, lexicon: Lexicon) -> pa.Array:
    """One of SEXES, from a word such as `female` or `Mrs.`; null for any other."""
    listed = pc.index_in(pc.ascii_rtrim(fold(values), "."), pa.array(list(lexicon.sexes), pa.string()))
    return pa.array([SEXES[sex] for sex in lexicon.sexes.values()], pa.string()).take(listed)


def sexes_by_honorific(names: pa.Array, lexicon: Lexicon) -> pa.Array:
    """Of names as they were written. `Mr and Mrs` gives none."""
    first = pc.struct_field(pc.extract_regex(fold(names), r"^(?P<word>[a-z]{2,})\.? +(?:[^&]|$)"), "word")
    is_honorific = pc.is_in(first, pa.array(list(lexicon.in_names), pa.string()))
    is_couple = pc.match_substring_regex(names, r"(?i)^\S+ (?:and|und|et|y) ")
    return normal_sexes(pc.if_else(pc.and_(is_honorific, pc.invert(is_couple)), first, None), lexicon)


def without_generation(words: list[str], lexicon: Lexicon) -> tuple[list[str], str | None]:
    """The words of a name but for one such as `jr`, and that word in its usual spelling."""
    at = next((at for at in range(len(words) > 1, len(words)) if words[at] in lexicon.generations), None)
    return (words, None) if at is None else (words[:at] + words[at + 1 :], lexicon.generations[words[at]])


def parts_of(full_name: str, lexicon: Lexicon) -> Parts:
    """The family name comes last, unless only the last word is a given name or an initial. In Asia it comes first."""
    words, generation = without_generation(full_name.split(), lexicon)
    if len(words) < 2:  # with no spaces to go by, as in Chinese, any difference makes another person
        return Parts(words, (), generation)
    ends_as_given = words[-1] in lexicon.given_names or len(words[-1]) == 1
    if words[0] >= FIRST_UNSPACED or (
        ends_as_given and len(words[0]) > 1 and words[0] not in given_names(lexicon).known
    ):
        return Parts(words[1:], words[:1], generation)
    return Parts(words[:-1], words[-1:], generation)
