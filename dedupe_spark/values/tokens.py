"""A batch of normalised records as numbered tokens, with everything that is known of each distinct token."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from scipy import sparse

from dedupe_spark.arrays import (
    GOLDEN,
    Array,
    hash_strings,
    is_in,
    map_distinct,
    matches,
    mix,
    offsets_of,
    rank_in_run,
    run_starts,
    slots_of,
    spread,
    string_bytes,
    sum_ranges,
    to_numpy,
)
from dedupe_spark.values.lexicon import Lexicon
from dedupe_spark.values.names import given_names
from dedupe_spark.values.quantities import BASE_UNITS, NUMBER
from dedupe_spark.values.words import UNSPACED

MOST_TOKENS = 400  # of one field; a longer text is compared by its opening
_MOST_TRIGRAMS = 64  # of one token
_UNSPACED_RUN = regex.compile(rf"[{UNSPACED}][{UNSPACED}\p{{M}}]{{2,}}")
_JOIN_BASE = np.uint64(0x100000001B3)
_DIMENSIONS = sorted({unit.dimension for unit in BASE_UNITS.values()})


class Shape(IntEnum):
    WORD = 0
    MARK = 1  # a single letter, XL, III, C++
    CHOICE = 2  # black or white, left or right
    GRAM = 3  # two characters of a script without spaces
    NUMBER = 4
    QUANTITY = 5
    CODE = 6


class Vocabulary:
    """The distinct tokens of a batch. Each property is an array with a row for each token."""

    def __init__(self, strings: pa.Array, lexicon: Lexicon) -> None:
        self.strings, self._lexicon = strings, lexicon
        self.hashes = mix(hash_strings(strings))

    def __len__(self) -> int:
        return len(self.strings)

    @cached_property
    def lengths(self) -> Array:
        return to_numpy(pc.utf8_length(self.strings))

    @cached_property
    def objects(self) -> Array:
        """Python strings, for rapidfuzz."""
        return to_numpy(self.strings)

    @cached_property
    def has_sign(self) -> Array:
        """`Z24+`, `C#` and `-20` are never another spelling of what they would be without it."""
        signs = pc.or_(pc.ends_with(self.strings, "+"), pc.ends_with(self.strings, "#"))
        return to_numpy(pc.or_(signs, pc.starts_with(self.strings, "-")))

    @cached_property
    def choice_groups(self) -> Array:
        """Which group of mutually exclusive words each token is in, or -1."""
        groups = self._lexicon.choice_groups
        return np.array([*groups.values(), -1], np.int32)[
            to_numpy(pc.index_in(self.strings, pa.array(list(groups), pa.string())), -1)
        ]

    @cached_property
    def is_qualifier(self) -> Array:
        return self._listed(self._lexicon.qualifiers) | self._listed(self._lexicon.variant_marks) | self.has_sign

    @cached_property
    def is_numbering(self) -> Array:
        """A bare number, a letter or a pack count: what marks a sequel, a variant or a multipack."""
        is_count = (self.shapes == Shape.QUANTITY) & to_numpy(pc.ends_with(self.strings, "pc"))
        return (self.shapes == Shape.NUMBER) | (self.shapes == Shape.MARK) | is_count

    @cached_property
    def shapes(self) -> Array:
        shapes = np.full(len(self), Shape.WORD, np.int8)
        shapes[(self.lengths == 1) | self._listed(self._lexicon.variant_marks)] = Shape.MARK
        shapes[self.choice_groups >= 0] = Shape.CHOICE
        unusual = np.flatnonzero(~to_numpy(pc.ascii_is_alpha(self.strings)))
        strings = self.strings.take(unusual)
        for shape, pattern in (
            (Shape.GRAM, f"^[{UNSPACED}]"),
            (Shape.MARK, "[+#]$"),
            (Shape.CODE, "[0-9]"),
            (Shape.NUMBER, "^-?[0-9./]+$"),
            (Shape.QUANTITY, f"^{NUMBER}(?:{'|'.join(BASE_UNITS)})$"),
        ):
            shapes[unusual[matches(strings, pattern)]] = shape
        return shapes

    @cached_property
    def numerals(self) -> Array:
        """The number that each token is, in figures, Roman figures or words; or -1."""
        figures = pa.array(list(self._lexicon.numerals.values()), pa.string())
        figures = figures.take(pc.index_in(self.strings, pa.array(list(self._lexicon.numerals), pa.string())))
        is_small = pc.and_(pc.ascii_is_decimal(self.strings), pa.array(self.lengths <= 2))
        return to_numpy(pc.if_else(is_small, self.strings, figures).cast(pa.int64()), -1)

    @cached_property
    def without_umlauts(self) -> Array:
        """A hash of each token with `ae`, `oe` and `ue` as `a`, `o` and `u`: Mueller and Müller have the same."""
        return hash_strings(pc.replace_substring_regex(self.strings, r"([aou])e(\pL\pL)", r"\1\2"))

    def are_nicknames(self, one: Array, other: Array) -> Array:
        """Whether either token of each pair is a nickname of the other."""
        return is_in(self.hashes[one] + self.hashes[other], _nickname_hashes(self._lexicon))

    @cached_property
    def measures(self) -> tuple[Array, Array, Array]:
        """Each quantity's unit, dimension and metric size. Other tokens have unit and dimension -1."""
        units, dimensions, sizes = np.full(len(self), -1, np.int8), np.full(len(self), -1, np.int8), np.zeros(len(self))
        rows = np.flatnonzero(self.shapes == Shape.QUANTITY)
        parts = pc.extract_regex(self.strings.take(rows), f"^(?P<number>{NUMBER})(?P<unit>.+)$")
        units[rows] = unit = to_numpy(pc.index_in(parts.field("unit"), pa.array(list(BASE_UNITS))), 0)
        dimensions[rows] = np.array([_DIMENSIONS.index(base.dimension) for base in BASE_UNITS.values()])[unit]
        scales = np.array([base.size for base in BASE_UNITS.values()])
        sizes[rows] = to_numpy(parts.field("number").cast(pa.float64())) * scales[unit]
        return units, dimensions, sizes

    @cached_property
    def _bytes(self) -> tuple[Array, Array, Array]:
        data, offsets = string_bytes(self.strings)
        return data, offsets, np.repeat(offsets[1:], np.diff(offsets)) - 1 - np.arange(len(data))

    @cached_property
    def letter_sets(self) -> Array:
        """A bit for each byte present: tokens whose sets differ much cannot be one typo apart."""
        data, offsets, _ = self._bytes
        return np.bitwise_or.reduceat(
            np.uint64(1) << ((data ^ (data >> 6 << 5) ^ 32) & 63).astype(np.uint64), offsets[:-1]
        )

    @cached_property
    def joinable_hashes(self) -> tuple[Array, Array]:
        """A polynomial hash and a shift, such that `hash[a] * shift[b] + hash[b]` is the hash of `a` then `b`."""
        data, offsets, from_end = self._bytes
        powers = np.concatenate(
            (np.ones(1, np.uint64), np.cumprod(np.full(np.diff(offsets).max(initial=0), _JOIN_BASE)))
        )
        return sum_ranges(powers[from_end] * data, offsets), powers[np.diff(offsets)]

    def may_hold(self, joinable_hashes: Array) -> Array:
        """False for nearly all the hashes that are no token's, and for none that is."""
        return self._taken_slots.take(_slots(joinable_hashes, len(self._taken_slots)))

    @cached_property
    def _taken_slots(self) -> Array:
        taken = np.zeros(1 << len(self).bit_length() + 4, bool)
        taken[_slots(self.joinable_hashes[0], len(taken))] = True
        return taken

    @cached_property
    def skeletons(self) -> tuple[Array, Array]:
        """Hashes of each token's digits alone and of its other characters alone; 0 where there are none."""
        rows = np.flatnonzero(self.shapes >= Shape.NUMBER)
        digits, letters = np.zeros(len(self), np.uint64), self.hashes.copy()
        strings = self.strings.take(rows)
        digits[rows] = hash_strings(pc.replace_substring_regex(strings, "[^0-9.-]+", ""))
        letters[rows] = mix(hash_strings(pc.replace_substring_regex(strings, "[0-9.-]+", "")))
        return digits, letters

    @cached_property
    def stems(self) -> Array:
        """A hash of each code up to its last digit; 0 for other tokens."""
        rows, stems = np.flatnonzero(self.shapes == Shape.CODE), np.zeros(len(self), np.uint64)
        stems[rows] = hash_strings(pc.ascii_rtrim(self.strings.take(rows), ascii_lowercase))
        return stems

    @cached_property
    def shingles(self) -> tuple[sparse.csr_array, Array]:
        """A token-by-shingle matrix of byte trigrams, padded at both ends, and each shingle's hash."""
        data, offsets, from_end = self._bytes
        lengths = np.diff(offsets)
        tokens, at = spread(offsets[:-1], np.minimum(lengths, _MOST_TRIGRAMS))
        wide = np.concatenate((data, [0])).astype(np.int32)
        before = np.where(at == offsets[tokens], 0, wide[at - 1])
        after = np.where(from_end[at] == 0, 0, wide[at + 1])
        encoded = pa.array(before << 16 | wide[at] << 8 | after).dictionary_encode()
        matrix = sparse.csr_array(
            (np.ones(len(at), np.float32), to_numpy(encoded.indices), offsets_of(np.minimum(lengths, _MOST_TRIGRAMS))),
            shape=(len(self), len(encoded.dictionary)),
        )
        return matrix, mix(to_numpy(encoded.dictionary))

    def _listed(self, words: Sequence[str]) -> Array:
        return to_numpy(pc.is_in(self.strings, pa.array(words, pa.string())))


