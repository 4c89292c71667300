"""One normal form for each type of field. Every form is text, and a value that says nothing is null."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, map_distinct, to_numpy
from dedupe_spark.values import lexicon, links
from dedupe_spark.values.amounts import parse_amounts
from dedupe_spark.values.dates import parse_dates
from dedupe_spark.values.extents import normal_extents
from dedupe_spark.values.periods import normal_periods
from dedupe_spark.values.text import fold
from dedupe_spark.values.word_sets import with_synonyms
from dedupe_spark.values.words import drop_phrases, split_words

_SPACES = " \t\n\f\r\u00a0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_EMPTY_LOOKING = _SPACES + "-–—_.?!*/"
_NULL = pa.scalar(None, pa.string())
_STRAY_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")
_SIGNED = r"[-+]?\d+(?:[.,]\d+)?(?:e-?\d+)?"
_LONGEST_EMBEDDED = 4000  # characters
_PHONE_DIGITS = 10  # enough to tell subscribers apart, and few enough to shed a country prefix


class Spelling(NamedTuple):
    """How one column is written."""

    stop_words: Sequence[str] = ()
    placeholders: Sequence[str] = ()
    decimal: str = "."
    day_first: bool = True
    synonyms: Mapping[str, Sequence[str]] | None = None


_PLAIN_SPELLING = Spelling()


def normalise(values: pa.Array, kind: str, spelling: Spelling = _PLAIN_SPELLING) -> pa.Array:
    values = pc.utf8_trim_whitespace(values.cast(pa.string()))
    normal = _NORMALISERS[kind](pc.if_else(pa.array(is_blank(values, spelling.placeholders)), _NULL, values), spelling)
    # Punctuation can hide a placeholder, as in "[unknown]".
    return pc.if_else(pa.array(is_blank(normal)), _NULL, normal)


def is_blank(values: pa.Array, placeholders: Sequence[str] = ()) -> Array:
    """Whether each value is null, empty, nothing but punctuation, or a placeholder such as `N/A`."""
    known = [*lexicon.PLACEHOLDERS, *(placeholder.strip().lower() for placeholder in placeholders)]
    blank, trimmed = (
        to_numpy(pc.equal(pc.utf8_ltrim(values, _EMPTY_LOOKING), ""), True),
        pc.utf8_trim_whitespace(values),
    )
    short = to_numpy(pc.less_equal(pc.utf8_length(trimmed), max(map(len, known))), False)
    blank[short] |= to_numpy(pc.is_in(pc.utf8_lower(trimmed.filter(short)), pa.array(known)))
    return blank


def _words(replacements: Mapping[str, str], *, measures: bool) -> Callable[[pa.Array, Spelling], pa.Array]:
    def normalise_words(values: pa.Array, spelling: Spelling) -> pa.Array:
        def split(text: pa.Array) -> pa.Array:
            return split_words(fold(text), replacements=replacements, measures=measures)

        def phrases(written: Sequence[str]) -> list[str]:
            return split(pa.array(written, pa.string())).to_pylist()

        synonyms = {phrases([word])[0]: phrases(others) for word, others in (spelling.synonyms or {}).items()}
        return drop_phrases(with_synonyms(split(values), synonyms), list(filter(None, phrases(spelling.stop_words))))

    return normalise_words


def _code(values: pa.Array, _: Spelling) -> pa.Array:
    """Leading zeros stay: `0042` and `42` are different SKUs. So do a dot between digits and a closing plus."""
    folded = pc.replace_substring_regex(fold(values), r"^(?:https?://(?:dx\.)?doi\.org/|doi: ?)", "")
    code = pc.ascii_ltrim(pc.replace_substring_regex(folded, r"[^\pL\pN\pM+#.]+", ""), "+#.")
    code = map_distinct(code, lambda text: _STRAY_DOT.sub("", text), to_numpy(pc.match_substring(code, "."), False))
    code = fold(code)  # letters that punctuation parted may now compose
    return pc.if_else(pc.match_substring_regex(code, r"^[0.+#]*$"), _NULL, code)


def _phone(values: pa.Array, _: Spelling) -> pa.Array:
    number = pc.replace_substring_regex(fold(values), r"(?:ext\.?|x) ?\d{1,5}$|\.0$|\(0\)", "")
    digits = pc.utf8_slice_codeunits(pc.replace_substring_regex(number, r"\D", ""), -_PHONE_DIGITS)
    digits = pc.utf8_ltrim(digits, "0")
    return pc.if_else(pc.match_substring_regex(digits, r"^(?:\d{0,4}|1+|9+)$"), _NULL, digits)


def _email(values: pa.Array, _: Spelling) -> pa.Array:
    return pc.replace_substring_regex(fold(values), r"^(?:mailto:)+|[\s<>]", "")


def _embedded_text(values: pa.Array, _: Spelling) -> pa.Array:
    """A model reads the words as they were written."""
    return pc.utf8_slice_codeunits(pc.binary_join(pc.utf8_split_whitespace(values), " "), 0, _LONGEST_EMBEDDED)


def _date(values: pa.Array, spelling: Spelling) -> pa.Array:
    """`yyyymmdd`. An impossible date keeps its digits, as it is most often one slip from the true one."""
    days = parse_dates(values, spelling.day_first).astype("datetime64[D]")
    read = pc.replace_substring(pa.array(days, from_pandas=True).cast(pa.string()), "-", "")
    digits = pc.replace_substring_regex(values, r"\D", "")
    has_eight = pc.and_(pc.equal(pc.utf8_length(digits), 8), pc.not_equal(digits, "00000000"))
    return pc.coalesce(read, pc.if_else(has_eight, digits, _NULL))


def _number(values: pa.Array, spelling: Spelling) -> pa.Array:
    return pa.array(parse_amounts(values, spelling.decimal), from_pandas=True).cast(pa.string())


def _price(values: pa.Array, spelling: Spelling) -> pa.Array:
    amounts = parse_amounts(values, spelling.decimal)
    return pa.array(amounts, mask=np.isnan(amounts) | (amounts == 0)).cast(pa.string())  # shops write 0 for "ask us"


def _coordinates(values: pa.Array, _: Spelling) -> pa.Array:
    """`latitude longitude`. Exactly 0, 0 is what a failed geocoder returns."""
    found = pc.extract_regex(pc.ascii_lower(values), rf"^[(\[]?(?P<north>{_SIGNED})[,; ] *(?P<east>{_SIGNED})[)\]]?$")
    north, east = (pc.replace_substring(pc.struct_field(found, side), ",", ".").cast(pa.float64()) for side in (0, 1))
    latitude, longitude = to_numpy(north, np.nan), to_numpy(east, np.nan)
    on_earth = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & ((latitude != 0) | (longitude != 0))
    joined = pc.binary_join_element_wise(north.cast(pa.string()), east.cast(pa.string()), " ")
    return pc.if_else(pa.array(on_earth), joined, _NULL)


_PROSE = _words(lexicon.TITLE_SPELLINGS | dict.fromkeys(lexicon.STOP_WORDS, ""), measures=True)
_NORMALISERS: dict[str, Callable[[pa.Array, Spelling], pa.Array]] = {
    "title": _PROSE,
    "text": _PROSE,
    "category": _PROSE,
    "name": _words(dict.fromkeys(lexicon.HONORIFICS, ""), measures=False),
    "address": _words(lexicon.ADDRESS_SPELLINGS, measures=False),
    "code": _code,
    "phone": _phone,
    "email": _email,
    "url": lambda values, _: map_distinct(values, links.canonical_url),
    "host": lambda values, _: map_distinct(values, links.host_of),
    "identifier": lambda values, _: map_distinct(values, links.canonical_identifier),
    "date": _date,
    "period": lambda values, spelling: normal_periods(values, spelling.day_first),
    "number": _number,
    "price": _price,
    "coordinates": _coordinates,
    "extent": lambda values, _: normal_extents(values),
    "embedding": _embedded_text,
}
