"""Signals of one field that need its whole column prepared first: extents, periods, word sets and vectors."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, contiguous, hash_strings, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.features.normal_forms import without_words
from dedupe_spark.features.table import generic_name, stems_name, value_name, vector_name
from dedupe_spark.scoring.signals.declared import FieldSignal
from dedupe_spark.values import extents, periods, vectors, word_sets
from dedupe_spark.values.lexicon import load_lexicon

Measure = Callable[[Array, Array], Array]  # of pairs of rows
OF_TYPES = ("extent", "period", "identifier", "host", "sex", "embedding", "vector")
OF_WORDS = (
    FieldSignal.OVERLAP,
    FieldSignal.UNDATED_OVERLAP,
    FieldSignal.CORE_OVERLAP,
    FieldSignal.SUBJECT,
    FieldSignal.COSINE,
    FieldSignal.GENERIC,
)


def prepare_measure(records: pa.Table, field: str, config: Config, kind: str) -> Measure:
    """Prepare a field's column for one measure. `kind` is the field's type, or one of `OF_WORDS`."""
    values, lexicon = contiguous(records[value_name(field)]), load_lexicon(config.word_lists)
    match kind:
        case "extent":
            return _between(extents.boxes_of(values), extents.intersection_over_union)
        case "period":
            return _between(periods.spans_of(values), periods.period_overlap)
        case "embedding" | "vector":
            return partial(vectors.vector_cosine, contiguous(records[vector_name(field)]))
        case FieldSignal.OVERLAP:
            return partial(word_sets.jaccard, word_sets.word_matrix(values))
        case FieldSignal.UNDATED_OVERLAP:
            return partial(word_sets.jaccard, word_sets.word_matrix(word_sets.undated(values, lexicon)))
        case FieldSignal.CORE_OVERLAP:
            core = without_words(values, config.fields[field].minor_words, field, config)
            return partial(word_sets.jaccard, word_sets.word_matrix(core))
        case FieldSignal.SUBJECT:
            return partial(word_sets.containment, word_sets.word_matrix(word_sets.subject_of(values, lexicon)))
        case FieldSignal.COSINE:
            return partial(word_sets.cosine, word_sets.gram_matrix(contiguous(records[stems_name(field)])))
        case FieldSignal.GENERIC:
            return _between(to_numpy(records[generic_name(field)]), np.logical_or)
        case _:
            return equality(values)


def equality(values: pa.Array) -> Measure:
    return _between(hash_strings(values), lambda one, other: np.where((one != 0) & (other != 0), one == other, np.nan))


def _between(rows: Array, measure: Measure) -> Measure:
    return lambda left, right: measure(rows[left], rows[right])