@dataclass(frozen=True)
class Tokens:
    """Every token of every record, by record, then field, then position."""

    vocabulary: Vocabulary
    offsets: Array  # where each record's entries start
    records: Array
    fields: Array
    ids: Array
    is_first: Array  # whether no earlier entry of the record has the same token

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    def matrix(self, weights: Array) -> sparse.csr_array:
        """A record-by-token matrix, from a weight for each entry. A token counts once in a record."""
        kept = self.is_first & (weights > 0)
        offsets = offsets_of(np.bincount(self.records[kept], minlength=len(self.counts)))
        return sparse.csr_array(
            (weights[kept], self.ids[kept], offsets), shape=(len(self.counts), len(self.vocabulary))
        )


def tokenise(columns: Sequence[pa.Array], records: int, lexicon: Lexicon) -> Tokens:
    """Split normalised columns at their spaces, and scripts without spaces into overlapping character pairs."""
    strings, owners, fields = [pa.array([], pa.string())], [np.zeros(0, np.int64)], [np.zeros(0, np.int16)]
    for field, column in enumerate(columns):
        foreign = ~to_numpy(pc.string_is_ascii(column), True)
        lists = pc.split_pattern(map_distinct(column, _into_character_pairs, foreign), " ")
        words, parents = lists.flatten(), to_numpy(pc.list_parent_indices(lists))
        if len(parents) and np.bincount(parents).max() > MOST_TOKENS:
            opening = rank_in_run(run_starts(parents)) < MOST_TOKENS
            words, parents = words.filter(opening), parents[opening]
        strings.append(words)
        owners.append(parents)
        fields.append(np.full(len(parents), field, np.int16))
    encoded = pa.concat_arrays(strings).dictionary_encode()
    order = np.argsort(np.concatenate(owners), kind="stable")
    owner, ids = np.concatenate(owners)[order], to_numpy(encoded.indices)[order]
    offsets = offsets_of(np.bincount(owner, minlength=records))
    is_first = _first_in_record(owner, ids, offsets, len(encoded.dictionary))
    return Tokens(Vocabulary(encoded.dictionary, lexicon), offsets, owner, np.concatenate(fields)[order], ids, is_first)


@cache
def _nickname_hashes(lexicon: Lexicon) -> Array:
    short, full = (mix(hash_strings(pa.array(names))) for names in zip(*given_names(lexicon).nicknames, strict=True))
    return short + full


def _slots(hashes: Array, size: int) -> Array:
    return slots_of(hashes * GOLDEN, size)


def _first_in_record(records: Array, ids: Array, offsets: Array, distinct_ids: int) -> Array:
    places = int(np.diff(offsets).max(initial=1))
    # The place rides in the sort key, as a plain sort is several times faster than argsort.
    keys = np.sort((records * distinct_ids + ids) * places + (np.arange(len(ids)) - offsets[records]))
    repeats = keys[~run_starts(keys // places)]
    is_first = np.ones(len(ids), bool)
    is_first[offsets[repeats // (places * max(distinct_ids, 1))] + repeats % places] = False
    return is_first


def _into_character_pairs(text: str) -> str:
    return _UNSPACED_RUN.sub(lambda run: " ".join(run[0][at : at + 2] for at in range(len(run[0]) - 1)), text)
