"""The model codes of each record, in one form however they are spaced and whatever letters follow them."""

from string import ascii_lowercase

import numpy as np
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, hash_strings, rank_in_run, run_starts, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.features.frequencies import STEPS_PER_BIT, Frequencies
from dedupe_spark.values.tokens import Shape, Tokens

_LONGEST_PREFIX = 4
_SHORTEST_CODE, _SHORTEST_NUMBER = 4, 6
_MOST_HOLDERS = 64
_MOST_CODES = 4  # of one record
_SALT = 0xC0DE


def codes_in(tokens: Tokens, fields: list[str], config: Config) -> tuple[Array, Array, Array]:
    """Each code's record, its hash, and the entry where it ends. `fields` are those of the tokens.

    `KDL 40EX640`, `KDL-40EX640B` and `kdl40ex640` all give `kdl40ex640`, and the first also gives `40ex640`.
    """
    vocabulary, ids = tokens.vocabulary, tokens.ids
    shapes, lengths = vocabulary.shapes, vocabulary.lengths
    is_figure = (shapes == Shape.CODE) | ((shapes == Shape.NUMBER) & to_numpy(pc.ascii_is_decimal(vocabulary.strings)))
    ends = np.flatnonzero(is_figure[ids] & np.isin(fields, config.candidates.codes or ())[tokens.fields])
    is_prefix = ((shapes <= Shape.MARK) & (lengths <= _LONGEST_PREFIX)) | (shapes == Shape.CODE)
    seconds = ends[(ends > 0) & is_prefix[ids[ends - 1]] & (lengths[ids[ends]] > 1)]
    seconds = seconds[(tokens.records[seconds - 1] == tokens.records[seconds])]
    seconds = seconds[tokens.fields[seconds - 1] == tokens.fields[seconds]]
    words = vocabulary.strings.take
    found = []
    for at, texts in (
        (ends, words(ids[ends])),
        (seconds, pc.binary_join_element_wise(words(ids[seconds - 1]), words(ids[seconds]), "")),
    ):
        stems = pc.ascii_rtrim(texts, ascii_lowercase)
        least = np.where(to_numpy(pc.ascii_is_decimal(stems)), _SHORTEST_NUMBER, _SHORTEST_CODE)
        is_telling = to_numpy(pc.binary_length(stems)) >= least
        found.append((at[is_telling], combine(hash_strings(stems), _SALT)[is_telling]))
    entries, hashes = map(np.concatenate, zip(*found, strict=True))
    firsts = np.unique(combine(hashes, tokens.records[entries]), return_index=True)[1]
    return tokens.records[entries[firsts]], hashes[firsts], entries[firsts]


def rare_codes(tokens: Tokens, fields: list[str], config: Config, frequencies: Frequencies) -> tuple[Array, Array]:
    """In order of record, the first few of its codes that some other records have too, but not many."""
    records, hashes, entries = codes_in(tokens, fields, config)
    counts = frequencies.log_count(hashes)
    at = np.flatnonzero((counts > 0) & (counts <= STEPS_PER_BIT * np.log2(_MOST_HOLDERS)))
    at = at[np.lexsort((hashes[at], entries[at]))]
    at = at[rank_in_run(run_starts(records[at])) < _MOST_CODES]
    return records[at], hashes[at]
