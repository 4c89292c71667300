"""Normalised text as a bag of words or of word n-grams, and how far two bags agree."""

import html
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer
from scipy import sparse

from dedupe_spark.arrays import (
    Array,
    combine,
    distinct,
    hash_strings,
    is_among,
    map_distinct,
    matches,
    mix,
    offsets_of,
    positions_in,
    ratio,
    run_starts,
    slices_by_cost,
    slots_of,
    sum_ranges,
    to_numpy,
)
from dedupe_spark.values.lexicon import Lexicon, shipped_lexicon
from dedupe_spark.values.text import fold
from dedupe_spark.values.tokens import tokenise
from dedupe_spark.values.words import UNSPACED, joined, words_of

_LONGEST_GRAM = 3
_MOST_CHARACTERS = 50_000
_BYTES_AT_ONCE, _GRAM_BITS = 1 << 20, 42
_GRAMS = 1 << _GRAM_BITS


class Words(NamedTuple):
    """The words of some values, in order. Each spelling is held once, so a test of it is made once."""

    spellings: pa.Array
    ids: Array
    rows: Array
    values: int

    @classmethod
    def of(cls, values: pa.Array) -> "Words":
        words, rows = words_of(values)
        encoded = words.dictionary_encode()
        return cls(encoded.dictionary, to_numpy(encoded.indices), rows, len(values))

    @property
    def text(self) -> pa.Array:
        return joined(self.spellings.take(self.ids), self.rows, self.values)

    def only(self, kept: Array) -> "Words":
        return self._replace(ids=self.ids[kept], rows=self.rows[kept])

    def are_listed(self, listed: pa.Array) -> Array:
        """Whether each is a word of any of these texts."""
        return to_numpy(pc.is_in(self.spellings, words_of(listed)[0]))[self.ids]

    def are_among(self, others: "Words") -> Array:
        """Whether each is a word of the same row of the others."""
        ids = positions_in(others.spellings, self.spellings)[self.ids]
        found = ids >= 0
        found[found] = is_among(self.rows[found].astype(np.int64) << 32 | ids[found], others._entries())
        return found

    def hashes(self) -> Array:
        """For each value, the sum of a hash of each distinct word."""
        entries = self._entries()
        offsets = offsets_of(np.bincount(entries >> 32, minlength=self.values))
        return sum_ranges(mix(hash_strings(self.spellings))[entries & 0xFFFFFFFF], offsets)

    def _entries(self) -> Array:
        return distinct(self.rows.astype(np.int64) << 32 | self.ids)


def stemmed(values: pa.Array, language: str) -> pa.Array:
    words, rows = words_of(values)
    stem = Stemmer.Stemmer(language, 0).stemWord
    return joined(map_distinct(words, stem, to_numpy(pc.utf8_is_alpha(words))), rows, len(values))


def stems_of_prose(texts: pa.Array, language: str | None) -> pa.Array:
    """From text as it was written, since Snowball needs the accents. A character of an unspaced script is a word."""
    texts = pc.utf8_slice_codeunits(texts, 0, _MOST_CHARACTERS)
    texts = map_distinct(texts, html.unescape, matches(texts, r"&#?\w+;"))
    texts = pc.utf8_lower(pc.replace_substring_regex(texts, r"</?[A-Za-z][^<>]{0,500}>", " "))
    texts = pc.replace_substring_regex(texts, r"[^\pL\pN\pM+#]+", " ")
    texts = pc.replace_substring_regex(texts, rf"[{UNSPACED}]\pM*", r" \0 ")
    words, rows = words_of(stemmed(texts, language) if language else texts)
    return joined(fold(words), rows, len(texts))


def without_words_of(values: pa.Array, others: pa.Array) -> pa.Array:
    """Each value less the words of the same row of `others`."""
    words = Words.of(values)
    return words.only(~words.are_among(Words.of(others))).text


def without_listed(values: pa.Array, listed: pa.Array) -> pa.Array:
    """Each value less all the words of `listed`."""
    words = Words.of(values)
    return words.only(~words.are_listed(listed)).text


