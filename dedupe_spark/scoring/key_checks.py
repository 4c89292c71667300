"""Hold each key against the records that share its values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, contiguous, distinct
from dedupe_spark.config.models import Config, Key
from dedupe_spark.features.table import NO_KEY, value_name
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.signals.keys import Contradicted
from dedupe_spark.scoring.verdicts import all_hold
from dedupe_spark.spark.kinds import COUNT, HASH, TEXT, declare
from dedupe_spark.spark.parcels import Parcel

_EXAMPLES = 3
# The pairs that share a key and meet its `unless`; or, if it has none, that are plainly unlike.
DOUBTS = declare("doubts of keys", key=TEXT, pairs=COUNT, examples=pa.list_(TEXT), set_aside=pa.list_(HASH))


@dataclass(frozen=True)
class Doubt:
    key: Key
    pairs: int
    examples: list[str]  # of its values, in normal form
    set_aside: list[int]


def find_doubts(
    records: pa.Table, left: Array, shared: Sequence[Array], signals: Signals, config: Config
) -> Iterator[Parcel]:
    """Among one shard's pairs. `shared` is their `shared_values`."""
    for key, values in zip(config.keys or (), shared, strict=True):
        is_doubted = all_hold(key.unless, signals) if key.unless else signals[Signal.PLAINLY_UNLIKE] > 0
        if (key.unless or not key.confirm) and len(at := np.flatnonzero(is_doubted & (values != NO_KEY))):
            parts = (contiguous(records[value_name(name)]).take(left[at]) for name in key.fields)
            examples = sorted(pc.binary_join_element_wise(*parts, " + ").unique().to_pylist())[:_EXAMPLES]
            set_aside = distinct(values[at]).tolist() if key.unless else []
            row = {"key": str(key), "pairs": len(at), "examples": examples, "set_aside": set_aside}
            yield Parcel(DOUBTS, pa.Table.from_pylist([row], DOUBTS.schema))


def add_up_doubts(of_shards: pa.Table, config: Config) -> list[Doubt]:
    doubts = []
    for key in config.keys or ():
        if rows := [row for row in of_shards.to_pylist() if row["key"] == str(key)]:
            examples, values = (
                sorted({each for row in rows for each in row[name]}) for name in ("examples", "set_aside")
            )
            doubts.append(Doubt(key, sum(row["pairs"] for row in rows), examples[:_EXAMPLES], values))
    return doubts


def contradicted_values(doubts: Sequence[Doubt], earlier: Contradicted | None = None) -> Contradicted:
    values = dict(earlier or {})
    for doubt in (each for each in doubts if each.set_aside):
        values[str(doubt.key)] = sorted({*values.get(str(doubt.key), ()), *doubt.set_aside})
    return values
