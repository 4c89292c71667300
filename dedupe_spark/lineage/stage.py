"""Give today's clusters the ids of the previous run's, and say how each has changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.arrays import Array, is_in, positions_in, to_numpy
from dedupe_spark.lineage.inheritance import NOWHERE, Parts, divide, fresh_ids, keepers
from dedupe_spark.records.records import text_of
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Blocks

_CONTENT_TODAY, _CONTENT_BEFORE, _CLUSTER_BEFORE = range(3)
_PREFERRED = ["previous_preferred_source", "previous_preferred_id"]
CHANGES = ("new", "grown", "shrunk", "joined", "split", "gone")
_TALLIES = (*CHANGES, "kept_id")


@dataclass(frozen=True)
class Lineage:
    # "membership" of each record whose cluster id is not its number, "weakest" links, and the rows of `changes`:
    # "gone", and "lineage", which has a row `preferred` wherever the preferred record may have changed.
    tables: Blocks
    departed: list[tuple[int, int]]  # records that an edit has parted
    counts: dict[str, int]


def facts_of(
    today: tuple[DataFrame, T.StructType],
    before: tuple[DataFrame, T.StructType],
    members: DataFrame,
    compared: Sequence[str],
    number: Column,
) -> DataFrame:
    """What `trace_lineage` needs of both runs' records and columns, in one narrow table. `number` is today's."""
    shared = [name for name in compared if name in before[1].names]

    def contents(records: DataFrame, columns: T.StructType, fact: int) -> DataFrame:
        content = F.xxhash64(F.lit(0), *(F.coalesce(text_of(columns, name), F.lit("")) for name in shared))
        return records.select(number.alias("number"), F.lit(fact).alias("fact"), content.alias("value"))

    clusters = members.withColumnRenamed("record_id", "id").select(
        number.alias("number"),
        F.lit(_CLUSTER_BEFORE).alias("fact"),
        cluster_number().alias("value"),
        F.when(F.col("is_preferred"), F.col("source")).alias(_PREFERRED[0]),
        F.when(F.col("is_preferred"), F.col("id")).alias(_PREFERRED[1]),
    )
    both = contents(*today, _CONTENT_TODAY).union(contents(*before, _CONTENT_BEFORE))
    return clusters.unionByName(both, allowMissingColumns=True)


def cluster_number() -> Column:
    return F.conv(F.substring("cluster_id", 2, 16), 16, 10).cast("long")


def trace_lineage(facts: Blocks, clustered: Blocks, earlier_runs: int) -> Lineage:
    """Rows meet by record, then by previous cluster, then by today's cluster."""
    membership = clustered.only("membership", "weakest").step(_to_records).deliver()
    met = (facts + membership.only("membership")).step(_meet).deliver()
    divided = met.only("former members").step(_divide).deliver()
    gathered = met.only("members") + membership.only("weakest") + divided
    tables = gathered.step(partial(_name, earlier_runs)).keep()
    found, counts = tables.collect("tally", "departed"), Counter[str]()
    for row in found["tally"].to_pylist() if "tally" in found else ():
        counts.update(row)
    departed = [(row["one"], row["other"]) for row in found["departed"].to_pylist()] if "departed" in found else []
    return Lineage(tables, departed, {name: counts[name] for name in _TALLIES})


def _to_records(inbox: Inbox) -> Iterator[Parcel]:
    for kind, owner in (("membership", "number"), ("weakest", "cluster")):
        if kind in inbox:
            yield from inbox.send(kind, inbox[kind], to_numpy(inbox[kind][owner]))


def _meet(inbox: Inbox) -> Iterator[Parcel]:
    facts = inbox["facts"]
    present, contents, former = (facts.filter(to_numpy(facts["fact"]) == fact) for fact in range(3))
    numbers = to_numpy(present["number"])
    clusters = numbers.copy()
    if "membership" in inbox:
        clusters[positions_in(numbers, inbox["membership"]["number"])] = to_numpy(inbox["membership"]["cluster"])
    yield from inbox.send("members", pa.table({"number": numbers, "today": clusters}), clusters)

    now = positions_in(numbers, former["number"])
    then = to_numpy(contents["value"])[positions_in(contents["number"], former["number"])]
    rows = former.select(["number", *_PREFERRED]).append_column("previous", former["value"])
    rows = rows.append_column("today", pa.array(np.append(clusters, NOWHERE)[now]))
    rows = rows.append_column("is_edited", pa.array(np.append(to_numpy(present["value"]), 0)[now] != then))
    yield from inbox.send("former members", rows, to_numpy(former["value"]))


