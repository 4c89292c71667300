"""Decisions through the real stages, without a JVM."""

from datetime import UTC, datetime

import pytest

from dedupe_spark.clustering.kinds import UNDECIDED
from dedupe_spark.decisions.history import Decision, resolve_decisions
from dedupe_spark.decisions.stage import settle_queue
from dedupe_spark.pipeline.in_memory import cluster_of_each_row, load_table, match_table
from dedupe_spark.records.key import RecordKey
from tests.publishing.listings import CONFIG, DRILL, KETTLE, LAMP, clusters_in, listings


def decide(records, *verdicts, **config):
    """The clusters, and the pairs left to review."""
    table = load_table(records, CONFIG | config)
    record_hashes = {
        RecordKey(None, name): int(number) for name, number in zip(records["id"], table.record_hashes, strict=True)
    }
    now = datetime.now(UTC)
    history = [Decision(RecordKey(None, a), RecordKey(None, b), verdict, "Ann", now) for (a, b), verdict in verdicts]
    resolved = resolve_decisions(history, record_hashes)
    matched = match_table(table, decided=resolved)
    scored = matched.scored
    queue = settle_queue(scored.records, matched.clustered.tables, resolved, [], scored.matcher, keep_distinct=False)
    found = queue.tables.collect(UNDECIDED)
    rows = found[UNDECIDED].to_pylist() if UNDECIDED in found else []
    clusters = clusters_in(dict(zip(records["id"], cluster_of_each_row(table, matched), strict=True)))
    assert matched.clustered.clusters == sum(len(cluster) > 1 for cluster in clusters)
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
