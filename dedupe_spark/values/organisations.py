"""An organisation's name, apart from its legal form."""

import re
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.values.lexicon import Lexicon
from dedupe_spark.values.likeness import FIRST_UNSPACED
from dedupe_spark.values.scripts import romanised_text

ANY_FORM = "co"  # says that it is a company, and not of which kind
_MOST_FORMS = 3  # GmbH & Co. KG


def split_legal_forms(values: pa.Array, lexicon: Lexicon) -> tuple[pa.Array, pa.Array]:
    """From split text: each name without its legal forms, and the short spelling of the outermost, or null."""
    if not lexicon.legal_forms:
        return values, pa.nulls(len(values), pa.string())
    trailing, leading = _patterns(lexicon)
    spellings = pa.nulls(len(values), pa.string())
    for pattern in (*[trailing] * _MOST_FORMS, leading):
        found = pc.extract_regex(values, pattern)
        values = pc.coalesce(pc.struct_field(found, "name"), values)
        spellings = pc.coalesce(spellings, pc.utf8_trim(pc.struct_field(found, "form"), " "))
    listed = pc.index_in(spellings, pa.array(list(lexicon.legal_forms)))
    return values, pa.array(list(lexicon.legal_forms.values())).take(listed)


@cache
def _patterns(lexicon: Lexicon) -> tuple[str, str]:
    """A form in Latin letters ends a name. Others may also begin it, and need no space."""
    spellings = sorted(lexicon.legal_forms, key=len, reverse=True)
    unspaced = [each for each in spellings if each >= FIRST_UNSPACED]
    last = "|".join(re.escape(each if each in unspaced else f" {each}") for each in spellings)
    leading = [each for each in spellings if not each.isascii()]
    leading += [each for each in map(romanised_text, leading) if each.isascii() and len(each) > 2]  # not `AO Smith`
    first = "|".join(re.escape(each if each in unspaced else f"{each} ") for each in leading)
    return rf"^(?P<name>.*?[^ ]) ?(?P<form>{last})$", rf"^(?P<form>{first or '$'}) ?(?P<name>.+)$"