def _divide(inbox: Inbox) -> Iterator[Parcel]:
    former = inbox["former members"]
    is_preferred = to_numpy(former[_PREFERRED[1]].is_valid())
    numbers, previous, today, edited = (to_numpy(former[name]) for name in ("number", "previous", "today", "is_edited"))
    parts, leavers, stayers = divide(numbers, previous, today, edited, is_preferred)
    leaders = former.filter(is_preferred)
    leaders = leaders.take(positions_in(leaders["previous"], parts.previous))
    rows = pa.table(vars(parts) | {name: leaders[name] for name in _PREFERRED})
    lives = parts.today != NOWHERE
    yield from inbox.send("parts", rows.filter(lives), parts.today[lives])
    yield Parcel("gone", _changes("gone", None, rows.filter(parts.is_heir & ~lives)), inbox.block)
    yield Parcel("departed", pa.table({"one": leavers, "other": stayers}), inbox.block)


def _name(earlier_runs: int, inbox: Inbox) -> Iterator[Parcel]:
    yield from (Parcel(kind, inbox[kind]) for kind in ("gone", "departed") if kind in inbox)
    if "gone" in inbox:
        yield _tally(gone=len(inbox["gone"]))
    if "members" not in inbox:
        return
    numbers = to_numpy(inbox["members"]["number"])
    clusters, cluster_of, sizes = np.unique(
        to_numpy(inbox["members"]["today"]), return_inverse=True, return_counts=True
    )
    ids, is_new, changes = fresh_ids(clusters, earlier_runs), np.ones(len(clusters), bool), {}
    if "parts" in inbox:
        rows = inbox["parts"]
        parts = Parts(*(to_numpy(rows[field.name]) for field in fields(Parts)))
        at, keeps = positions_in(clusters, parts.today), keepers(parts)
        ids[at[keeps]], is_new = parts.previous[keeps], ~is_in(clusters, parts.today)
        for change, holds in _changed(parts, keeps, sizes[at]).items():
            changes[change] = _changes(change, ids[at[holds]], rows.filter(holds))
        yield _tally(kept_id=int(parts.size[keeps].sum()))
    changes["new"] = _changes("new", ids[is_new], None)
    yield from (Parcel("lineage", rows) for rows in changes.values())

    named = ids[cluster_of] != numbers
    yield Parcel("membership", pa.table({"number": numbers[named], "cluster": ids[cluster_of[named]]}))
    if "weakest" in inbox:
        renamed = pa.array(ids[positions_in(clusters, inbox["weakest"]["cluster"])])
        yield Parcel("weakest", inbox["weakest"].drop_columns("cluster").append_column("cluster", renamed))
    counts = {change: len(rows) for change, rows in changes.items()}
    yield _tally(**counts)


def _changed(parts: Parts, keeps: Array, sizes_today: Array) -> dict[str, Array]:
    return {
        "grown": keeps & (parts.size < sizes_today),
        "shrunk": keeps & (parts.size < parts.previous_size),
        "joined": parts.is_heir & ~keeps,
        "split": ~parts.is_heir,
        "preferred": keeps & (np.maximum(sizes_today, parts.previous_size) > 1),
    }


def _changes(change: str, ids: Array | None, parts: pa.Table | None) -> pa.Table:
    count = len(ids) if ids is not None else len(parts or ())
    columns = {"change": pa.repeat(change, count), "cluster": pa.nulls(count, pa.int64()) if ids is None else ids}
    for name, kind in {"previous": pa.int64(), **dict.fromkeys(_PREFERRED, pa.string())}.items():
        columns[name] = pa.nulls(count, kind) if parts is None else parts[name]
    return pa.table(columns)


def _tally(**counts: int) -> Parcel:
    return Parcel("tally", pa.table({name: [counts.get(name, 0)] for name in _TALLIES}))
