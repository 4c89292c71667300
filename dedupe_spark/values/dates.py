"""Read dates and times as people write them. No result depends on today's date or the machine's time zone."""

import datetime
import re
import unicodedata
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dedupe_spark.values.text import as_text

_MONTH_NAMES = (
    "january januar janvier janv enero ene gennaio gen januari janeiro janner",
    "february februar fevrier fevr fev febrero febbraio februari fevereiro",
    "march marz maerz mrz mars marzo maart mrt marco",
    "april avril avr abril abr aprile",
    "may mai mayo maggio mag mei maio",
    "june juni juin junio giugno giu junho",
    "july juli juillet juil julio luglio lug julho",
    "august aout agosto ago augustus",
    "september sept septembre septiembre settembre set setembro",
    "october oktober okt octobre octubre ottobre ott outubro out",
    "november novembre noviembre novembro",
    "december dezember dez decembre diciembre dic dicembre dezembro",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in (names[:3], *names.split())}
_FILLER = re.compile(
    r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|st|nd|rd|th|er|of|the|at?|de|[年月日년월일]"
    r"|(?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche|lunes|martes"
    r"|miercoles|jueves|viernes|sabado|domingo|(?:lune|marte|mercole|giove|vener)di|sabato|domenica"
    r"|(?:maan|dins|woens|donder|vrij|zater|zon)dag"
)
# Only abbreviations with one common meaning, as hours east of UTC.
_ZONES = {"": 0, "z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_DAY_AND_CLOCK = (
    r"(?i)^(?P<before>.*?)[t\s]\s*(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]\.?m\b\.?)?)\s*"
    rf"(?P<zone>(?:(?:{'|'.join(filter(None, _ZONES))})\b)?\s*(?:[-+]\d\d?(?::?\d\d)?)?)(?P<after>(?:\s.*)?)$"
)
_COMPACT_TIMESTAMP = r"^(\d{8})[T ]?(\d\d)(\d\d)(\d\d)(Z|[-+]\d{4})?$"
_ISO = r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?%s)%s$"
_ISO_FORMS = {_ISO % ("", "?"): None, _ISO % (r"(?:Z|[-+]\d\d:?\d\d)", ""): "UTC"}
_FIRST_TWO_DIGIT_YEAR = 1950
_LONGEST_DATE = 80
_EPOCH = datetime.date(1970, 1, 1)
_SPREADSHEET_EPOCH_DAY = 25_569
_SECOND = 1_000_000


def parse_dates(values: pa.Array, day_first: bool = True) -> NDArray[np.datetime64]:
    """Each value as an instant in UTC, or NaT. `day_first` settles only values that can be read both ways."""
    values = as_text(values).fill_null("")
    instants = np.full(len(values), np.datetime64("NaT"), "datetime64[us]")
    is_pending = np.ones(len(values), bool)
    for pattern, zone in _ISO_FORMS.items():
        is_iso = pc.match_substring_regex(values, pattern).to_numpy(zero_copy_only=False)
        try:
            instants[is_iso] = values.filter(is_iso).cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:  # one 30 February fails the whole cast; the general path finds it
            continue
        is_pending &= ~is_iso
    rest = values.filter(is_pending).dictionary_encode()
    # Days, clocks and zones each repeat far more than whole timestamps do.
    days, clocks, zones = _split(rest.dictionary)
    offsets = _each(days, partial(_day, day_first=day_first)) + _each(clocks, _clock) - _each(zones, _zone)
    instants[is_pending] = (np.datetime64(0, "us") + offsets)[rest.indices.to_numpy()]
    return instants


def detect_day_first(values: pa.Array) -> bool | None:
    """Whether the column puts the day before the month, or None if that matters and the values do not show it."""
    values = as_text(values).fill_null("")
    starts_with_year = pc.match_substring_regex(values, r"^\d{4}")
    days, _, _ = _split(pc.unique(values.filter(pc.invert(starts_with_year))))
    lead_of_day_first, it_matters, has_slashes = 0, False, False
    for text in pc.unique(days).to_pylist():
        day_first, month_first = _readings(text)
        lead_of_day_first += (day_first is not None) - (month_first is not None)
        if day_first and month_first and day_first != month_first:
            it_matters = True
            has_slashes |= "." not in text
    if lead_of_day_first:
        return lead_of_day_first > 0
    # 01.02.2026, with dots, is day first wherever it is written.
    return None if it_matters and has_slashes else True


