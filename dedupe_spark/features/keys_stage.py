"""Group the records by each key's value over the whole table, and set aside the values that identify nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, is_in, positions_in, to_numpy
from dedupe_spark.config.models import Config, Key
from dedupe_spark.features import ambiguity, common_values
from dedupe_spark.features.kinds import FEATURES, JUNK, NORMALISED, RAW, VOID_KEYS
from dedupe_spark.features.raw import in_hash_order, raw_values
from dedupe_spark.features.table import NO_KEY, key_name, set_aside, watched_keys, whole_column_of
from dedupe_spark.spark.kinds import COUNT, HASH, RECORD, SHARD, TEXT, declare
from dedupe_spark.spark.parcels import Inbox, Parcel, route
from dedupe_spark.spark.shards import Shards

_MOST_REPORTED = 100
_KEY = pa.int16()  # a position in `watched_keys`
_KEY_VALUES = declare("key values", key=_KEY, value=HASH, variant=HASH, count=COUNT, holder=SHARD)
_GROUP_SIZES = declare("group sizes", key=_KEY, count_sum=COUNT, count_all=COUNT)  # a size, and its number of values
_LARGEST_GROUPS = declare("largest groups", key=_KEY, value=HASH, count_sum=COUNT)
_TOO_COMMON = declare("too common values", key=_KEY, value=HASH)
_CLAIMS = declare("claims", value=HASH, witness=HASH, record_hash=RECORD, text=TEXT, check=pa.int16())
_AMBIGUOUS = declare("ambiguous claims", record_hash=RECORD, check=pa.int16())
_COLLECTIONS = declare("collections", field=TEXT, value=TEXT, rows=COUNT)
_SET_ASIDE = declare("set aside", hash=HASH, value=TEXT, count_all=COUNT, fields=TEXT, key=TEXT)


class CommonValue(NamedTuple):
    field: str
    value: str
    rows: int


@dataclass(frozen=True)
class Keyed:
    records: Shards  # FEATURES, in order of hash
    junk: Shards  # JUNK and VOID_KEYS
    limits: list[float]  # for each watched key, the most records that a value may have
    set_aside: list[CommonValue]  # the commonest, each in its commonest spelling
    collections: list[CommonValue]  # the commonest identifiers that one source gives to several records

    @property
    def set_aside_by_field(self) -> dict[str, list[str]]:
        by_field: dict[str, list[str]] = {}
        for each in self.set_aside:
            by_field.setdefault(each.field, []).append(each.value)
        return by_field


def group_by_keys(raw: Shards, normalised: Shards, config: Config, limits: Sequence[float] | None = None) -> Keyed:
    """Turn NORMALISED into FEATURES, and release it. RAW gives the spelling of what is set aside.

    For a part of a table, give the `limits` of the whole.
    """
    records = normalised.only(NORMALISED)
    grouped = records.step(partial(_send_values, config)).keep().deliver()
    groups = grouped.only(_KEY_VALUES).step(partial(_measure_groups, config))
    measured = groups.collect(_GROUP_SIZES, _LARGEST_GROUPS)
    limits = _limits(measured, config) if limits is None else list(limits)
    reported = [_commonest_over(limit, key, measured) for key, limit in enumerate(limits)]
    checked = records + raw
    if any(map(len, reported)):
        checked += grouped.only(_KEY_VALUES).step(partial(_send_common_values, np.array(limits))).deliver()
    if ambiguity.checked_fields(config):
        checked += grouped.only(_CLAIMS).step(partial(_check_claims, config)).deliver()
    features = checked.step(partial(_set_aside, config, reported)).keep()
    found = features.collect(_SET_ASIDE, _COLLECTIONS)
    normalised.release()
    grouped.release()
    collections = [CommonValue(**row) for row in _commonest(found[_COLLECTIONS]).to_pylist()]
    spellings = _commonest_spellings(found[_SET_ASIDE])
    return Keyed(features.only(FEATURES), features.only(JUNK, VOID_KEYS), limits, spellings, collections)


def without_void_keys(normalised: Shards, config: Config, void: pa.Table) -> Shards:
    """Turn new NORMALISED records into FEATURES, JUNK and VOID_KEYS. `void` has the keys' values to set aside."""
    return normalised.only(NORMALISED).step(partial(_set_aside_known, config, normalised.share(void))).keep()


