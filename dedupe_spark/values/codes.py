"""The normal forms of codes, such as SKUs and postcodes, and of barcodes and ISBNs, which have a check digit."""

import re

import pyarrow as pa
import pyarrow.compute as pc
from stdnum import ean, isbn

from dedupe_spark.arrays import map_distinct, matches, to_numpy
from dedupe_spark.values.text import fold

_STRAY_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")


def normal_codes(values: pa.Array) -> pa.Array:
    """Without punctuation. Leading zeros stay, as `0042` is not `42`. So do a decimal point and a closing plus."""
    folded = pc.replace_substring_regex(fold(values), r"^(?:https?://(?:dx\.)?doi\.org/|doi: ?)", "")
    code = pc.ascii_ltrim(pc.replace_substring_regex(folded, r"[^\pL\pN\pM+#.]+", ""), "+#.")
    code = map_distinct(code, lambda text: _STRAY_DOT.sub("", text), to_numpy(pc.match_substring(code, "."), False))
    code = fold(code)  # letters that punctuation parted may now compose
    return pc.if_else(pc.match_substring_regex(code, r"^[0.+#]*$"), None, code)


def normal_gtins(values: pa.Array) -> pa.Array:
    """A barcode or an ISBN of any length as 13 digits. One that fails its check stays a plain code."""
    codes = pc.replace_substring_regex(normal_codes(values), r"^(?:isbn|ean|gtin|upc)|\.0$", "")
    return map_distinct(codes, lambda code: checked_gtin(code) or code, ~matches(codes, r"^\d{13}$"))


def checked_gtin(code: str) -> str | None:
    """The code as 13 digits, or 14 for a case of goods, if its check digit is right. Leading zeros may be lost."""
    if len(code) == 10 and isbn.is_valid(code):
        return isbn.to_isbn13(code)
    is_valid = code.isascii() and code.isdigit() and 8 <= len(code) <= 14 and ean.is_valid(code.zfill(14))
    return code.zfill(14).removeprefix("0") if is_valid else None
