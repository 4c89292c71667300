"""Normalise each block, count its terms and key values over the whole table, and set the too common ones aside."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.blocks import Blocks, Inbox, Parcel
from dedupe_spark.config.models import Config, Key
from dedupe_spark.kernels.arrays import Array, to_numpy
from dedupe_spark.kernels.frequencies import Frequencies, add_up, frequencies_from, slot_entries, table_size
from dedupe_spark.matching import ambiguity, common_values, features

_MOST_REPORTED = 100


@dataclass(frozen=True)
class Normalised:
    records: Blocks  # "records", in order of number
    frequencies: Frequencies
    set_aside: list[dict[str, Any]]
    unreadable: list[dict[str, Any]]
    collections: list[dict[str, Any]]  # the commonest identifiers that one source gives to several records
    excluded: int


def normalise(raw: Blocks, config: Config, records: int) -> Normalised:
    counted = raw.step(partial(_normalise_and_count, config)).keep()
    totals = counted.only("terms", "key values").deliver().step(partial(_add_up, config, records))
    found = totals.collect("slots", "group sizes", "common")
    slots = (
        [to_numpy(found["slots"][name]) for name in ("slot", "log_count")]
        if "slots" in found
        else [np.zeros(0, np.uint8)] * 2
    )
    common = {key: _too_common(found, number, config) for number, key in enumerate(features.watched_keys(config))}
    checked = counted + raw
    if ambiguity.checked_fields(config):
        checked += counted.only("claims").deliver().step(partial(_check_claims, config)).deliver()
    prepared = checked.step(partial(_set_aside, config, common)).keep()
    notes = prepared.collect("set aside", "unreadable", "collections", "excluded")
    counted.release()
    frequencies = frequencies_from(slots[0], slots[1], records)
    collections = _commonest(notes["collections"]).to_pylist() if "collections" in notes else []
    excluded = int(to_numpy(notes["excluded"]["rows"]).sum()) if "excluded" in notes else 0
    return Normalised(prepared, frequencies, _set_aside_report(notes), _unreadable_report(notes), collections, excluded)


def _normalise_and_count(config: Config, inbox: Inbox) -> Iterator[Parcel]:
    records = features.normalise_records(inbox["raw"].sort_by("number"), config)
    yield Parcel("normalised", records)
    terms, counts = common_values.count_terms(records, config)
    yield from inbox.send("terms", pa.table({"term": terms, "count": counts}), terms)
    for claims in ambiguity.claims_of(records, config):
        yield from inbox.send("claims", claims, to_numpy(claims["value"]))
    for number, key in enumerate(features.watched_keys(config)):
        if key.confirm:  # it proves nothing by itself, so it may be as common as it likes
            continue
        hashes = to_numpy(records[features.key_name(key)])
        hashes, counts = np.unique(hashes[hashes != features.NO_KEY], return_counts=True)
        rows = pa.table({"key": np.full(len(hashes), number, np.int16), "value": hashes, "count": counts})
        yield from inbox.send("key values", rows, hashes)


def _add_up(config: Config, records: int, inbox: Inbox) -> Iterator[Parcel]:
    if "terms" in inbox:
        terms = inbox["terms"]
        slots, log_counts = slot_entries(
            *add_up(to_numpy(terms["term"]), to_numpy(terms["count"])), table_size(records)
        )
        yield Parcel("slots", pa.table({"slot": slots, "log_count": log_counts}))
    if "key values" in inbox:
        groups = inbox["key values"].group_by(["key", "value"], use_threads=False).aggregate([("count", "sum")])
        yield Parcel(
            "group sizes", groups.group_by(["key", "count_sum"], use_threads=False).aggregate([([], "count_all")])
        )
        yield Parcel("common", groups.filter(to_numpy(groups["count_sum"]) > common_values.smallest_limit(config)))


def _check_claims(config: Config, inbox: Inbox) -> Iterator[Parcel]:
    found = ambiguity.ambiguous_claims(inbox["claims"], config)
    for field, claims in zip(ambiguity.checked_fields(config), found, strict=True):
        yield from inbox.send("ambiguous", claims.select(["number", "check"]), to_numpy(claims["number"]))
        values, rows = pc.value_counts(claims["text"].drop_null()).flatten()
        counted = pa.table({"field": pa.repeat(field, len(rows)), "value": values, "rows": rows})
        yield Parcel("collections", _commonest(counted))


def _commonest(values: pa.Table) -> pa.Table:
    order = [("rows", "descending"), ("field", "ascending"), ("value", "ascending")]
    return values.sort_by(order).slice(0, _MOST_REPORTED)


def _too_common(found: Inbox, key: int, config: Config) -> Array:
    if "common" not in found:
        return np.zeros(0, np.uint64)
    sizes, common = (found[kind].filter(to_numpy(found[kind]["key"]) == key) for kind in ("group sizes", "common"))
    limit = common_values.count_limit(to_numpy(sizes["count_sum"]), to_numpy(sizes["count_all"]), config)
    return to_numpy(common["value"])[to_numpy(common["count_sum"]) > limit]


def _set_aside(config: Config, common: dict[Key, Array], inbox: Inbox) -> Iterator[Parcel]:
    if "collections" in inbox:
        yield Parcel("collections", inbox["collections"])
    if "raw" not in inbox:
        return
    normalised, raw = inbox["normalised"].sort_by("number"), inbox["raw"].sort_by("number")
    ambiguous = ambiguity.ambiguous_rows(normalised, inbox["ambiguous"], config) if "ambiguous" in inbox else {}
    collections = {name: rows for name, rows in ambiguous.items() if config.fields[name].type == "identifier"}
    records, struck = features.set_aside(normalised, config, common, collections)
    yield Parcel("records", ambiguity.with_generic_names(records, ambiguous, config))
    if config.exclude:
        yield Parcel("excluded", pa.table({"rows": [to_numpy(records["excluded"]).sum()]}))
    for key, rows in struck.items():
        hashes = to_numpy(normalised[features.key_name(key)])[rows]
        if len(hashes):
            parts = (features.raw_values(raw.filter(rows), config, field).to_pylist() for field in key.fields)
            spellings = pa.table({"hash": hashes, "value": [" + ".join(values) for values in zip(*parts, strict=True)]})
            spellings = spellings.group_by(["hash", "value"], use_threads=False).aggregate([([], "count_all")])
            yield Parcel(
                "set aside",
                spellings.append_column("fields", [[" + ".join(key.fields)] * len(spellings)]).append_column(
                    "key", [[str(key)] * len(spellings)]
                ),
            )
    for field, values in features.unreadable_values(raw, normalised, config).items():
        examples = sorted(values.unique().to_pylist())[:3]
        yield Parcel("unreadable", pa.table({"field": [field], "rows": [len(values)], "examples": [examples]}))


def _set_aside_report(notes: Inbox) -> list[dict[str, Any]]:
    """The commonest values, each in its commonest spelling."""
    spellings: dict[tuple[str, str, int], Counter[str]] = {}
    for row in notes["set aside"].to_pylist() if "set aside" in notes else ():
        spellings.setdefault((row["fields"], row["key"], row["hash"]), Counter())[row["value"]] += row["count_all"]
    found = {
        (-counts.total(), fields, min(counts, key=lambda value: (-counts[value], value)))
        for (fields, _, _), counts in spellings.items()
    }
    return [{"field": fields, "value": value, "rows": -rows} for rows, fields, value in sorted(found)[:_MOST_REPORTED]]


def _unreadable_report(notes: Inbox) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for row in notes["unreadable"].to_pylist() if "unreadable" in notes else ():
        total = found.setdefault(row["field"], {"field": row["field"], "rows": 0, "examples": []})
        total |= {"rows": total["rows"] + row["rows"], "examples": sorted({*total["examples"], *row["examples"]})[:3]}
    return [found[field] for field in sorted(found)]
