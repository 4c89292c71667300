"""Tell a value that says nothing from one that does."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, to_numpy
from dedupe_spark.values.lexicon import Lexicon

_SPACES = " \t\n\f\r\u00a0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_EMPTY_LOOKING = _SPACES + "-–—_.?!*/"


def is_blank(values: pa.Array, lexicon: Lexicon, placeholders: Sequence[str] = (), *, or_zeros: bool = False) -> Array:
    """Whether each value is null, empty, nothing but punctuation, or a placeholder such as `N/A`."""
    known = [*lexicon.placeholders, *(placeholder.strip().lower() for placeholder in placeholders)]
    blank = to_numpy(pc.equal(pc.utf8_ltrim(values, _EMPTY_LOOKING + "0" * or_zeros), ""), True)
    trimmed = pc.utf8_trim_whitespace(values)
    short = to_numpy(pc.less_equal(pc.utf8_length(trimmed), max(map(len, known), default=0)), False)
    blank[short] |= to_numpy(pc.is_in(pc.utf8_lower(trimmed.filter(short)), pa.array(known, pa.string())))
    return blank
