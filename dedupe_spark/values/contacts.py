"""The normal forms of phone numbers and e-mail addresses."""

import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.values.text import fold

_PHONE_DIGITS = 10  # enough to tell subscribers apart, and few enough to shed a country prefix


def normal_phones(values: pa.Array) -> pa.Array:
    number = pc.replace_substring_regex(fold(values), r"(?:ext\.?|x) ?\d{1,5}$|\.0$|\(0\)", "")
    digits = pc.utf8_slice_codeunits(pc.replace_substring_regex(number, r"\D", ""), -_PHONE_DIGITS)
    digits = pc.utf8_ltrim(digits, "0")
    return pc.if_else(pc.match_substring_regex(digits, r"^(?:\d{0,4}|1+|9+)$"), None, digits)


def normal_emails(values: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(fold(values), r"^(?:mailto:)+|[\s<>]", "")
