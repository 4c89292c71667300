"""The parts of a street address."""

import re
from typing import NamedTuple

from dedupe_spark.values.lexicon import Lexicon
from dedupe_spark.values.likeness import FIRST_UNSPACED

# Not a point of the compass, nor a letter that is a word.
_LETTER_AFTER_A_NUMBER = re.compile(r"(?<=\d) ([a-dfghj-mp-r]|bis|ter)(?= |$)")


class Address(NamedTuple):
    words: list[str]  # the street, and the town if it is there. A script without spaces has no words to go by
    numbers: list[str]  # the house's, and any other that is not called a unit
    units: list[str]


def parts_of(address: str, lexicon: Lexicon) -> Address:
    """From its normal form. `12 a` is the number `12a`."""
    parts, previous = Address([], [], []), ""
    for word in _LETTER_AFTER_A_NUMBER.sub(r"\1", address).split():
        is_numbered = any(map(str.isdigit, word))
        if previous in lexicon.unit_words and (is_numbered or len(word) <= 2):
            parts.units.append(word)
        elif is_numbered:
            parts.numbers.append(word.lstrip("0"))
        elif word not in lexicon.unit_words and word < FIRST_UNSPACED:
            parts.words.append(word)
        previous = word
    return parts


def street_name(address: Address, lexicon: Lexicon) -> list[str]:
    """Its words, less those such as `st` and `nw` that many streets have."""
    return [word for word in address.words if len(word) > 2 and word not in lexicon.street_kinds]
