"""Give every value its normal form, and count how many records hold each term."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import slots_of, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.features import common_values
from dedupe_spark.features.frequencies import Frequencies, add_up, frequencies_from, slot_entries, table_size
from dedupe_spark.features.kinds import FEATURES, NORMALISED, RAW
from dedupe_spark.features.raw import in_hash_order
from dedupe_spark.features.table import normalise_records, unreadable_values
from dedupe_spark.spark.kinds import COUNT, HASH, TEXT, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally
from dedupe_spark.spark.shards import Shards

_EXAMPLES = 3
_TERMS = declare("terms", term=HASH, count=COUNT)
_SLOTS = declare("slots", slot=pa.int32(), log_count=pa.uint8())
_FREQUENT = declare("frequent values", source=TEXT, value=TEXT, records=COUNT)
_UNREADABLE = declare("unreadable values", field=TEXT, rows=COUNT, examples=pa.list_(TEXT))
_TALLY = declare_tally("normalise tally", "excluded")


@dataclass(frozen=True)
class Normalised:
    raw: Shards  # RAW
    records: Shards  # NORMALISED
    shared_frequencies: Any
    unreadable: list[dict[str, Any]]  # by field, how many values could not be read, with examples
    excluded: int
    hot_values: list[dict[str, Any]]

    @property
    def frequencies(self) -> Frequencies:
        return self.shared_frequencies.value


def normalise(raw: Shards, config: Config, records: int) -> Normalised:
    """Normalise each shard of RAW, and add up its term counts over the whole table."""
    size, noted = table_size(records), (_FREQUENT, _UNREADABLE, _TALLY)
    normalised = raw.step(partial(_normalise, config, size)).keep()
    slots = normalised.only(_TERMS).deliver().step(partial(_add_up_terms, size))
    found = (normalised.only(*noted) + slots).collect(_SLOTS, *noted)
    return Normalised(
        raw,
        normalised,
        raw.share(frequencies_from(found.column(_SLOTS, "slot"), found.column(_SLOTS, "log_count"), records)),
        _unreadable_by_field(found[_UNREADABLE]),
        found.totals(_TALLY)["excluded"],
        common_values.hot_values(found[_FREQUENT], records),
    )


def with_terms_of(records: Shards, config: Config, known: Frequencies) -> Frequencies:
    """The known frequencies, raised for each term that more of these FEATURES hold."""
    size = len(known.log_counts)
    terms = records.only(FEATURES).step(partial(_count_terms, config, size)).deliver()
    found, log_counts = terms.step(partial(_add_up_terms, size)).collect(_SLOTS), known.log_counts.copy()
    np.maximum.at(log_counts, found.column(_SLOTS, "slot"), found.column(_SLOTS, "log_count"))
    return Frequencies(log_counts, known.records)


def _normalise(config: Config, size: int, inbox: Inbox) -> Iterator[Parcel]:
    raw = in_hash_order(inbox[RAW])
    records = normalise_records(raw, config)
    yield Parcel(NORMALISED, records)
    yield from _send_terms(records, config, size, inbox)
    yield Parcel(_FREQUENT, common_values.frequent_values(records, config))
    if config.exclude:
        yield tally(_TALLY, excluded=to_numpy(records["excluded"]).sum())
    for field, values in unreadable_values(raw, records, config).items():
        examples = sorted(values.unique().to_pylist())[:_EXAMPLES]
        yield Parcel(_UNREADABLE, pa.table({"field": [field], "rows": [len(values)], "examples": [examples]}))


def _count_terms(config: Config, size: int, inbox: Inbox) -> Iterator[Parcel]:
    return _send_terms(inbox[FEATURES], config, size, inbox)


def _send_terms(records: pa.Table, config: Config, size: int, inbox: Inbox) -> Iterator[Parcel]:
    terms, counts = common_values.count_terms(records, config)
    return inbox.send(_TERMS, pa.table({"term": terms, "count": counts}), slots_of(terms, size))


def _add_up_terms(size: int, inbox: Inbox) -> Iterator[Parcel]:
    slots, log_counts = slot_entries(*add_up(inbox.column(_TERMS, "term"), inbox.column(_TERMS, "count")), size)
    yield Parcel(_SLOTS, pa.table({"slot": slots, "log_count": log_counts}))


def _unreadable_by_field(of_shards: pa.Table) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for row in of_shards.to_pylist():
        total = found.setdefault(row["field"], {"field": row["field"], "rows": 0, "examples": []})
        total["rows"] += row["rows"]
        total["examples"] = sorted({*total["examples"], *row["examples"]})[:_EXAMPLES]
    return [found[field] for field in sorted(found)]
