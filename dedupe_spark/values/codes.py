"""The normal form of a code, such as a SKU, a postcode or a barcode."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import map_distinct, to_numpy
from dedupe_spark.values.text import fold

_STRAY_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")


def normal_codes(values: pa.Array) -> pa.Array:
    """Without punctuation. Leading zeros stay, as `0042` is not `42`. So do a decimal point and a closing plus."""
    folded = pc.replace_substring_regex(fold(values), r"^(?:https?://(?:dx\.)?doi\.org/|doi: ?)", "")
    code = pc.ascii_ltrim(pc.replace_substring_regex(folded, r"[^\pL\pN\pM+#.]+", ""), "+#.")
    code = map_distinct(code, lambda text: _STRAY_DOT.sub("", text), to_numpy(pc.match_substring(code, "."), False))
    code = fold(code)  # letters that punctuation parted may now compose
    return pc.if_else(pc.match_substring_regex(code, r"^[0.+#]*$"), None, code)
