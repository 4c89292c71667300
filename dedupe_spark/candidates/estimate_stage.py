"""Count what each candidate source would put in its buckets, without making the pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, as_matrix, combine, mix, to_numpy
from dedupe_spark.candidates import fingerprints
from dedupe_spark.candidates.buckets import band_buckets
from dedupe_spark.candidates.lsh import sketch_records
from dedupe_spark.candidates.search import CONFIRMING_ORDERS, Search
from dedupe_spark.candidates.sources import Rung, first_copies, reaches, sources_of
from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.features.table import NO_KEY, value_name
from dedupe_spark.spark.kinds import COUNT, HASH, RECORD, TEXT, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Shards

_LARGEST_SHOWN = 3
_EXAMPLE_CHARACTERS = 60


_SOURCE = {"position": COUNT, "rung": TEXT, "source": TEXT}
_BUCKETS = declare("estimated buckets", **_SOURCE, bucket=HASH, example=TEXT)
_FINGERPRINTS = declare("estimated fingerprints", bucket=HASH, order=HASH, record_hash=RECORD, content=HASH)
_SIZES = declare("bucket sizes", **_SOURCE, pairs=COUNT, sizes=pa.list_(COUNT), examples=pa.list_(TEXT))


@dataclass(frozen=True)
class SourceEstimate:
    source: str
    most_pairs: int
    largest: list[tuple[int, str]]  # each bucket's size, and one of its values


def estimate_sources(records: Shards, config: Config, frequencies: Any, search: Search) -> list[SourceEstimate]:
    """An upper bound on the pairs that each source would make from FEATURES, with its largest buckets."""
    bucketed = records.step(partial(_buckets, config, frequencies, search)).deliver()
    found = bucketed.step(partial(_sizes, config, search)).collect(_SIZES)
    by_source: dict[str, list[dict[str, Any]]] = {}
    for row in found[_SIZES].sort_by("position").to_pylist():
        by_source.setdefault(row["source"], []).append(row)
    estimates = []
    for source, rows in by_source.items():
        pairs = sum(row["pairs"] for row in rows)
        if rows[0]["rung"] == Rung.MINHASH:
            pairs = min(pairs * search.bands, frequencies.value.records * search.keep)
        buckets = (bucket for row in rows for bucket in zip(row["sizes"], row["examples"], strict=True))
        estimates.append(SourceEstimate(source, pairs, sorted(buckets, reverse=True)[:_LARGEST_SHOWN]))
    most_nearest = frequencies.value.records * search.keep
    nearest = (source for source in sources_of(config) if source.rung is Rung.HYPERPLANE)
    return estimates + [SourceEstimate(str(source), most_nearest, []) for source in nearest]


def most_pairs(estimates: Sequence[SourceEstimate], records: int) -> int:
    return min(sum(estimate.most_pairs for estimate in estimates), records * (records - 1) // 2)


def check_budget(estimates: Sequence[SourceEstimate], records: int, config: Config) -> None:
    """Raise ConfigError if the estimates pass `candidates.max_pairs`."""
    if (budget := config.candidates.max_pairs) is None or (pairs := most_pairs(estimates, records)) <= budget:
        return
    lines = [f"The run could make {pairs:,} pairs, and candidates.max_pairs is {budget:,}. Most would come from:"]
    for estimate in sorted(estimates, key=lambda estimate: -estimate.most_pairs)[:_LARGEST_SHOWN]:
        buckets = ", ".join(f"{size:,} share {example.strip()!r}" for size, example in estimate.largest if size > 1)
        if estimate.most_pairs:
            lines.append(f"  {estimate.source}: {estimate.most_pairs:,} pairs" + (f" ({buckets})" if buckets else ""))
    raise ConfigError("\n".join([*lines, "Narrow or remove those, lower candidates.keep, or raise the budget."]))


def _buckets(config: Config, frequencies: Any, search: Search, inbox: Inbox) -> Iterator[Parcel]:
    records = inbox[FEATURES]
    for position, source in enumerate(sources_of(config)):
        owners = np.arange(len(records))
        if source.gives_one_bucket:
            buckets = source.buckets(records)
        elif source.rung is Rung.MINHASH:  # the first band stands for all
            sketches, _ = sketch_records(records, config, frequencies.value, search)
            buckets = band_buckets(as_matrix(sketches["sketch"]), 0, search.rows)
        elif source.rung is Rung.FINGERPRINT and (wanted := config.candidates.fingerprint):
            owners, prints = fingerprints.fingerprint_rows(records, wanted, config, frequencies.value)
            buckets = to_numpy(prints["bucket"])
            for name in ("record_hash", "content"):
                prints = prints.append_column(name, records[name].take(owners))
            yield from inbox.send(_FINGERPRINTS, prints, mix(buckets))
        else:
            continue
        if (filled := buckets != NO_KEY).any():
            shown = source.fields or list(config.compared)[:1]
            values = (records[value_name(field)].take(owners[filled]).fill_null("") for field in shown)
            example = pc.utf8_slice_codeunits(pc.binary_join_element_wise(*values, " "), 0, _EXAMPLE_CHARACTERS)
            labels = zip(_SOURCE, (position, source.rung, str(source)), strict=True)
            columns = {name: pa.repeat(label, len(example)) for name, label in labels}
            rows = pa.table(columns | {"bucket": buckets[filled], "example": example})
            yield from inbox.send(_BUCKETS, rows, mix(buckets[filled]))


def _sizes(config: Config, search: Search, inbox: Inbox) -> Iterator[Parcel]:
    labels = list(_SOURCE)
    buckets = (
        inbox[_BUCKETS]
        .group_by([*labels, "bucket"], use_threads=False)
        .aggregate([("example", "min"), ([], "count_all")])
    )
    for position in buckets["position"].unique():
        some = buckets.filter(pc.equal(buckets["position"], position)).sort_by(
            [("count_all", "descending"), ("example_min", "descending")]
        )
        row, largest = some.select(labels).slice(0, 1).to_pylist()[0], some.slice(0, _LARGEST_SHOWN)
        if row["rung"] == Rung.FINGERPRINT:
            row["pairs"] = _fingerprint_pairs(inbox[_FINGERPRINTS])
        else:
            others = {Rung.IDENTICAL: (1, 0), Rung.MINHASH: (search.window, 0)}
            window, whole_up_to = (reaches(config) | others)[row["rung"]]
            window *= CONFIRMING_ORDERS if row["rung"] == Rung.CONFIRMED else 1
            row["pairs"] = _pairs(to_numpy(some["count_all"]), window, whole_up_to)
        row |= {"sizes": largest["count_all"].to_pylist(), "examples": largest["example_min"].to_pylist()}
        yield Parcel(_SIZES, pa.Table.from_pylist([row]))


def _fingerprint_pairs(rows: pa.Table) -> int:
    """Count the pairs by making them. Most pairs of such a bucket are turned down, so its size would say too many."""
    firsts = first_copies(combine(to_numpy(rows["content"]), to_numpy(rows["bucket"])), to_numpy(rows["record_hash"]))
    return sum(pairs.shape[1] for pairs in fingerprints.fingerprint_pairs(rows.filter(firsts == np.arange(len(rows)))))


def _pairs(sizes: Array, window: int, whole_up_to: int) -> int:
    reach = np.minimum(sizes - 1, np.where(sizes <= whole_up_to, sizes, window))
    return int((reach * sizes - reach * (reach + 1) // 2).sum())
