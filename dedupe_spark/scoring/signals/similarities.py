"""How alike two values of one type are, from 0 to 1. NaN means that either is missing."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA, JaroWinkler, Levenshtein

from dedupe_spark.arrays import Array, to_numpy
from dedupe_spark.values.points import degrees_of
from dedupe_spark.values.times import minutes_apart

_EARTH_DIAMETER_KM = 12742.0
FAR_KM = 100.0
_HALF_ALIKE_MINUTES = 60
_LONGEST_COMPARED = 1000  # characters; these scorers take time by the square of the length

# Each rapidfuzz scorer that a rule may name, and its value for equal strings.
STRING_SCORERS: dict[str, tuple[Callable[..., float], float]] = {
    "token_set": (fuzz.token_set_ratio, 100),
    "token_sort": (fuzz.token_sort_ratio, 100),
    "ratio": (fuzz.ratio, 100),
    "levenshtein": (Levenshtein.normalized_similarity, 1),
    "jaro_winkler": (JaroWinkler.similarity, 1),
}


def string_similarity(left: pa.Array, right: pa.Array, scorer: str) -> Array:
    function, perfect = STRING_SCORERS[scorer]
    present = _both(left, right)
    similarity = np.full(len(left), np.nan)
    one, other = (_strings(side, present) for side in (left, right))
    similarity[present] = process.cpdist(one, other, scorer=function, dtype=np.float64) / perfect
    return similarity


def spelling_similarity(left: pa.Array, right: pa.Array) -> Array:
    """For codes and the like: equal, one slip apart, two slips apart, or different. Leading zeros may be lost."""
    present = _both(left, right)
    similarity = np.where(present, 1.0, np.nan)
    differ = to_numpy(pc.not_equal(left, right), False)
    left, right = (pc.utf8_ltrim(side.filter(differ), "0") for side in (left, right))
    everywhere = np.ones(len(left), bool)
    edits = process.cpdist(_strings(left, everywhere), _strings(right, everywhere), scorer=OSA.distance, score_cutoff=2)
    length = np.maximum(to_numpy(pc.utf8_length(left)), to_numpy(pc.utf8_length(right)))
    grades = [edits == 0, (edits == 1) & (length >= 5), (edits <= 2) & (length >= 2 + 2 * edits)]
    similarity[differ] = np.select(grades, [0.9, 0.6, 0.3], 0)
    return similarity


def date_similarity(left: pa.Array, right: pa.Array) -> Array:
    """As for codes, on `yyyymmdd`; day and month in each other's place count as one slip."""
    year, month, day = (pc.utf8_slice_codeunits(right, start, end) for start, end in ((0, 4), (4, 6), (6, 8)))
    swapped = to_numpy(pc.equal(left, pc.binary_join_element_wise(year, day, month, "")), False)
    return np.maximum(spelling_similarity(left, right), 0.6 * swapped)


def amount_similarity(left: pa.Array, right: pa.Array) -> Array:
    """The smaller amount as a share of the larger."""
    one, other = (to_numpy(side.cast(pa.float64()), np.nan) for side in (left, right))
    with np.errstate(invalid="ignore"):
        return np.where(
            one == other, 1, np.maximum(1 - np.abs(one - other) / np.maximum(np.abs(one), np.abs(other)), 0)
        )


def kilometres(left: pa.Array, right: pa.Array) -> Array:
    """The great-circle distance between `latitude longitude` points."""
    (north, east), (other_north, other_east) = (np.radians(degrees_of(side)) for side in (left, right))
    across = np.cos(north) * np.cos(other_north) * np.sin((east - other_east) / 2) ** 2
    haversine = np.minimum(np.sin((north - other_north) / 2) ** 2 + across, 1)
    return np.where(_both(left, right), _EARTH_DIAMETER_KM * np.arcsin(np.sqrt(haversine)), np.nan)


def place_similarity(left: pa.Array, right: pa.Array, far_km: float = FAR_KM) -> Array:
    """1 on the spot, a half at 9% of `far_km`, and 0 from there on."""
    return np.maximum(1 - np.log1p(kilometres(left, right) * (FAR_KM / far_km)) / np.log1p(FAR_KM), 0)


def time_similarity(left: pa.Array, right: pa.Array) -> Array:
    """1 at the same time, 0.5 at an hour apart, and nearly 0 at a day apart."""
    return 1 / (1 + minutes_apart(left, right) / _HALF_ALIKE_MINUTES)


def _both(left: pa.Array, right: pa.Array) -> Array:
    return to_numpy(pc.and_(left.is_valid(), right.is_valid()))


def _strings(values: pa.Array, rows: Array) -> Array:
    return to_numpy(pc.utf8_slice_codeunits(values.filter(rows), 0, _LONGEST_COMPARED))
