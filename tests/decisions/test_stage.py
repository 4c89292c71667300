"""Decisions and ids through the real stages, without a JVM."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedupe_spark.decisions.history import Decision, RecordKey, rulings_of
from dedupe_spark.decisions.stage import settle_queue
from dedupe_spark.lineage.stage import trace_lineage
from dedupe_spark.pipeline.in_memory import MemoryBlocks, cluster_of_each_row, load_table
from dedupe_spark.pipeline.pipeline import Options, match
from dedupe_spark.progress import Progress
from dedupe_spark.spark.parcels import owner_of, route
from tests.publishing.listings import CONFIG, DRILL, KETTLE, LAMP, clusters_in, listings


def decide(records, *verdicts, **config):
    """The clusters, and the pairs left to review."""
    table = load_table(records, CONFIG | config)
    numbers = {RecordKey(None, name): int(number) for name, number in zip(records["id"], table.numbers, strict=True)}
    now = datetime.now(UTC)
    history = [Decision(RecordKey(None, a), RecordKey(None, b), verdict, "Ann", now) for (a, b), verdict in verdicts]
    rulings = rulings_of(history, numbers)
    matched = match(table.raw, len(records), 2, table.config, Options(components="driver"), Progress(), rulings)
    queue = settle_queue(matched.records, matched.clustered.tables, rulings, [], matched.matcher, keep_distinct=False)
    found = queue.tables.collect("undecided")
    rows = found["undecided"].to_pylist() if "undecided" in found else []
    clusters = clusters_in(dict(zip(records["id"], cluster_of_each_row(table, matched), strict=True)))
    assert matched.clustered.counts["clusters"] == sum(len(cluster) > 1 for cluster in clusters)
    assert queue.review_pairs == len(rows)
    return clusters, {"".join(sorted((row["left_id"], row["right_id"]))) for row in rows}


@pytest.mark.parametrize("partitions", [1, 3])
def test_distinct_holds_through_a_shared_key_and_a_third_record(partitions):
    records = listings(a=(KETTLE, "AK-100", "0"), b=(DRILL, "AK-100", "0"), c=(LAMP, "AK-100", "0"))
    assert decide(records, partitions=partitions)[0] == {"abc"}
    clusters, review = decide(records, ("ab", "distinct"), partitions=partitions)
    assert clusters in ({"ac", "b"}, {"a", "bc"})
    assert review == set()


@pytest.mark.parametrize("odd", "abcd")
def test_parting_any_one_copy_from_the_others_leaves_them_together(odd):
    rest = "abcd".replace(odd, "")
    records = listings(**dict.fromkeys("abcd", KETTLE))
    assert decide(records, *((odd + other, "distinct") for other in rest)) == ({odd, rest}, set())


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_duplicate_joins_both_whole_clusters_though_nothing_proposed_it(partitions):
    records = listings(a=KETTLE, b=KETTLE, c=DRILL, d=DRILL, e=LAMP)
    assert decide(records, ("bc", "duplicate"), partitions=partitions)[0] == {"abcd", "e"}
    clusters, _ = decide(records, ("bc", "duplicate"), ("ac", "distinct"), partitions=partitions)
    assert clusters == {"a", "bcd", "e"}


def test_a_person_outranks_one_per_source():
    records = listings(a=KETTLE, b=KETTLE).assign(shop="north")
    assert decide(records, source="shop", one_per_source=True)[0] == {"a", "b"}
    assert decide(records, ("ab", "duplicate"), source="shop", one_per_source=True)[0] == {"ab"}


def test_an_absent_record_still_passes_its_decisions_on():
    records = listings(a=KETTLE, b=DRILL, c=LAMP, d=LAMP)
    verdicts = ("ax", "duplicate"), ("xb", "duplicate"), ("cy", "duplicate"), ("yd", "distinct")
    assert decide(records, *verdicts)[0] == {"ab", "c", "d"}


@pytest.mark.parametrize("verdict", ["duplicate", "distinct", "series"])
def test_a_decided_pair_leaves_the_queue(verdict):
    records = listings(a=KETTLE, b=KETTLE + " deluxe", c=DRILL, d=LAMP)
    assert decide(records)[1] == {"ab"}
    assert decide(records, ("ab", verdict))[1] == set()


def inherit(before, today, edited=(), blocks=1):
    """From each record's cluster id before and its group today: its id today, the changes, and the parted pairs."""
    lowest = {group: min(number for number in today if today[number] == group) for group in today.values()}
    leaders = {min(number for number in before if before[number] == cluster) for cluster in before.values()}
    facts = [(number, 0, int(number in edited), None) for number in today]
    facts += [(number, 1, 0, None) for number in before]
    facts += [(number, 2, cluster, str(number) if number in leaders else None) for number, cluster in before.items()]
    rows = pa.Table.from_pylist(
        [dict(zip(("number", "fact", "value", "previous_preferred_id"), fact, strict=True)) for fact in facts]
    )
    rows = rows.append_column("previous_preferred_source", pa.nulls(len(rows), pa.string()))
    clusters = np.array([lowest[group] for group in today.values()], np.int64)
    membership = pa.table({"number": np.array(list(today), np.int64), "cluster": clusters})
    nothing = MemoryBlocks([], blocks)
    lineage = trace_lineage(
        nothing.scatter(route("facts", rows, owner_of(rows["number"].to_numpy(), blocks))),
        nothing.scatter(route("membership", membership, owner_of(clusters, blocks))),
        earlier_runs=1,
    )
    found = lineage.tables.collect("membership", "lineage", "gone")
    tables = {kind: found[kind].to_pylist() if kind in found else [] for kind in ("membership", "lineage", "gone")}
    ids = {number: number for number in today} | {row["number"]: row["cluster"] for row in tables["membership"]}
    changes = {(row["change"], row["cluster"], row["previous"]) for row in tables["lineage"] + tables["gone"]}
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
    assert (ids, changes, departed) == inherit(before, today, edited, blocks=3)
    assert len(set(ids.values())) == len(set(today.values())) == len({(ids[each], today[each]) for each in today})
    retired = Counter(previous for change, _, previous in changes if change in ("joined", "gone"))
    assert retired == Counter(set(before.values()) - set(ids.values()))
    for cluster in set(before.values()):
        members = {number for number in before if before[number] == cluster}
        is_same = any(members == {each for each in today if today[each] == group} for group in today.values())
        assert is_same == all(cluster not in change[1:] for change in changes)
        assert not is_same or {ids[number] for number in members} == {cluster}
