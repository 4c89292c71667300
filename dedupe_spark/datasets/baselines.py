"""Plain ways to deduplicate that anyone could write in ten lines. The job must do no worse on any set."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from dedupe_spark.arrays import Array
from dedupe_spark.clustering.consistency import component_labels
from dedupe_spark.values.text import fold

_CODE = r"\b(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{5,}\b"


def equal_name(values: pd.DataFrame, naming: list[str]) -> Array:
    """Equal once case, accents, punctuation and the order of words are set aside."""
    return _joined([_names(values, naming).str.findall(r"\w+").map(lambda words: " ".join(sorted(words)))])


def longest_code(values: pd.DataFrame, naming: list[str]) -> Array:
    """The name's longest word of five or more letters and digits, read without hyphens."""
    codes = _names(values, naming).str.replace("-", "").str.findall(_CODE)
    return _joined([codes.map(lambda found: max(found, key=len, default=""))])


def equal_but_for_one(values: pd.DataFrame, _: list[str]) -> Array:
    """In all the other columns. With just one column, in that."""
    texts = values.apply(_folded)
    rests = (texts.drop(columns=name) for name in texts) if texts.shape[1] > 1 else [texts]
    return _joined(
        [pd.util.hash_pandas_object(rest, index=False).where((rest != "").any(axis=1), "") for rest in rests]
    )


BASELINES: dict[str, Callable[[pd.DataFrame, list[str]], Array]] = {
    "Equal name": equal_name,
    "Longest code": longest_code,
    "All but one": equal_but_for_one,
}


def _folded(values: pd.Series) -> pd.Series:
    return pd.Series(fold(pa.array(values.fillna(""), pa.string())).to_pylist(), values.index)


def _names(values: pd.DataFrame, naming: list[str]) -> pd.Series:
    return _folded(values[naming].fillna("").agg(" ".join, axis=1))


def _joined(keys: list[pd.Series]) -> Array:
    """A label for each row, which rows with any equal key share. An empty key joins nothing."""
    rows, firsts = np.arange(len(keys[0])), []
    for key in keys:
        groups = key.factorize()[0]
        firsts.append(np.where(key != "", np.unique(groups, return_index=True)[1][groups], rows))
    return component_labels(len(rows), np.tile(rows, len(keys)), np.concatenate(firsts))
