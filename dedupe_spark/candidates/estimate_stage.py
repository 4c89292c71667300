"""Count what each candidate source would put in its buckets, without making the pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, mix, to_numpy
from dedupe_spark.candidates import fingerprints
from dedupe_spark.candidates.buckets import band_buckets
from dedupe_spark.candidates.search import (
    CONFIRMING_ORDERS,
    Search,
    bucket_sources,
    first_copies,
    reaches,
    sketch_records,
)
from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError
from dedupe_spark.features.table import NO_KEY, value_name
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Blocks

_LARGEST_SHOWN = 3
_EXAMPLE_CHARACTERS = 60


@dataclass(frozen=True)
class SourceEstimate:
    source: str
    most_pairs: int
    largest: list[tuple[int, str]]  # each bucket's size, and one of its values


def estimate_sources(records: Blocks, config: Config, frequencies: Any, search: Search) -> list[SourceEstimate]:
    bucketed = records.step(partial(_buckets, config, frequencies, search)).deliver()
    found = bucketed.step(partial(_sizes, config, search)).collect("sizes")
    by_source: dict[str, list[dict[str, Any]]] = {}
    for row in found["sizes"].sort_by("position").to_pylist() if "sizes" in found else ():
        by_source.setdefault(row["source"], []).append(row)
    estimates = []
    for source, rows in by_source.items():
        pairs = sum(row["pairs"] for row in rows)
        if rows[0]["rung"] == "minhash":
            pairs = min(pairs * search.bands, frequencies.value.records * search.keep)
        buckets = (bucket for row in rows for bucket in zip(row["sizes"], row["examples"], strict=True))
        estimates.append(SourceEstimate(source, pairs, sorted(buckets, reverse=True)[:_LARGEST_SHOWN]))
    most_nearest = frequencies.value.records * search.keep
    nearest = config.candidates.nearest or ()
    return estimates + [SourceEstimate(f"hyperplane on {field}", most_nearest, []) for field in nearest]


def most_pairs(estimates: Sequence[SourceEstimate], records: int) -> int:
    return min(sum(estimate.most_pairs for estimate in estimates), records * (records - 1) // 2)


def check_budget(estimates: Sequence[SourceEstimate], records: int, config: Config) -> None:
    if (budget := config.candidates.max_pairs) is None or (pairs := most_pairs(estimates, records)) <= budget:
        return
    lines = [f"The run could make {pairs:,} pairs, and candidates.max_pairs is {budget:,}. Most would come from:"]
    for estimate in sorted(estimates, key=lambda estimate: -estimate.most_pairs)[:_LARGEST_SHOWN]:
        buckets = ", ".join(f"{size:,} share {example.strip()!r}" for size, example in estimate.largest if size > 1)
        if estimate.most_pairs:
            lines.append(f"  {estimate.source}: {estimate.most_pairs:,} pairs" + (f" ({buckets})" if buckets else ""))
    raise ConfigError("\n".join([*lines, "Narrow or remove those, lower candidates.keep, or raise the budget."]))


def _buckets(config: Config, frequencies: Any, search: Search, inbox: Inbox) -> Iterator[Parcel]:
    records = inbox["records"]
    first_band = band_buckets(sketch_records(records, config, frequencies.value, search)[0], 0, search.rows)
    sources = [*bucket_sources(records, config), ("minhash", config.candidates.similar or (), first_band)]
    filed = [(*source, np.arange(len(records))) for source in sources]
    if wanted := config.candidates.fingerprint:
        owners, prints = fingerprints.fingerprint_rows(records, wanted, frequencies.value)
        filed.append(("fingerprint", wanted.fields, to_numpy(prints["bucket"]), owners))
        for name in ("number", "content"):
            prints = prints.append_column(name, records[name].take(owners))
        yield from inbox.send("fingerprints", prints, mix(to_numpy(prints["bucket"])))
    for position, (rung, fields, buckets, owners) in enumerate(filed):
        filled = buckets != NO_KEY
        if filled.any():
            shown = fields or list(config.compared)[:1]
            values = (records[value_name(field)].take(owners[filled]).fill_null("") for field in shown)
            example = pc.utf8_slice_codeunits(pc.binary_join_element_wise(*values, " "), 0, _EXAMPLE_CHARACTERS)
            source = "identical rows" if rung == "identical" else f"{rung} on {' + '.join(fields) or 'all'}"
            labels = {"position": position, "rung": rung, "source": source}
            columns = {name: pa.repeat(label, len(example)) for name, label in labels.items()}
            rows = pa.table(columns | {"bucket": buckets[filled], "example": example})
            yield from inbox.send("buckets", rows, mix(buckets[filled]))


def _sizes(config: Config, search: Search, inbox: Inbox) -> Iterator[Parcel]:
    labels = ["position", "rung", "source"]
    buckets = (
        inbox["buckets"]
        .group_by([*labels, "bucket"], use_threads=False)
        .aggregate([("example", "min"), ([], "count_all")])
    )
    for position in buckets["position"].unique():
        some = buckets.filter(pc.equal(buckets["position"], position)).sort_by(
            [("count_all", "descending"), ("example_min", "descending")]
        )
        row, largest = some.select(labels).slice(0, 1).to_pylist()[0], some.slice(0, _LARGEST_SHOWN)
        if row["rung"] == "fingerprint":
            row["pairs"] = _fingerprint_pairs(inbox["fingerprints"])
        else:
            others = {"identical": (1, 0), "minhash": (search.window, 0)}
            window, whole_up_to = (reaches(config) | others)[row["rung"]]
            window *= CONFIRMING_ORDERS if row["rung"] == "confirmed" else 1
            row["pairs"] = _pairs(to_numpy(some["count_all"]), window, whole_up_to)
        row |= {"sizes": largest["count_all"].to_pylist(), "examples": largest["example_min"].to_pylist()}
        yield Parcel("sizes", pa.Table.from_pylist([row]))


def _fingerprint_pairs(rows: pa.Table) -> int:
    """Most pairs of such a bucket are turned down at once, so its size would say far too many."""
    firsts = first_copies(combine(to_numpy(rows["content"]), to_numpy(rows["bucket"])), to_numpy(rows["number"]))
    return sum(pairs.shape[1] for pairs in fingerprints.fingerprint_pairs(rows.filter(firsts == np.arange(len(rows)))))


def _pairs(sizes: Array, window: int, whole_up_to: int) -> int:
    reach = np.minimum(sizes - 1, np.where(sizes <= whole_up_to, sizes, window))
    return int((reach * sizes - reach * (reach + 1) // 2).sum())
