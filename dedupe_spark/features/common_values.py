"""Count terms and key values, and decide which values are too common to identify anything."""

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, combine, contiguous, hash_strings, matches, to_numpy
from dedupe_spark.arrow_types import HASH
from dedupe_spark.config.models import Config
from dedupe_spark.features.codes import codes_in
from dedupe_spark.features.facts import fact_fields, terms_of_values
from dedupe_spark.features.frequencies import add_up
from dedupe_spark.features.table import fact_of, origins_of, token_fields, tokens_of, value_name
from dedupe_spark.field_types.base import Trait
from dedupe_spark.values.lexicon import load_lexicon

TERMS = pa.schema({"term": HASH, "count": pa.int64()})
ALWAYS_ALLOWED = 25
_TIMES_TYPICAL = 5
_TYPICAL_QUANTILE = 0.95


def count_terms(records: pa.Table, config: Config) -> pa.Table:
    """The hash of each token, trigram, fact and code, with how many of these records hold it."""
    tokens = tokens_of(records, token_fields(config), config)
    counts = np.bincount(tokens.ids[tokens.is_first], minlength=len(tokens.vocabulary))
    trigrams, trigram_hashes = tokens.vocabulary.shingles
    origins = origins_of(records, config)
    facts = [each for name in fact_fields(config) for each in terms_of_values(name, fact_of(records, name), origins)]
    singles = [*facts, codes_in(tokens, token_fields(config), config)[1]] if config.candidates.codes else facts
    terms = np.concatenate((tokens.vocabulary.hashes, trigram_hashes, *singles))
    counts = np.concatenate((counts, trigrams.T @ counts.astype(float), np.ones(sum(map(len, singles)))))
    return pa.table(add_up(terms, counts), schema=TERMS)


def variants_of(records: pa.Table, config: Config) -> Array:
    """Equal for identical rows that have a name. Hundreds of copies of one product do not make its SKU a dummy."""
    variants, is_named = np.zeros(len(records), np.uint64), np.zeros(len(records), bool)
    for name in sorted(config.compared):
        variants = combine(variants, hashes := hash_strings(values := contiguous(records[value_name(name)])))
        if config.fields[name].is_of(Trait.TITLE, Trait.PERSONAL):
            is_named |= (hashes != 0) & ~matches(values, load_lexicon(config.word_lists).error_page)
    return np.where(is_named, variants, to_numpy(records["record_hash"]).astype(np.uint64))


def smallest_limit(config: Config) -> float:
    """With `by`, the user has said that equal values are one thing."""
    return {"auto": np.inf if config.by else ALWAYS_ALLOWED, "off": np.inf}.get(str(config.max_count)) or int(
        config.max_count
    )


def count_limit(sizes: Array, values: Array, config: Config) -> float:
    """The most records that one value may join, given how many `values` there are of each group size.

    By count, so that three equal rows in five are duplicates; and relative to the usual group, so that a table
    which holds each product a hundred times loses none.
    """
    if config.max_count != "auto" or config.by or not len(sizes):
        return smallest_limit(config)
    usual = np.quantile(sizes, _TYPICAL_QUANTILE, weights=values, method="inverted_cdf")
    # With few distinct values, the commonest would otherwise set its own limit.
    if usual == sizes.max() and values[sizes == usual].sum() == 1 and len(sizes) > 1:
        usual = sizes[sizes < usual].max()
    return max(ALWAYS_ALLOWED, _TIMES_TYPICAL * float(usual))