def _send_values(config: Config, inbox: Inbox) -> Iterator[Parcel]:
    records = inbox[NORMALISED]
    for claims in ambiguity.claims_of(records, config):
        yield from inbox.send(_CLAIMS, claims, to_numpy(claims["value"]))
    for position, key in enumerate(watched_keys(config)):
        if key.confirm:  # it proves nothing by itself, so it may be as common as it likes
            continue
        hashes = to_numpy(records[key_name(key)])
        if key.fields == (config.main_title,):
            hashes, counts = np.unique(hashes[hashes != NO_KEY], return_counts=True)
            variants = np.full(len(hashes), inbox.shard, np.uint64)
        else:
            variants = common_values.variants_of(records.filter(hashes != NO_KEY), config)
            hashes, counts = hashes[hashes != NO_KEY], np.ones(len(variants), np.int64)
        rows = pa.table(
            {"key": np.full(len(hashes), position, np.int16), "value": hashes, "variant": variants, "count": counts}
        )
        rows = rows.append_column("holder", pa.array(np.full(len(rows), inbox.shard, np.int32)))
        yield from inbox.send(_KEY_VALUES, rows, hashes)


def _measure_groups(config: Config, inbox: Inbox) -> Iterator[Parcel]:
    groups = _totals(inbox[_KEY_VALUES])
    yield Parcel(_GROUP_SIZES, groups.group_by(["key", "count_sum"], use_threads=False).aggregate([([], "count_all")]))
    groups = groups.filter(to_numpy(groups["count_sum"]) > common_values.smallest_limit(config))
    for key in groups["key"].unique():
        yield Parcel(_LARGEST_GROUPS, _largest(groups.filter(pc.equal(groups["key"], key))))


def _totals(key_values: pa.Table) -> pa.Table:
    """Rows of one variant count once."""
    variants = key_values.group_by(["key", "value", "variant", "count"], use_threads=False).aggregate([])
    return variants.group_by(["key", "value"], use_threads=False).aggregate([("count", "sum")])


def _largest(groups: pa.Table) -> pa.Table:
    return groups.sort_by([("count_sum", "descending"), ("value", "ascending")]).slice(0, _MOST_REPORTED)


def _limits(groups: Inbox, config: Config) -> list[float]:
    limits = []
    for key in range(len(watched_keys(config))):
        sizes = groups[_GROUP_SIZES].filter(groups.column(_GROUP_SIZES, "key") == key)
        sizes = sizes.group_by("count_sum", use_threads=False).aggregate([("count_all", "sum")])
        limits.append(common_values.count_limit(to_numpy(sizes["count_sum"]), to_numpy(sizes["count_all_sum"]), config))
    return limits


def _commonest_over(limit: float, key: int, groups: Inbox) -> Array:
    is_over = (groups.column(_LARGEST_GROUPS, "key") == key) & (groups.column(_LARGEST_GROUPS, "count_sum") > limit)
    return to_numpy(_largest(groups[_LARGEST_GROUPS].filter(is_over))["value"])


def _send_common_values(limits: Array, inbox: Inbox) -> Iterator[Parcel]:
    """Tell the shards that hold a too common value. There may be too many such values to tell every shard of all."""
    rows = inbox[_KEY_VALUES]
    totals = _totals(rows)
    common = totals.filter(to_numpy(totals["count_sum"]) > limits[to_numpy(totals["key"])])
    rows = rows.filter(pc.is_in(rows["value"], common["value"]))
    rows = rows.join(common, ["key", "value"], join_type="left semi", use_threads=False)
    yield from route(_TOO_COMMON, rows.select(["key", "value"]), to_numpy(rows["holder"]))


def _check_claims(config: Config, inbox: Inbox) -> Iterator[Parcel]:
    found = ambiguity.ambiguous_claims(inbox[_CLAIMS], config)
    for field, claims in zip(ambiguity.checked_fields(config), found, strict=True):
        yield from inbox.send(_AMBIGUOUS, claims.select(["record_hash", "check"]), to_numpy(claims["record_hash"]))
        values, rows = pc.value_counts(claims["text"].drop_null()).flatten()
        counted = pa.table({"field": pa.repeat(field, len(rows)), "value": values, "rows": rows})
        yield Parcel(_COLLECTIONS, _commonest(counted))


