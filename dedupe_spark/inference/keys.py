"""Trust a column as a key only where the other columns bear it out."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import hash_strings, order_by, to_numpy
from dedupe_spark.config.fields import WORDED
from dedupe_spark.config.models import Config, Key
from dedupe_spark.features.common_values import ALWAYS_ALLOWED, count_terms
from dedupe_spark.features.frequencies import frequencies_from, slot_entries, table_size
from dedupe_spark.features.raw import raw_name, raw_values
from dedupe_spark.features.table import normalise_records, set_aside, watched_keys
from dedupe_spark.inference.column_types import Profile
from dedupe_spark.inference.notes import Notes, inline
from dedupe_spark.scoring.model.score import default_model
from dedupe_spark.scoring.signals.comparer import Comparer
from dedupe_spark.values.lexicon import load_lexicon
from dedupe_spark.values.normalise import Spelling, normalise

_ENOUGH_PAIRS = 30
_BORNE_OUT = 0.97
_SHORTEST_IDENTIFIER = 5


def identifying_fields(config: Config, columns: Mapping[str, Profile]) -> list[str]:
    """Fields whose values are long and varied enough that two records seldom share one by chance."""
    found = []
    for name, field in config.compared.items():
        column = columns[config.columns_of(name)[0]]
        if field.type in ("code", "phone", "email", "url") and len(column.values):
            is_long = np.mean([len(value) for value in column.values.slice(0, 500).to_pylist()]) >= _SHORTEST_IDENTIFIER
            if column.hints_at("identifier") or (is_long and column.variety > 0.15):
                found.append(name)
    return found


def infer_keys(config: Config, columns: Mapping[str, Profile], notes: Notes) -> tuple[Key, ...]:
    keys: list[Key] = []
    described = [name for name, field in config.compared.items() if field.type in WORDED]
    for name in (name for name, field in config.compared.items() if field.type == "identifier"):
        notes.explain(f"keys.{len(keys)}", "a persistent identifier")
        keys.append(Key(exact=(name,)))
    for name in identifying_fields(config, columns):
        column = columns[config.columns_of(name)[0]]
        alike = _alike_where_equal(config, columns, name) if described else np.zeros(0, bool)
        if len(alike) >= _ENOUGH_PAIRS:
            is_key = alike.mean() >= (0.9 if column.hints_at("identifier") else _BORNE_OUT)
            why = f"{alike.mean():.0%} of the records that share one match on the other columns too"
        else:
            is_named = column.hints_at("identifier") and config.fields[name].type == "code"
            is_key = (is_named and (len(alike) < 4 or alike.mean() >= 0.5)) or len(config.compared) == 1
            why = "an identifier by its name, with too few repeats to test it"
            if is_key and len(alike) and not alike.all():
                notes.warn(f"guessed that records with the same {name!r} are the same thing", "keys: []")
        if is_key and (config.fields[name].type != "phone" or len(config.compared) == 1):  # families share a phone
            notes.explain(f"keys.{len(keys)}", why)
            keys.append(Key(exact=(name,)))
    if len(config.compared) == 1 and described:
        notes.explain(f"keys.{len(keys)}", f"no other column could tell equal values of {inline(described[0])} apart")
        keys.append(Key(normalised=(described[0],)))
    if not keys:
        notes.explain("keys", "no column identifies a record by itself")
    return tuple(keys)


def _alike_where_equal(config: Config, columns: Mapping[str, Profile], name: str) -> np.ndarray:
    """For pairs of sampled records with one value of this field, whether they match without it."""
    rows = len(next(iter(columns.values())).sample)
    raw = {raw_name(column): profile.sample for column, profile in columns.items()}
    table = pa.table(
        raw | {"record_hash": np.arange(rows), "id": pa.nulls(rows, pa.string()), "source": pa.nulls(rows, pa.string())}
    )
    spelling = Spelling(load_lexicon(config.word_lists))
    values = hash_strings(normalise(raw_values(table, config, name), config.fields[name].type, spelling))
    _, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    order = order_by(values, np.arange(rows))
    order = order[(values[order] != 0) & (sizes[groups[order]] <= ALWAYS_ALLOWED)]
    equal = np.flatnonzero(values[order[1:]] == values[order[:-1]])
    if not len(equal):
        return np.zeros(0, bool)
    fields = {other: field for other, field in config.compared.items() if other != name}
    rest = Config(fields=fields, keys=(), word_lists=config.word_lists)
    nothing_common = dict.fromkeys(watched_keys(rest), np.zeros(0, np.uint64))
    records, _ = set_aside(normalise_records(table, rest), rest, nothing_common)
    frequencies = frequencies_from(*slot_entries(*count_terms(records, rest), table_size(rows)), rows)
    signals = Comparer(records, rest, frequencies).compare(order[equal], order[equal + 1])
    comparable = (to_numpy(records["content"])[order[equal]] != 0) & (
        to_numpy(records["content"])[order[equal + 1]] != 0
    )
    return (default_model().strength(signals, rest) > -1)[comparable]
