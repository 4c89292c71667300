"""Unite the lists of a cluster's records, whether they are arrays, JSON or delimited text."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, hash_strings, map_distinct, matches, offsets_of, to_numpy
from dedupe_spark.values.blanks import is_blank
from dedupe_spark.values.lexicon import Lexicon

_BETWEEN = "\x1f"  # the unit separator: JSON cannot hold it unescaped
DEFAULT_SEPARATOR = "|"


def unite(values: pa.Array, groups: Array, separator: str | None, lexicon: Lexicon) -> tuple[pa.Array, Array]:
    """A list for each group, in the form of its first; and the positions of the values that added something.

    The groups are numbered from 0, in order. Items keep their order and their first spelling.
    """
    if pa.types.is_list(values.type):
        items, owners = values.flatten(), to_numpy(pc.list_parent_indices(values))
        kept = _first_occurrences(_comparable(items), groups[owners], to_numpy(items.is_valid()))
        return _lists(items.take(kept), groups[owners[kept]], groups).cast(values.type), np.unique(owners[kept])
    separator = separator or DEFAULT_SEPARATOR
    as_json = map_distinct(values, _json_items, is_json := matches(values, r"(?s)^\s*\[.*\]\s*$"))
    is_json &= to_numpy(as_json.is_valid())
    lists = pc.if_else(pa.array(is_json), pc.split_pattern(as_json, _BETWEEN), pc.split_pattern(values, separator))
    items, owners = pc.utf8_trim_whitespace(lists.flatten()), to_numpy(pc.list_parent_indices(lists))
    words = map_distinct(items, _from_json, is_json[owners])
    kept = _first_occurrences(words, groups[owners], ~is_blank(words, lexicon))
    items, words, owners = items.take(kept), words.take(kept), owners[kept]

    firsts = np.searchsorted(groups, np.arange(groups.max(initial=-1) + 1))
    needs_quotes = is_json[firsts][groups[owners]] & ~is_json[owners]
    quoted = map_distinct(items, lambda item: json.dumps(item, ensure_ascii=False), needs_quotes)
    json_text = pc.binary_join_element_wise("[", pc.binary_join(_lists(quoted, groups[owners], groups), ","), "]", "")
    separators = pc.if_else(pc.match_substring(values.take(firsts), f"{separator} "), f"{separator} ", separator)
    delimited = pc.binary_join(_lists(words, groups[owners], groups), separators)
    return pc.if_else(pa.array(is_json[firsts]), json_text, delimited), np.unique(owners)


def _first_occurrences(items: pa.Array, groups: Array, is_usable: Array) -> Array:
    """Case and outer spaces make no new item."""
    usable = np.flatnonzero(is_usable)
    keys = combine(hash_strings(pc.utf8_lower(pc.utf8_trim_whitespace(items))), groups)[usable]
    return usable[np.sort(np.unique(keys, return_index=True)[1])]


def _lists(items: pa.Array, owners: Array, groups: Array) -> pa.Array:
    counts = np.bincount(owners, minlength=groups.max(initial=-1) + 1)
    return pa.ListArray.from_arrays(offsets_of(counts).astype(np.int32), items)


def _comparable(items: pa.Array) -> pa.Array:
    """A text for each item that is equal only for equal items."""
    if pa.types.is_nested(items.type) or pa.types.is_binary(items.type):  # Arrow has no text or hash for these
        return pa.array([repr(item).encode().hex() for item in items.to_pylist()], pa.string())
    return items.cast(pa.int64() if pa.types.is_timestamp(items.type) else items.type).cast(pa.string())


def _json_items(text: str) -> str | None:
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return _BETWEEN.join(json.dumps(item, ensure_ascii=False, separators=(",", ":")) for item in items)


def _from_json(item: str) -> str:
    return json.loads(item).encode(errors="replace").decode() if item.startswith('"') else item