def undated(values: pa.Array, lexicon: Lexicon) -> pa.Array:
    """Without the years, months, seasons and versions that tell the editions of a series apart."""
    return joined(*words_of(pc.replace_substring_regex(values, lexicon.date_words, " ")), len(values))


def subject_of(values: pa.Array, lexicon: Lexicon) -> pa.Array:
    """Without dates, and without any word that holds a digit."""
    words, rows = words_of(undated(values, lexicon))
    kept = ~matches(words, r"\d")
    return joined(words.filter(kept), rows[kept], len(values))


def word_hashes(values: pa.Array) -> tuple[Array, Array, Array]:
    """The row and hash of each row's distinct words, and for each row a hash of their set: 0 if it is empty."""
    tokens = tokenise([values], len(values), shipped_lexicon())  # hashes depend on no word list
    rows, hashes = tokens.records[tokens.is_first], tokens.vocabulary.hashes[tokens.ids[tokens.is_first]]
    return rows, hashes, sum_ranges(hashes, offsets_of(np.bincount(rows, minlength=len(values))))


def word_matrix(values: pa.Array) -> sparse.csr_array:
    rows, hashes, _ = word_hashes(values)
    encoded = pa.array(hashes).dictionary_encode()
    shape = len(values), max(len(encoded.dictionary), 1)
    return sparse.coo_array((np.ones(len(rows), np.int32), (rows, to_numpy(encoded.indices))), shape=shape).tocsr()


def gram_matrix(values: pa.Array) -> sparse.csr_array:
    """How often each row holds each unigram, bigram and trigram. A gram's column is its hash."""
    slices = list(slices_by_cost(to_numpy(pc.binary_length(values), 0).astype(np.int64) + 1, _BYTES_AT_ONCE))
    return sparse.vstack([_grams(values[at]) for at in slices or [slice(0, 0)]], "csr")


def _grams(values: pa.Array) -> sparse.csr_array:
    words, rows = words_of(values)
    encoded = words.dictionary_encode()
    hashes = grams = hash_strings(encoded.dictionary)[to_numpy(encoded.indices)]
    owners, terms = [rows], [hashes]
    for more in range(1, _LONGEST_GRAM):
        grams, within = combine(grams[:-1], hashes[more:]), rows[:-more] == rows[more:]
        owners.append(rows[more:][within])
        terms.append(grams[within])
    # The row rides in the sort key. A slice has fewer rows than bytes, which leaves the hash enough bits.
    keys = np.sort(np.concatenate(owners).astype(np.int64) << _GRAM_BITS | slots_of(np.concatenate(terms), _GRAMS))
    starts = np.flatnonzero(run_starts(keys))
    counts, keys = np.diff(starts, append=len(keys)).astype(np.int32), keys[starts]
    offsets = offsets_of(np.bincount(keys >> _GRAM_BITS, minlength=len(values)))
    return sparse.csr_array((counts, keys & _GRAMS - 1, offsets), shape=(len(values), _GRAMS))


def jaccard(matrix: sparse.csr_array, left: Array, right: Array) -> Array:
    shared, one, other = _products(matrix, left, right)
    return ratio(shared, (one + other - shared) * (one * other > 0))


def containment(matrix: sparse.csr_array, left: Array, right: Array) -> Array:
    shared, one, other = _products(matrix, left, right)
    return ratio(shared, np.minimum(one, other))


def cosine(matrix: sparse.csr_array, left: Array, right: Array) -> Array:
    shared, one, other = _products(matrix, left, right)
    return ratio(shared, np.sqrt(one * other))


def _products(matrix: sparse.csr_array, left: Array, right: Array) -> list[Array]:
    one, other = matrix[left], matrix[right]
    both = one.multiply(other)
    products = (both.data, both.indptr), (one.data**2, one.indptr), (other.data**2, other.indptr)
    return [sum_ranges(data.astype(np.uint64), offsets).astype(float) for data, offsets in products]
