"""Which records may be compared at all: those of one group that the config does not exclude."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, contiguous, hash_strings, matches, to_numpy
from dedupe_spark.config.fields import Condition
from dedupe_spark.config.models import Config
from dedupe_spark.features.raw import raw_name
from dedupe_spark.values.blanks import is_blank
from dedupe_spark.values.lexicon import Lexicon, load_lexicon


def excluded_rows(raw: pa.Table, config: Config) -> Array:
    excluded, lexicon = np.zeros(len(raw), bool), load_lexicon(config.word_lists)
    for entry in config.exclude:
        tests = [_meets(contiguous(raw[raw_name(column)]), condition, lexicon) for column, condition in entry.items()]
        excluded |= np.all(tests, axis=0)
    return excluded


def group_hashes(values: Mapping[str, pa.Array], config: Config, records: int) -> Array:
    """Never 0: the records that lack a part of the group form a group of their own."""
    groups = np.ones(records, np.uint64)
    for name in config.within:
        groups = combine(groups, hash_strings(values[name]))
    return groups | np.uint64(1)


def groups_of(records: pa.Table) -> Array:
    return to_numpy(records["group"]) if "group" in records.column_names else np.ones(len(records), np.uint64)


def may_be_compared(records: pa.Table, left: Array, right: Array) -> Array:
    """For pairs of rows of a feature table."""
    allowed = np.ones(len(left), bool)
    if "group" in records.column_names:
        groups = to_numpy(records["group"])
        allowed &= groups[left] == groups[right]
    if "excluded" in records.column_names:
        excluded = to_numpy(records["excluded"])
        allowed &= ~excluded[left] & ~excluded[right]
    return allowed


def _meets(values: pa.Array, condition: Condition, lexicon: Lexicon) -> Array:
    if condition.matches:
        return matches(values, f"(?i){condition.matches}")
    wanted = pa.array([value.strip() for value in condition.one_of if value is not None], pa.string())
    listed = to_numpy(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(values)), pc.utf8_lower(wanted)))
    return listed | is_blank(values, lexicon) if None in condition.one_of else listed
