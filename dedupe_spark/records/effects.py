"""Hold given rows against the stored records, and say what each of them does."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, contiguous, is_in, positions_in, to_numpy


class Effect(StrEnum):
    INSERTED = "inserted"
    EDITED = "edited"
    RESTATED = "restated"  # edited, but in no column that matching reads
    UNCHANGED = "unchanged"
    OUTDATED = "outdated"  # by `newest_copy`, older than the stored record
    DELETED = "deleted"
    UNKNOWN = "unknown"  # to be deleted, but not there


@dataclass(frozen=True)
class Layout:
    """Columns of ROWS."""

    matched: Sequence[str]  # the given ones that matching reads, as text
    others: Sequence[str]  # the other given ones, as text
    kept: Sequence[str]  # those in which an edited record keeps its stored value
    age: Sequence[str] = ()  # sort keys, by which a newer copy is greater


def compare_with_stored(given: pa.Table, stored: pa.Table, listed: Array, layout: Layout) -> tuple[pa.Table, Array]:
    """The given rows as they are to be stored, and the effect of each. A row that is `listed` is deleted too."""
    at = positions_in(stored["record_hash"], given["record_hash"])
    is_stored, was = at >= 0, stored.take(pa.array(at, mask=at < 0))
    is_listed = is_in(to_numpy(given["record_hash"]), listed)
    is_deleted = to_numpy(given["is_deleted"]) | is_listed
    cases = {
        Effect.UNKNOWN: is_deleted & ~is_stored,
        Effect.INSERTED: ~is_stored,
        Effect.OUTDATED: _are_older(given, was, layout.age) & ~is_listed,
        Effect.DELETED: is_deleted,
        Effect.EDITED: _differ(given, was, layout.matched),
        Effect.RESTATED: _differ(given, was, layout.others),
    }
    chosen = np.where(is_stored, len(given) + at, np.arange(len(given)))
    for name in layout.kept:
        values = pa.concat_arrays([contiguous(given[name]), contiguous(stored[name])]).take(chosen)
        given = given.set_column(given.column_names.index(name), name, values)
    return given, np.select(list(cases.values()), [each.value for each in cases], Effect.UNCHANGED.value)


def _differ(one: pa.Table, other: pa.Table, columns: Sequence[str]) -> Array:
    differ = np.zeros(len(one), bool)
    for name in columns:
        is_one_null = to_numpy(one[name].is_null()) != to_numpy(other[name].is_null())
        differ |= is_one_null | to_numpy(pc.not_equal(one[name], other[name]), False)
    return differ


def _are_older(one: pa.Table, other: pa.Table, keys: Sequence[str]) -> Array:
    """By the first key that both have."""
    are_older = pa.nulls(len(one), pa.bool_())
    for name in keys:
        are_older = pc.coalesce(are_older, pc.less(one[name], other[name]))
    return to_numpy(are_older, False)
