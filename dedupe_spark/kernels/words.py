"""Turn folded text into words, numbers, quantities and model codes, separated by single spaces."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from dedupe_spark.kernels.arrays import map_distinct, matches, offsets_of, to_numpy
from dedupe_spark.kernels.quantities import NUMBER, UNITS, canonical_quantity

UNSPACED_SCRIPTS = ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
UNSPACED = "".join(rf"\p{{{script}}}" for script in UNSPACED_SCRIPTS) + "ー"

_THOUSANDS = regex.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)")
_DECIMAL_COMMA = regex.compile(r"(?<![\d.,]\d*)(\d+),(?=\d+(?![\d]|[.,]\d))")
_HYPHENATED_FRACTION = regex.compile(r"(?<=\d)-(?=[13]/[24](?![\d/]))")
_BARE_DECIMAL = regex.compile(r"^\.(?=\d)")
_INCH_MARK = regex.compile(r"""(?<=^\(?[\d.x/]*\d)(?:"|'')""")
_APOSTROPHE = regex.compile(r"(?<=\p{L})'(?=\p{L})")
_LETTER = rf"[[[\p{{L}}\p{{N}}]--[{UNSPACED}]]\p{{M}}]"
_PIECE = regex.compile(
    rf"""(?!\p{{M}})[{UNSPACED}][{UNSPACED}\p{{M}}]*
    | (?<![\w/.])\d{{1,2}}/\d{{1,2}}(?![\d/.])
    | (?:(?<=^[(\[]?)-(?=\d))? {_LETTER}+ (?:(?:-|(?<=\d)\.(?=\d)){_LETTER}+)* (?:[+\#]+(?!{_LETTER})|(?<=\d)%)?
    | ^%""",
    regex.VERBOSE | regex.V1,
)
_SIDE = rf"{NUMBER}(?:mm|cm|m|in|ft|ml|cl|l|g|kg)?"
_DIMENSIONS = re.compile(rf"{_SIDE}(?:x{_SIDE})+")
_DOTTED_CODE = re.compile(r"(?=.*[a-z])\w{3,}(?:\.\w{2,}){2,}")  # 1eg0.052.00, but not v1.2.3
_NUMBER = re.compile(NUMBER)
_LONGEST_CODE_PREFIX = 3
_SIMPLE = re.compile(
    rf"\(?([a-z]+|[a-z]{{1,{_LONGEST_CODE_PREFIX}}}-[0-9]+)[).]*"
)  # most chunks, and ten times as fast
_FRACTIONS = {"1/2": ".5", "1/4": ".25", "3/4": ".75"}
_LONGEST_CHUNK = 200


def split_words(values: pa.Array, *, replacements: Mapping[str, str], measures: bool) -> pa.Array:
    """Rewrite each value word by word. A word replaced by "" is dropped; `measures` joins numbers to units."""
    words, rows = _flatten(values)
    words = pc.ascii_rtrim(words, ",;:")
    needs_splitting = ~to_numpy(pc.ascii_is_alnum(words))
    numeric = _starts_with_digit(words)
    needs_splitting[numeric] |= to_numpy(pc.match_substring(words.filter(numeric), "x"))
    words, rows = _flatten(map_distinct(words, _split_chunk, needs_splitting), rows)
    if replacements:
        replaced = pa.array(list(replacements.values()), words.type).take(
            pc.index_in(words, pa.array(list(replacements)))
        )
        replaced = pc.coalesce(replaced, words)
        kept = to_numpy(pc.not_equal(replaced, ""))
        nothing_else = np.bincount(rows[kept], minlength=len(values))[rows] == 0  # a band called "The The"
        words, rows = pc.if_else(pa.array(kept), replaced, words).filter(kept | nothing_else), rows[kept | nothing_else]
    words, rows = _join_fractions(words, rows)
    if measures:
        words, rows = _join_measures(words, rows)
    offsets = offsets_of(np.bincount(rows, minlength=len(values))).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, words), " ")


def drop_phrases(values: pa.Array, phrases: Sequence[str]) -> pa.Array:
    """Remove whole-word phrases from split text."""
    if not phrases:
        return values
    alternatives = "|".join(re.escape(phrase) for phrase in sorted(phrases, key=len, reverse=True))
    return pc.utf8_trim(pc.replace_substring_regex(values, f"(?:^| )(?:(?:{alternatives})(?: |$))+", " "), " ")


