"""Call a user's own normaliser or signal, with Arrow arrays or pandas Series, and check what it returns."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, contiguous, to_numpy
from dedupe_spark.config.functions import load_function
from dedupe_spark.errors import ConfigError


def own_normal_form(texts: pa.Array, function: str) -> pa.Array:
    """The function sees each distinct text once, and no null."""
    encoded = texts.dictionary_encode()
    return _call(function, pa.string(), encoded.dictionary).take(encoded.indices)


def own_signal(left: pa.Array, right: pa.Array, function: str) -> Array:
    """NaN where either text is null. The function gets the lower text first, which makes any signal symmetric."""
    is_known = to_numpy(pc.and_(left.is_valid(), right.is_valid()))
    known = left.filter(is_known), right.filter(is_known)
    values = np.full(len(left), np.nan, np.float32)
    ordered = pc.min_element_wise(*known), pc.max_element_wise(*known)
    values[is_known] = to_numpy(_call(function, pa.float64(), *ordered), np.nan)
    return values


def _call(path: str, kind: pa.DataType, *columns: pa.Array) -> pa.Array:
    if not (rows := len(columns[0])):
        return pa.array([], kind)
    function = load_function(path)
    takes_pandas = _takes_pandas(function)
    try:
        returned = function(*(column.to_pandas() if takes_pandas else column for column in columns))
    except Exception as error:
        hint = "" if takes_pandas else " It was given Arrow arrays: for pandas, annotate its arguments as pd.Series."
        raise ConfigError(f"the function {path} failed: {type(error).__name__}: {error}.{hint}") from error
    values = None
    with suppress(pa.ArrowException, TypeError, ValueError):
        is_arrow = isinstance(returned, pa.Array | pa.ChunkedArray)
        values = contiguous(returned if is_arrow else pa.array(returned, from_pandas=True)).cast(kind)
    if values is None or len(values) != rows or isinstance(returned, str):
        found = type(returned).__name__ + (f" of {len(returned):,}" if hasattr(returned, "__len__") else "")
        wanted = "texts" if kind == pa.string() else "numbers"
        raise ConfigError(f"the function {path} must return {rows:,} {wanted}, as many as it was given, not a {found}.")
    return values


def _takes_pandas(function: Callable[..., Any]) -> bool:
    with suppress(ValueError):  # a compiled function has no signature
        return any("Series" in str(each.annotation) for each in inspect.signature(function).parameters.values())
    return False
