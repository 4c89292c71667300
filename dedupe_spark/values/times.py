"""When something takes place: a day, a time of day, or both."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, contiguous, matches, to_numpy
from dedupe_spark.values.dates import parse_dates

_ONE_CLOCK = r"(?:[01]?\d|2[0-3])(?:[:h.][0-5]\d(?::[0-5]\d)? ?(?:[ap]\.?m\.?|h|uhr)?| ?(?:[ap]\.?m\.?|h|uhr))"
_UNTIL = r" ?(?:[-–]|to) ?"
CLOCK = rf"(?i)^{_ONE_CLOCK}(?:{_UNTIL}{_ONE_CLOCK})?$"
_A_LEAP_YEAR = "2000"
MINUTES_A_DAY = 1440


def normal_times(values: pa.Array, day_first: bool) -> pa.Array:
    """`yyyymmdd`, `thhmm` or both together. Midnight on a day is no time of day, and a span is its start."""
    is_clock = pa.array(matches(values, CLOCK))
    clocks = pc.replace_substring_regex(values, rf"(?i) ?(?:h|uhr)?(?:{_UNTIL}.*)?$", "")
    clocks = pc.replace_substring_regex(clocks, r"(?i)^(\d+)[h.](\d)", r"\1:\2")
    clocks = pc.replace_substring_regex(clocks, r"^(\d+)($|[^\d:])", r"\1:00\2")
    dated = pc.if_else(is_clock, pc.binary_join_element_wise("1970-01-01", clocks, " "), with_a_year(values))
    written = pc.strftime(pa.array(parse_dates(dated, day_first), from_pandas=True), "%Y%m%dt%H%M")
    return pc.if_else(is_clock, pc.utf8_slice_codeunits(written, -5), pc.replace_substring(written, "t0000", ""))


def with_a_year(values: pa.Array) -> pa.Array:
    """Days such as `Sat 7 Feb`, all put in one year. Other values stay as they are."""
    lacks_year = pc.match_substring_regex(values, r"^\D*\d\d?\D*$")
    return pc.if_else(lacks_year, pc.binary_join_element_wise(values, _A_LEAP_YEAR, " "), values)


def minutes_apart(left: pa.Array, right: pa.Array) -> Array:
    """Between normal forms of times or of dates, by the parts that both have. NaN if they have none in common."""
    (day, minute), (other_day, other_minute) = _parts(left), _parts(right)
    days, minutes = (day - other_day) * MINUTES_A_DAY, minute - other_minute
    return np.where(np.isnan(days) & np.isnan(minutes), np.nan, np.abs(np.nan_to_num(days) + np.nan_to_num(minutes)))


def _parts(values: pa.Array) -> tuple[Array, Array]:
    encoded = contiguous(values).dictionary_encode()  # days repeat
    day, hour, minute = pc.extract_regex(
        encoded.dictionary, r"^(?P<day>\d{8})?(?:t(?P<hour>\d\d)(?P<minute>\d\d))?$"
    ).flatten()
    days = pc.strptime(day, "%Y%m%d", "s", error_is_null=True).cast(pa.date32()).cast(pa.int32())
    hours, minutes = (_numbers(pc.if_else(pc.equal(part, ""), None, part)) for part in (hour, minute))
    at = to_numpy(encoded.indices, -1)
    return np.append(_numbers(days), np.nan)[at], np.append(hours * 60 + minutes, np.nan)[at]


def _numbers(values: pa.Array) -> Array:
    return to_numpy(values.cast(pa.float64()), np.nan)
