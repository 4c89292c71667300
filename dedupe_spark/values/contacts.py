"""The normal forms of phone numbers and e-mail addresses."""

import contextlib

import phonenumbers
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import map_distinct, matches
from dedupe_spark.values.text import fold

_PHONE_DIGITS = 10  # enough to tell subscribers apart, and few enough to shed a prefix such as the 1 of 1-800
# No country's code begins another's.
_COUNTRIES = "|".join(map(str, phonenumbers.COUNTRY_CODE_TO_REGION_CODE))
_INTERNATIONAL = rf"^(?:\+0*|00)(?P<country>{_COUNTRIES})(?P<national>\d{{6,}})$"


def normal_phones(values: pa.Array) -> pa.Array:
    """The national number, so that `+33 2 03 18 82 20` is `02 03 18 82 20`."""
    dialled = _dialled(values)
    national = pc.coalesce(pc.struct_field(pc.extract_regex(dialled, _INTERNATIONAL), "national"), dialled)
    digits = pc.utf8_ltrim(pc.utf8_slice_codeunits(pc.replace_substring(national, "+", ""), -_PHONE_DIGITS), "0")
    return pc.if_else(pc.match_substring_regex(digits, r"^(?:\d{0,4}|1+|9+)$"), None, digits)


def country_codes(phones: pa.Array) -> pa.Array:
    """Of numbers as they were written; null for one in national form."""
    return pc.struct_field(pc.extract_regex(_dialled(phones), _INTERNATIONAL), "country")


def _dialled(values: pa.Array) -> pa.Array:
    number = pc.replace_substring_regex(fold(values), r"(?:ext\.?|x) ?\d{1,5}$|\.0$|\(0\)", "")
    dialled = pc.replace_substring_regex(number, r"[^\d+]", "")
    return map_distinct(dialled, _with_its_plus, matches(number, r"^[2-9]\d{10,13}$"))


def _with_its_plus(digits: str) -> str:
    """A spreadsheet takes `+33622597620` for a number, and drops the sign."""
    with contextlib.suppress(phonenumbers.NumberParseException):
        if phonenumbers.is_valid_number(phonenumbers.parse(f"+{digits}")):
            return f"+{digits}"
    return digits


def normal_emails(values: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(fold(values), r"^(?:mailto:)+|[\s<>]", "")
