"""Normalise each block, count its terms and key values over the whole table, and set the too common ones aside."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, is_in, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.features import ambiguity, common_values
from dedupe_spark.features.frequencies import Frequencies, add_up, frequencies_from, slot_entries, slots_of, table_size
from dedupe_spark.features.raw import raw_values
from dedupe_spark.features.table import NO_KEY, key_name, normalise_records, set_aside, unreadable_values, watched_keys
from dedupe_spark.spark.parcels import Inbox, Parcel, route
from dedupe_spark.spark.shards import Blocks

_MOST_REPORTED = 100


@dataclass(frozen=True)
class Normalised:
    records: Blocks  # "records", in order of number
    frequencies: Frequencies
    set_aside: list[dict[str, Any]]
    unreadable: list[dict[str, Any]]
    collections: list[dict[str, Any]]  # the commonest identifiers that one source gives to several records
    excluded: int
    hot_values: list[dict[str, Any]]


def normalise(raw: Blocks, config: Config, records: int) -> Normalised:
    counted = raw.step(partial(_normalise_and_count, config, table_size(records))).keep()
    counts = counted.only("terms", "key values").deliver()
    found = counts.step(partial(_add_up, config, records)).collect("slots", "group sizes", "commonest")
    slots = (
        [to_numpy(found["slots"][name]) for name in ("slot", "log_count")]
        if "slots" in found
        else [np.zeros(0, np.uint8)] * 2
    )
    limits, reported = _limits_and_commonest(found, config)
    checked = counted + raw
    if any(map(len, reported)):
        checked += counts.only("key values").step(partial(_tell_holders, limits)).deliver()
    if ambiguity.checked_fields(config):
        checked += counted.only("claims").deliver().step(partial(_check_claims, config)).deliver()
    prepared = checked.step(partial(_set_aside, config, reported)).keep()
    notes = prepared.collect("set aside", "unreadable", "collections", "excluded", "frequent")
    counted.release()
    frequencies = frequencies_from(slots[0], slots[1], records)
    collections = _commonest(notes["collections"]).to_pylist() if "collections" in notes else []
    excluded = int(to_numpy(notes["excluded"]["rows"]).sum()) if "excluded" in notes else 0
    set_aside, unreadable = _set_aside_report(notes), _unreadable_report(notes)
    hot = common_values.hot_values(notes["frequent"], records) if "frequent" in notes else []
    return Normalised(prepared, frequencies, set_aside, unreadable, collections, excluded, hot)


def _normalise_and_count(config: Config, slots: int, inbox: Inbox) -> Iterator[Parcel]:
    records = normalise_records(_in_order(inbox["raw"]), config)
    yield Parcel("normalised", records)
    terms, counts = common_values.count_terms(records, config)
    yield from inbox.send("terms", pa.table({"term": terms, "count": counts}), slots_of(terms, slots))
    yield Parcel("frequent", common_values.frequent_values(records, config))
    for claims in ambiguity.claims_of(records, config):
        yield from inbox.send("claims", claims, to_numpy(claims["value"]))
    for number, key in enumerate(watched_keys(config)):
        if key.confirm:  # it proves nothing by itself, so it may be as common as it likes
            continue
        hashes = to_numpy(records[key_name(key)])
        hashes, counts = np.unique(hashes[hashes != NO_KEY], return_counts=True)
        rows = pa.table({"key": np.full(len(hashes), number, np.int16), "value": hashes, "count": counts})
        rows = rows.append_column("holder", pa.array(np.full(len(rows), inbox.block, np.int32)))
        yield from inbox.send("key values", rows, hashes)


def _add_up(config: Config, records: int, inbox: Inbox) -> Iterator[Parcel]:
    if "terms" in inbox:
        terms = inbox["terms"]
        slots, log_counts = slot_entries(
            *add_up(to_numpy(terms["term"]), to_numpy(terms["count"])), table_size(records)
        )
        yield Parcel("slots", pa.table({"slot": slots, "log_count": log_counts}))
    if "key values" in inbox:
        groups = _totals(inbox["key values"])
        sizes = groups.group_by(["key", "count_sum"], use_threads=False).aggregate([([], "count_all")])
        yield Parcel("group sizes", sizes)
        groups = groups.filter(to_numpy(groups["count_sum"]) > common_values.smallest_limit(config))
        for key in groups["key"].unique():
            yield Parcel("commonest", _commonest_groups(groups.filter(pc.equal(groups["key"], key))))


def _totals(key_values: pa.Table) -> pa.Table:
    return key_values.group_by(["key", "value"], use_threads=False).aggregate([("count", "sum")])


def _commonest_groups(groups: pa.Table) -> pa.Table:
    return groups.sort_by([("count_sum", "descending"), ("value", "ascending")]).slice(0, _MOST_REPORTED)


def _limits_and_commonest(found: Inbox, config: Config) -> tuple[Array, list[Array]]:
    """For each watched key, the most records that a value may have, and the commonest values that have more."""
    keys = range(len(watched_keys(config)))
    limits, commonest = np.full(len(keys), np.inf), [np.zeros(0, np.uint64) for _ in keys]
    for key in keys if "commonest" in found else ():
        sizes, common = (
            found[kind].filter(to_numpy(found[kind]["key"]) == key) for kind in ("group sizes", "commonest")
        )
        sizes = sizes.group_by("count_sum", use_threads=False).aggregate([("count_all", "sum")])
        limits[key] = common_values.count_limit(to_numpy(sizes["count_sum"]), to_numpy(sizes["count_all_sum"]), config)
        commonest[key] = to_numpy(
            _commonest_groups(common.filter(to_numpy(common["count_sum"]) > limits[key]))["value"]
        )
    return limits, commonest


def _tell_holders(limits: Array, inbox: Inbox) -> Iterator[Parcel]:
    """There may be any number of common values, so each goes only to the blocks that hold it."""
    rows = inbox["key values"]
    totals = _totals(rows)
    common = totals.filter(to_numpy(totals["count_sum"]) > limits[to_numpy(totals["key"])])
    rows = rows.filter(pc.is_in(rows["value"], common["value"])).join(
        common, ["key", "value"], join_type="left semi", use_threads=False
    )
    yield from route("common", rows.select(["key", "value"]), to_numpy(rows["holder"]))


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


def _set_aside(config: Config, reported: list[Array], inbox: Inbox) -> Iterator[Parcel]:
    yield from (Parcel(kind, inbox[kind]) for kind in ("collections", "frequent") if kind in inbox)
    if "raw" not in inbox:
        return
    normalised, raw = _in_order(inbox["normalised"]), _in_order(inbox["raw"])
    ambiguous = ambiguity.ambiguous_rows(normalised, inbox["ambiguous"], config) if "ambiguous" in inbox else {}
    collections = {name: rows for name, rows in ambiguous.items() if config.fields[name].type == "identifier"}
    keys = watched_keys(config)
    told = inbox["common"] if "common" in inbox else pa.table({"key": np.zeros(0), "value": np.zeros(0, np.uint64)})
    common = {key: to_numpy(told["value"])[to_numpy(told["key"]) == number] for number, key in enumerate(keys)}
    records, struck = set_aside(normalised, config, common, collections)
    yield Parcel("records", ambiguity.with_generic_names(records, ambiguous, config))
    if config.exclude:
        yield Parcel("excluded", pa.table({"rows": [to_numpy(records["excluded"]).sum()]}))
    for key, rows in struck.items():
        hashes = to_numpy(normalised[key_name(key)])
        rows = rows & (is_in(hashes, reported[keys.index(key)]) | ~is_in(hashes, common[key]))
        if rows.any():
            parts = (raw_values(raw.filter(rows), config, field) for field in key.fields)
            spellings = pa.table({"hash": hashes[rows], "value": pc.binary_join_element_wise(*parts, " + ")})
            spellings = spellings.group_by(["hash", "value"], use_threads=False).aggregate([([], "count_all")])
            yield Parcel(
                "set aside",
                spellings.append_column("fields", [[" + ".join(key.fields)] * len(spellings)]).append_column(
                    "key", [[str(key)] * len(spellings)]
                ),
            )
    for field, values in unreadable_values(raw, normalised, config).items():
        examples = sorted(values.unique().to_pylist())[:3]
        yield Parcel("unreadable", pa.table({"field": [field], "rows": [len(values)], "examples": [examples]}))


def _in_order(rows: pa.Table) -> pa.Table:
    numbers = to_numpy(rows["number"])
    return rows if (numbers[1:] > numbers[:-1]).all() else rows.take(np.argsort(numbers))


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
