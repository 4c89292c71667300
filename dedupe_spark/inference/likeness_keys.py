"""Find, before anything is known of a table's columns, the rows that are likely to have a copy or a sibling.

A random sample of a large table holds hardly any pairs, and inference learns from pairs. So each row gets a few keys,
each made of enough of its rarer words that no other row should have it by chance.
"""

import math
from string import punctuation

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, contiguous, hash_strings, is_in, mix, run_starts, to_numpy
from dedupe_spark.arrow_types import RECORD
from dedupe_spark.candidates import minhash
from dedupe_spark.features.frequencies import STEPS_PER_BIT, Frequencies, add_up, frequencies_of_terms

KEYED = pa.schema({"key": pa.int64(), "record_hash": RECORD})
READ_CHARACTERS = 150  # of each column
MOST_HOLDERS = 30  # of one key; more have a dummy in common
_KEYS, _FEWEST_WORDS, _MOST_WORDS = 6, 2, 5
_SPARE_BITS = 6  # so that one key in 64 is shared by chance


def word_counts(sample: pa.Table) -> Frequencies:
    _, ids, words = _words_of(sample)
    return frequencies_of_terms(pa.table(add_up(words[ids], np.ones(len(ids))), ["term", "count"]), len(sample))


def likeness_keys(counts: Frequencies, table_rows: int, share: float, texts: pa.Table) -> pa.Table:
    """As KEYED, that share of the keys of some rows. Words are drawn by weighted MinHash, so alike rows draw alike."""
    record_hashes, (rows, ids, words) = to_numpy(texts[0]), _words_of(texts.select(range(1, texts.num_columns)))
    if not len(rows):
        return KEYED.empty_table()
    idfs, enough = counts.idf(words), STEPS_PER_BIT * (math.log2(table_rows) + _SPARE_BITS)
    found: list[pa.Table] = []
    starts = np.flatnonzero(is_first := run_starts(rows))
    sizes = np.diff(starts, append=len(rows))
    owners, bits = np.cumsum(is_first) - 1, len(words).bit_length()
    for times in minhash.weighted_hashes(minhash.permute(words, minhash.permutations(_KEYS)), idfs**2).T:
        order = np.lexsort((words, times))
        ranks = np.sort(owners << bits | np.argsort(order)[ids]) & (1 << bits) - 1  # each row's words, in turn
        keys, held = np.zeros(len(starts), np.uint64), np.zeros(len(starts))
        for turn in range(_MOST_WORDS):
            at = np.flatnonzero((sizes > turn) & ((held < enough) | (turn < _FEWEST_WORDS)))
            drawn = order[ranks[starts[at] + turn]]
            keys[at], held[at] = combine(keys[at], words[drawn]), held[at] + idfs[drawn]
        keys = (combine(keys, len(found)) >> np.uint64(1)).astype(np.int64)
        is_wanted = (held >= enough) & (keys <= share * 2.0**63)
        found.append(pa.table([keys, record_hashes[rows[starts]]], schema=KEYED).filter(is_wanted))
    return pa.concat_tables(found)


def most_alike(rows: int) -> int:
    """How many rows of a sample may be chosen for having a like one."""
    return rows * 3 // 4


def sample_rows(alike: int, most: int, table_rows: int) -> int:
    """The larger the table, the less its random rows say of the part that has copies, so the fewer are added."""
    return min(alike + max(alike // 3, most // 20, most**4 // table_rows**3), most)


def alike_records(keyed: pa.Table, most: int) -> Array:
    """Those under the lowest keys that a few records share."""
    _, groups, holders = np.unique(to_numpy(keyed["key"]), return_inverse=True, return_counts=True)
    shared = keyed.filter(((holders > 1) & (holders <= MOST_HOLDERS))[groups])
    return pd.unique(to_numpy(shared.sort_by([(name, "ascending") for name in KEYED.names])["record_hash"]))[:most]


def in_sample_order(record_hashes: Array, alike: Array) -> Array:
    """The position of each distinct hash: the alike ones first, as inference looks hardest at the first rows."""
    hashes, firsts = np.unique(record_hashes, return_index=True)
    return firsts[np.argsort(~is_in(hashes, alike), kind="stable")]


def _words_of(texts: pa.Table) -> tuple[Array, Array, Array]:
    """In order of row, each row's distinct words as their rows and their places in a list of hashes; and that list."""
    openings = (pc.utf8_slice_codeunits(contiguous(each), 0, READ_CHARACTERS) for each in texts.columns)
    lists = [pc.ascii_split_whitespace(pc.utf8_lower(each)) for each in openings]
    rows = np.concatenate([np.zeros(0, np.int64), *(to_numpy(pc.list_parent_indices(each)) for each in lists)])
    chunks = pa.concat_arrays([pa.array([], pa.string()), *(each.flatten() for each in lists)]).dictionary_encode()
    hashes = hash_strings(pc.ascii_trim(chunks.dictionary, punctuation))
    words, places = np.unique(hashes, return_inverse=True)
    ids = places[to_numpy(chunks.indices)]
    entries = np.sort((rows << 32 | ids)[words[ids] != 0])
    entries = entries[run_starts(entries)]
    return entries >> 32, entries & 0xFFFFFFFF, mix(words)