def _commonest(values: pa.Table) -> pa.Table:
    order = [("rows", "descending"), ("field", "ascending"), ("value", "ascending")]
    return values.sort_by(order).slice(0, _MOST_REPORTED)


def _set_aside(config: Config, reported: list[Array], inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(_COLLECTIONS, inbox[_COLLECTIONS])
    if NORMALISED not in inbox:
        return
    normalised, keys = in_hash_order(inbox[NORMALISED]), watched_keys(config)
    ambiguous = ambiguity.ambiguous_rows(normalised, inbox[_AMBIGUOUS], config) if _AMBIGUOUS in inbox else {}
    collections = {name: rows for name, rows in ambiguous.items() if config.fields[name].type == "identifier"}
    common = _by_key(inbox[_TOO_COMMON], config)
    records, struck = set_aside(normalised, config, common, collections)
    yield Parcel(FEATURES, ambiguity.with_generic_names(records, ambiguous, config))
    yield from _marks(normalised, struck, collections, config)
    for key, rows in struck.items() if RAW in inbox else ():
        hashes = to_numpy(normalised[key_name(key)])
        rows = rows & (is_in(hashes, reported[keys.index(key)]) | ~is_in(hashes, common[key]))
        at = positions_in(inbox[RAW]["record_hash"], normalised["record_hash"].filter(rows))
        if (at >= 0).any():
            yield Parcel(_SET_ASIDE, _spellings(inbox[RAW].take(at[at >= 0]), hashes[rows][at >= 0], key, config))


def _set_aside_known(config: Config, void: Any, inbox: Inbox) -> Iterator[Parcel]:
    normalised = inbox[NORMALISED]
    records, struck = set_aside(normalised, config, _by_key(void.value, config))
    yield Parcel(FEATURES, records)
    yield from _marks(normalised, struck, {}, config)


def _by_key(values: pa.Table, config: Config) -> dict[Key, Array]:
    hashes, of_key = to_numpy(values["value"]), to_numpy(values["key"])
    return {key: hashes[of_key == position] for position, key in enumerate(watched_keys(config))}


def _marks(
    normalised: pa.Table, struck: Mapping[Key, Array], collections: Mapping[str, Array], config: Config
) -> Iterator[Parcel]:
    for position, (key, rows) in enumerate(struck.items()):
        if column := whole_column_of(key, config):
            holders = normalised["record_hash"].filter(rows)
            yield Parcel(JUNK, pa.table({"record_hash": holders, "column": pa.repeat(column, len(holders))}))
        rows = rows | (collections.get(key.fields[0], False) if len(key.fields) == 1 else False)
        void = normalised.select(["record_hash", key_name(key)]).filter(rows)
        keys = pa.array(np.full(len(void), position, np.int16))
        yield Parcel(VOID_KEYS, pa.table([void[0], keys, void[1]], schema=VOID_KEYS.schema))


def _spellings(raw: pa.Table, hashes: Array, key: Key, config: Config) -> pa.Table:
    """How many of these rows write their value of the key in each way."""
    parts = (raw_values(raw, config, field) for field in key.fields)
    rows = pa.table({"hash": hashes, "value": pc.binary_join_element_wise(*parts, " + ")})
    rows = rows.group_by(["hash", "value"], use_threads=False).aggregate([([], "count_all")])
    rows = rows.append_column("fields", pa.repeat(" + ".join(key.fields), len(rows)))
    return rows.append_column("key", pa.repeat(str(key), len(rows)))


def _commonest_spellings(of_shards: pa.Table) -> list[CommonValue]:
    spellings: dict[tuple[str, str, int], Counter[str]] = {}
    for row in of_shards.to_pylist():
        spellings.setdefault((row["fields"], row["key"], row["hash"]), Counter())[row["value"]] += row["count_all"]
    found = {
        CommonValue(fields, min(counts, key=lambda value: (-counts[value], value)), counts.total())
        for (fields, _, _), counts in spellings.items()
    }
    return sorted(found, key=lambda each: (-each.rows, each.field, each.value))[:_MOST_REPORTED]
