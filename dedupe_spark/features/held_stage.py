"""Find which terms, key values and phrases some records hold."""

import re
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from dedupe_spark.arrays import Array, is_in, slots_of, to_numpy
from dedupe_spark.config.models import Config, Key
from dedupe_spark.features import keys
from dedupe_spark.features.common_values import count_terms
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.normalise_stage import counted_part
from dedupe_spark.features.table import key_name
from dedupe_spark.spark.arrow import map_batches
from dedupe_spark.spark.driver import among, collect

_HELD = pa.schema({"is_word": pa.bool_(), "number": pa.int64()})
_ROWS_AT_ONCE = 2_000
_SHORTEST_CUT = 60  # characters, after which warnings cut a value with no mark
_BEFORE_A_WORD, _AFTER_A_WORD = r"(?:^|[^\pL\pN.@_+-])", r"(?:$|[^\pL\pN])"


def held_terms(features: DataFrame, config: Config, counted: Frequencies, words: Array) -> tuple[Array, Array]:
    """Of the slots that have a count, and of these hashes of words, those that the records have a term for."""
    core = partial(_held_terms, config, counted, words)
    found = collect(map_batches(counted_part(features, config), core, _HELD, config.room).distinct())
    is_word, numbers = to_numpy(found["is_word"]), to_numpy(found["number"])
    return numbers[~is_word], numbers[is_word].view(np.uint64)


def held_key_values(features: DataFrame, key: Key, values: Collection[int]) -> list[int]:
    signed = np.array(list(values), np.uint64).view(np.int64)
    found = collect(among(features.select(key_name(key)), key_name(key), signed).distinct())
    return sorted(to_numpy(found[0]).view(np.uint64).tolist())


def held_phrases(rows: DataFrame, cells: Collection[Column], phrases: Collection[str]) -> set[str]:
    """Those of which one row has every word in these cells, in any case."""
    if not phrases:
        return set()
    texts = rows.select(F.concat_ws("\n", *cells).alias("text"))
    found = map_batches(texts, partial(_held_phrases, sorted(phrases)), pa.schema({"phrase": pa.string()}))
    return {phrase for (phrase,) in found.distinct().collect()}


def _held_terms(config: Config, counted: Frequencies, words: Array, records: pa.Table) -> Iterator[pa.Table]:
    terms = to_numpy(count_terms(keys.as_features(records), config)["term"])
    slots = np.unique(slots_of(terms[counted.log_count(terms) > 0], len(counted.log_counts)))
    for is_word, numbers in ((False, slots), (True, terms[is_in(terms, words)])):
        yield pa.table([np.full(len(numbers), is_word), numbers.astype(np.int64)], schema=_HELD)


def _held_phrases(phrases: list[str], rows: pa.Table) -> pa.Table:
    """Most are common, and so are found among the first rows."""
    lowered = pc.utf8_lower(pa.array(phrases, pa.string())).to_pylist()
    wanted = dict(zip(phrases, map(_word_patterns, lowered), strict=True))
    # One quick pass leaves the rows that have any phrase's longest word. Only `İ` is lowered otherwise than matched.
    longest = {"İ", *(re.escape(max(words, key=len, default="")) for words in wanted.values())}
    rows = rows.filter(pc.match_substring_regex(rows["text"], "|".join(sorted(longest)), ignore_case=True))
    for batch in rows.to_batches(_ROWS_AT_ONCE):
        texts = pc.utf8_lower(batch["text"])
        wanted = {phrase: words for phrase, words in wanted.items() if not _has_all(texts, words)}
    return pa.table({"phrase": pa.array([each for each in phrases if each not in wanted], pa.string())})


def _word_patterns(phrase: str) -> dict[str, str]:
    """Each must stand whole, as `ann@post.example` is not held by `joann@post.example`. A quote may cut the last."""
    words = phrase.removesuffix("…").replace(" + ", " ").split()
    cut = words[-1:] if phrase.endswith("…") or len(phrase) >= _SHORTEST_CUT else []
    return {word: _BEFORE_A_WORD + re.escape(word) + _AFTER_A_WORD * (word not in cut) for word in words}


def _has_all(texts: pa.Array, words: dict[str, str]) -> bool:
    for word, pattern in words.items():
        if len(texts := texts.filter(pc.match_substring(texts, word))):
            texts = texts.filter(pc.match_substring_regex(texts, pattern))
    return len(texts) > 0
