"""A short fingerprint of each record, whose share of equal places estimates how alike two records are."""

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.candidates import minhash
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.values.tokens import Tokens

_HASHES_AT_ONCE = 64


def sketch(tokens: Tokens, frequencies: Frequencies | None, coefficients: Array) -> Array:
    """Sixteen bits of each MinHash over a record's tokens and their trigrams; all zeros if it has none.

    With frequencies, a shingle weighs its IDF in three hashes of four, which survives a typo in a rare word,
    and its IDF squared in the fourth, which finds a shared code in unlike text. A shingle that no other record
    holds weighs nothing, as it could only keep the record out of every bucket.
    """
    vocabulary = tokens.vocabulary
    trigrams, trigram_hashes = vocabulary.shingles
    records = tokens.matrix(np.ones(len(tokens.ids), np.int8))
    sketches = np.zeros((records.shape[0], coefficients.shape[1]), np.uint16)
    for start in range(0, coefficients.shape[1], _HASHES_AT_ONCE):
        some = coefficients[:, start : start + _HASHES_AT_ONCE]
        if frequencies is None:
            winners = minhash.minima(records, minhash.signatures(trigrams, trigram_hashes, some), minhash.EMPTY)
            present = winners != minhash.EMPTY
        else:
            times = minhash.minima(trigrams, _weighted_hashes(trigram_hashes, frequencies, some), np.inf)
            np.minimum(times, _weighted_hashes(vocabulary.hashes, frequencies, some), out=times)
            winners = minhash.minima(records, times, np.inf)
            present, winners = np.isfinite(winners), winners.view(np.uint32)
        sketches[:, start : start + _HASHES_AT_ONCE] = (winners * np.uint32(0x9E3779B1) >> 16 | 1) * present
    return sketches


def _weighted_hashes(shingles: Array, frequencies: Frequencies, coefficients: Array) -> Array:
    idfs = frequencies.idf(shingles)
    times = minhash.weighted_hashes(
        minhash.permute(shingles, coefficients), idfs * (frequencies.log_count(shingles) > 0)
    )
    times[:, ::4] /= idfs[:, None].astype(np.float32)
    return times
