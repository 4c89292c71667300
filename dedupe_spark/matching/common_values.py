"""Count terms and key values, and decide which values are too common to identify anything."""

import numpy as np
import pyarrow as pa

from dedupe_spark.config.models import Config
from dedupe_spark.kernels.arrays import Array
from dedupe_spark.kernels.frequencies import add_up
from dedupe_spark.matching.features import token_fields, tokens_of

ALWAYS_ALLOWED = 25
_TIMES_USUAL = 5
_USUAL_QUANTILE = 0.95


def count_terms(records: pa.Table, config: Config) -> tuple[Array, Array]:
    """The hash of each token and trigram, with how many of these records hold it."""
    tokens = tokens_of(records, token_fields(config))
    counts = np.bincount(tokens.ids[tokens.is_first], minlength=len(tokens.vocabulary))
    trigrams, trigram_hashes = tokens.vocabulary.shingles
    terms = np.concatenate((tokens.vocabulary.hashes, trigram_hashes))
    return add_up(terms, np.concatenate((counts, trigrams.T @ counts.astype(float))))


def smallest_limit(config: Config) -> float:
    return {"auto": ALWAYS_ALLOWED, "off": np.inf}.get(str(config.max_count)) or int(config.max_count)


def count_limit(sizes: Array, values: Array, config: Config) -> float:
    """The most records that one value may join, given how many `values` there are of each group size.

    By count, so that three equal rows in five are duplicates; and relative to the usual group, so that a table
    which holds each product a hundred times loses none.
    """
    if config.max_count != "auto" or not len(sizes):
        return smallest_limit(config)
    usual = np.quantile(sizes, _USUAL_QUANTILE, weights=values, method="inverted_cdf")
    # With few distinct values, the commonest would otherwise set its own limit.
    if usual == sizes.max() and values[sizes == usual].sum() == 1 and len(sizes) > 1:
        usual = sizes[sizes < usual].max()
    return max(ALWAYS_ALLOWED, _TIMES_USUAL * float(usual))
