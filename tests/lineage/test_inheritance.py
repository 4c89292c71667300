"""Cluster ids through the real stage, without a JVM."""

from collections import Counter

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dedupe_spark.clustering.kinds import MEMBERSHIP
from dedupe_spark.lineage.stage import FACTS, trace_lineage
from dedupe_spark.merging.kinds import CHANGED, GONE
from dedupe_spark.spark.in_memory import MemoryShards
from dedupe_spark.spark.parcels import owner_of, route


def inherit(before, today, edited=(), shards=1):
    """From each record's cluster id before and its group today: its id today, the changes, and the parted pairs."""
    lowest = {group: min(number for number in today if today[number] == group) for group in today.values()}
    preferred = {min(number for number in before if before[number] == cluster) for cluster in before.values()}
    facts = [(number, 0, int(number in edited), None) for number in today]
    facts += [(number, 1, 0, None) for number in before]
    facts += [(number, 2, cluster, str(number) if number in preferred else None) for number, cluster in before.items()]
    rows = pa.Table.from_pylist(
        [dict(zip(("record_hash", "fact", "value", "previous_preferred_id"), fact, strict=True)) for fact in facts]
    )
    rows = rows.append_column("previous_preferred_source", pa.nulls(len(rows), pa.string()))
    clusters = np.array([lowest[group] for group in today.values()], np.int64)
    membership = pa.table({"record_hash": np.array(list(today), np.int64), "cluster": clusters})
    nothing = MemoryShards([], shards)
    lineage = trace_lineage(
        nothing.scatter(route(FACTS, rows, owner_of(rows["record_hash"].to_numpy(), shards))),
        nothing.scatter(route(MEMBERSHIP, membership, owner_of(clusters, shards))),
        earlier_runs=1,
    )
    found = lineage.tables.collect(MEMBERSHIP, CHANGED, GONE)
    tables = {kind: found[kind].to_pylist() if kind in found else [] for kind in (MEMBERSHIP, CHANGED, GONE)}
    ids = {number: number for number in today} | {row["record_hash"]: row["cluster"] for row in tables[MEMBERSHIP]}
    changes = {(row["change"], row["cluster"], row["previous"]) for row in tables[CHANGED] + tables[GONE]}
    return ids, {change for change in changes if change[0] != "preferred"}, set(lineage.departed)


def test_the_larger_part_of_a_split_keeps_the_id_even_without_the_preferred_record():
    ids, changes, departed = inherit({1: 100, 2: 100, 3: 100}, {1: "x", 2: "y", 3: "y"})
    assert ids[2] == ids[3] == 100 != ids[1]
    assert (changes, departed) == ({("shrunk", 100, 100), ("split", ids[1], 100)}, set())


def test_in_an_even_split_the_unedited_record_keeps_the_id_and_failing_that_the_preferred():
    assert inherit({1: 100, 2: 100}, {1: "x", 2: "y"})[0][1] == 100
    ids, _, departed = inherit({1: 100, 2: 100}, {1: "x", 2: "y"}, edited={1})
    assert (ids[2], departed) == (100, {(1, 2)})


def test_in_a_join_the_larger_cluster_keeps_its_id_and_failing_that_the_lower():
    assert inherit({1: 100, 2: 200, 3: 200}, dict.fromkeys((1, 2, 3), "x"))[1] == {
        ("joined", 200, 100),
        ("grown", 200, 200),
    }
    assert inherit({1: 200, 2: 100}, {1: "x", 2: "x"})[0] == {1: 100, 2: 100}


@given(
    st.dictionaries(st.integers(1, 12), st.integers(100, 105), min_size=1),
    st.dictionaries(st.integers(1, 12), st.integers(0, 5)),
    st.sets(st.integers(1, 12)),
)
def test_every_id_is_accounted_for_in_any_partitioning(before, today, edited):
    ids, changes, departed = inherit(before, today, edited)
    assert (ids, changes, departed) == inherit(before, today, edited, shards=3)
    assert len(set(ids.values())) == len(set(today.values())) == len({(ids[each], today[each]) for each in today})
    retired = Counter(previous for change, _, previous in changes if change in ("joined", "gone"))
    assert retired == Counter(set(before.values()) - set(ids.values()))
    for cluster in set(before.values()):
        members = {number for number in before if before[number] == cluster}
        is_same = any(members == {each for each in today if today[each] == group} for group in today.values())
        assert is_same == all(cluster not in change[1:] for change in changes)
        assert not is_same or {ids[number] for number in members} == {cluster}
