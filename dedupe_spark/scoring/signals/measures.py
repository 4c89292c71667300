"""Signals of one field that need its whole column prepared first: extents, periods, word sets and vectors."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, contiguous, hash_strings, to_numpy
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.features.normal_forms import without_words
from dedupe_spark.features.table import generic_name, stems_name, value_name, vector_name
from dedupe_spark.values import extents, periods, vectors, word_sets

Measure = Callable[[Array, Array], Array]  # of pairs of rows
OF_TYPES = ("extent", "period", "identifier", "host", "embedding", "vector")
OF_WORDS = ("overlap", "undated_overlap", "core_overlap", "subject", "cosine", "generic")


def prepare_measure(records: pa.Table, field: str, settings: FieldConfig, kind: str) -> Measure:
    """`kind` is the field's type, or one of `OF_WORDS`."""
    values = contiguous(records[value_name(field)])
    match kind:
        case "extent":
            return _between(extents.boxes_of(values), extents.intersection_over_union)
        case "period":
            return _between(periods.spans_of(values), periods.period_overlap)
        case "embedding" | "vector":
            return partial(vectors.vector_cosine, contiguous(records[vector_name(field)]))
        case "overlap":
            return partial(word_sets.jaccard, word_sets.word_matrix(values))
        case "undated_overlap":
            return partial(word_sets.jaccard, word_sets.word_matrix(word_sets.undated(values)))
        case "core_overlap":
            core = without_words(values, settings.minor_words, settings)
            return partial(word_sets.jaccard, word_sets.word_matrix(core))
        case "subject":
            return partial(word_sets.containment, word_sets.word_matrix(word_sets.subject_of(values)))
        case "cosine":
            return partial(word_sets.cosine, word_sets.gram_matrix(contiguous(records[stems_name(field)])))
        case "generic":
            return _between(to_numpy(records[generic_name(field)]), np.logical_or)
        case _:
            return equality(values)


def equality(values: pa.Array) -> Measure:
    return _between(hash_strings(values), lambda one, other: np.where((one != 0) & (other != 0), one == other, np.nan))


def _between(rows: Array, measure: Measure) -> Measure:
    return lambda left, right: measure(rows[left], rows[right])