def _split(values: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    values = pc.if_else(pc.less_equal(pc.utf8_length(values), _LONGEST_DATE), values, "")
    values = pc.utf8_trim_whitespace(pc.utf8_normalize(values, "NFKD"))
    values = pc.replace_substring_regex(values, _COMPACT_TIMESTAMP, r"\1 \2:\3:\4\5")
    before, clock, zone, after = pc.extract_regex(values, _DAY_AND_CLOCK).flatten()
    day = pc.coalesce(pc.binary_join_element_wise(before, after, ""), values)
    return day, clock.fill_null(""), zone.fill_null("")


def _each(texts: pa.Array, microseconds_of: Callable[[str], int | None]) -> NDArray[np.timedelta64]:
    encoded = texts.dictionary_encode()
    distinct = np.array([microseconds_of(text) for text in encoded.dictionary.to_pylist()], "timedelta64[us]")
    return distinct[encoded.indices.to_numpy()]


def _day(text: str, day_first: bool) -> int | None:
    if re.fullmatch(r"1[0-9]{9}(?:[0-9]{3})?", text):  # Unix time, in seconds or milliseconds
        return int(text.ljust(16, "0"))
    if re.fullmatch(r"[1-6][0-9]{4}(?:\.[0-9]+)?", text):  # a spreadsheet's day number, from 1927 to 2091
        return round((float(text) - _SPREADSHEET_EPOCH_DAY) * 86_400) * _SECOND
    first, second = _readings(text)
    date = (first or second) if day_first else (second or first)
    return None if date is None else (date - _EPOCH).days * 86_400 * _SECOND


def _readings(text: str) -> tuple[datetime.date | None, datetime.date | None]:
    """The date if the day comes before the month, and if it comes after."""
    text = "".join(char for char in text.lower() if not unicodedata.combining(char))
    tokens = re.findall(r"\d+|[^\d\s.,/'-]+", unicodedata.normalize("NFC", text))
    numbers = [token for token in tokens if token.isdecimal()]
    words = [token for token in tokens if not token.isdecimal() and not _FILLER.fullmatch(token)]
    date = None
    match words, numbers:
        case [name], [year] if name in _MONTHS and len(year) == 4:
            date = _date(year, _MONTHS[name], 1)
        case [name], [one, other] if name in _MONTHS:
            year, day = (one, other) if len(one) == 4 else (other, one)
            date = _date(year, _MONTHS[name], day)
        case [], [compact] if len(compact) in (4, 8) and compact == text:
            date = _date(compact[:4], compact[4:6] or 1, compact[6:] or 1)
        case [], [year, month] if len(year) == 4 and not re.search(r"\d[.,]\d", text):
            date = _date(year, month, 1)
        case [], [month, year] if len(year) == 4 and "/" in text:
            date = _date(year, month, 1)
        case [], [year, month, day] if len(year) == 4:
            date = _date(year, month, day)
        case [], [one, other, year]:
            return _date(year, other, one), _date(year, one, other)
    return date, date


def _date(year: str, month: str | int, day: str | int) -> datetime.date | None:
    if len(year) not in (2, 4):
        return None
    full_year = int(year) if len(year) == 4 else _FIRST_TWO_DIGIT_YEAR + (int(year) - _FIRST_TWO_DIGIT_YEAR) % 100
    try:
        return datetime.date(full_year, int(month), int(day))
    except (ValueError, OverflowError):
        return None


def _clock(text: str) -> int | None:
    hour, minute, second, fraction = [*re.findall(r"\d+", text), "0", "0", "0", "0"][:4]
    hours = int(hour)
    if hours > 23 or int(minute) > 59 or int(second) > 60:
        return None
    if hours <= 12 and (half := re.search("[ap]", text.lower())):
        hours = hours % 12 + 12 * (half[0] == "p")
    return (hours * 3600 + int(minute) * 60 + int(second)) * _SECOND + int(fraction[:6].ljust(6, "0"))


def _zone(text: str) -> int | None:
    if offset := re.search(r"([-+])(\d\d?):?(\d\d)?$", text):
        minutes = int(offset[2]) * 60 + int(offset[3] or 0)
        return None if minutes > 18 * 60 else int(f"{offset[1]}{minutes}") * 60 * _SECOND
    return _ZONES.get(text.strip().lower(), 0) * 3600 * _SECOND