def _flatten(values: pa.Array, rows: np.ndarray | None = None) -> tuple[pa.Array, np.ndarray]:
    lists = pc.ascii_split_whitespace(values)
    words, parents = lists.flatten(), to_numpy(pc.list_parent_indices(lists))
    kept = to_numpy(pc.not_equal(words, ""))
    return words.filter(kept), (parents if rows is None else rows[parents])[kept]


def _starts_with_digit(words: pa.Array) -> np.ndarray:
    return to_numpy(pc.and_(pc.greater_equal(words, "-"), pc.less(words, ":")))


def _split_chunk(chunk: str) -> str:
    if simple := _SIMPLE.fullmatch(chunk):
        return simple[1].replace("-", "")
    if len(chunk) <= _LONGEST_CHUNK and any(map(str.isdigit, chunk)):
        chunk = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), chunk)
        chunk = _INCH_MARK.sub("in ", _BARE_DECIMAL.sub("0.", _DECIMAL_COMMA.sub(r"\1.", chunk)))
        chunk = _HYPHENATED_FRACTION.sub(" ", chunk)
    return " ".join(map(_split_piece, _PIECE.findall(_APOSTROPHE.sub("", chunk))))


def _split_piece(piece: str) -> str:
    """`rx-410` is one code, while `2-slice`, `anti-virus` and `215-222` are two words each."""
    if "-" in piece[1:]:
        sign, parts = piece[0], piece[1:].split("-")
        parts[0] = sign + parts[0]
        has_word = any(part.isalpha() and len(part) > _LONGEST_CODE_PREFIX for part in parts)
        is_range = _NUMBER.fullmatch(parts[0]) and parts[1][0].isdigit() and len(parts) == 2
        if has_word or is_range or not any(map(str.isalpha, piece)) or not any(map(str.isdigit, piece)):
            return " ".join(map(_split_piece, parts))
        piece = "".join(parts)
    if _DIMENSIONS.fullmatch(piece):
        return piece.replace("x", " ")
    return piece.replace(".", "") if _DOTTED_CODE.fullmatch(piece) else piece


def _join_fractions(words: pa.Array, rows: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """`22 1/2` is `22.5`."""
    decimals = pa.array(list(_FRACTIONS.values())).take(pc.index_in(words, pa.array(list(_FRACTIONS))))
    at = np.flatnonzero(to_numpy(decimals.is_valid())[1:] & (rows[1:] == rows[:-1]))
    if not len(at := at[matches(words.take(at), "^[0-9]{1,3}$")]):
        return words, rows
    is_whole = np.bincount(at, minlength=len(words)) > 0
    joined = pc.binary_join_element_wise(words.take(at), decimals.take(at + 1), "")
    kept = ~np.roll(is_whole, 1)
    return pc.replace_with_mask(words, pa.array(is_whole), joined).filter(kept), rows[kept]


def _join_measures(words: pa.Array, rows: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    if not len(words):
        return words, rows
    numeric = _starts_with_digit(words)
    is_number = numeric.copy()
    is_number[numeric] = matches(words.filter(numeric), f"^{NUMBER}$")
    continues = np.append(rows[1:] == rows[:-1], False)

    def is_in(*spellings: str) -> np.ndarray:
        return to_numpy(pc.is_in(words, pa.array(spellings)))

    def next_is(mask: np.ndarray) -> np.ndarray:
        return continues & np.roll(mask, -1)

    unit = is_in(*UNITS) & ~(is_in("in") & next_is(numeric))  # "2 in 1" is no length
    joins = is_number & next_is(unit)
    used = np.roll(joins, 1)
    counts = is_in("pack", "packs") & ~used & next_is(is_number & ~joins)  # "pack of 6"
    times = is_in("x") & next_is(numeric & ~is_in(*_FRACTIONS)) & np.roll(continues & (numeric | used), 1)
    for mask, suffixes in ((joins, words.filter(used)), (np.roll(counts, 1), "pc")):
        joined = pc.binary_join_element_wise(words.filter(mask), suffixes, "")
        words = pc.replace_with_mask(words, pa.array(mask), joined)
    kept = ~(used | counts | times)
    return map_distinct(words, canonical_quantity, numeric).filter(kept), rows[kept]
