from itertools import combinations, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dedupe_spark.clustering.agreement import CLOSEST, Agreement
from dedupe_spark.clustering.consistency import Constraints, Links, consistent_clusters
from dedupe_spark.clustering.large_components import LARGE
from dedupe_spark.scoring.verdicts import SOFT_VETO, VETO


def clusters(records, links, others=None, *, least=1.0, closest=None, sources=None, apart=(), keyed=0, unjudged=0.0):
    def judge(left, right):
        pairs = (tuple(sorted(pair)) for pair in zip(left.tolist(), right.tolist(), strict=True))
        return np.array([(others or {}).get(pair, unjudged) for pair in pairs], float)

    def ends(pairs):
        return np.array(list(pairs), np.int64).reshape(-1, 2).T

    constraints = Constraints(np.array(sources or [-1] * records), *ends(apart))
    return consistent_clusters(
        Links(*ends(links), np.ones(len(links)), keyed=keyed), constraints, judge, Agreement(least, closest)
    ).tolist()


def test_a_chain_is_cut_at_its_weaker_link():
    assert clusters(3, [(1, 2), (0, 1)]) == [0, 1, 1]


def test_a_pair_that_was_never_a_candidate_is_judged_and_has_not_failed():
    assert clusters(3, [(1, 2), (0, 1)], {(0, 2): 1.0}) == [0, 0, 0]


def test_an_average_forgives_a_weak_pair_but_never_a_veto():
    assert clusters(3, [(0, 1), (1, 2)], {(0, 2): 0.2}, least=0.5) == [0, 0, 0]
    assert clusters(3, [(0, 1), (1, 2)], {(0, 2): VETO}, least=0.1) == [0, 0, 2]


def test_a_soft_veto_is_outvoted_only_in_a_large_group():
    def with_one(veto, records):
        chain = [(at, at + 1) for at in range(records - 1)]
        return set(clusters(records, chain, {(0, records - 1): veto}, least=0.5, unjudged=0.9))

    assert with_one(SOFT_VETO, 3) == {0, 2}
    assert with_one(SOFT_VETO, 8) == {0}
    assert with_one(VETO, 8) == {0, 7}


def two_groups(within, far):
    """Twenty records each. Between the groups, half of each record's pairs are just good enough."""
    pairs = {
        (one, other): within if one // 20 == other // 20 else 0.52 if (one + other) % 2 else far
        for one, other in combinations(range(40), 2)
    }
    links = [(at, at + 1) for at in (*range(19), *range(20, 39), 19)]
    return len(set(clusters(40, links, pairs, least=0.5, closest=CLOSEST)))


def test_loose_groups_join_by_their_closest_members_and_tight_ones_do_not():
    assert two_groups(within=0.6, far=0.1) == 1
    assert two_groups(within=0.99, far=0.1) == 2


def test_a_loose_group_does_not_grow_along_a_chain():
    chain = [(at, at + 1) for at in range(299)]
    fading = {(one, other): max(1.1 - 0.15 * (other - one), 0) for one, other in combinations(range(300), 2)}
    assert np.bincount(clusters(300, chain, fading, least=0.5, closest=CLOSEST)).max() < 12


def test_records_with_an_exact_key_are_one_unit_that_its_best_pair_speaks_for():
    assert clusters(3, [(0, 1), (1, 2)], keyed=1) == [0, 0, 0]
    assert clusters(3, [(0, 1), (1, 2)], {(0, 2): VETO}, keyed=1) == [0, 0, 2]


def test_one_per_source_holds_through_a_third_record_and_against_an_exact_key():
    assert clusters(3, [(0, 1), (1, 2)], sources=[0, 1, 0], keyed=2, unjudged=1.0) == [0, 0, 2]


def test_a_large_clique_is_one_cluster_and_a_long_chain_is_not():
    chain = [(at, at + 1) for at in np.random.default_rng(0).permutation(999).tolist()]
    assert set(clusters(1000, chain, unjudged=1.0)) == {0}
    assert np.bincount(clusters(1000, chain)).max() == 2


@given(st.integers(0, 10_000), st.integers(2, 38), st.floats(0.3, 0.98))
def test_it_equals_joining_best_link_first_with_every_pair_known(seed, records, passing):
    rng = np.random.default_rng(seed)
    passes = {pair: float(rng.random() < passing) for pair in combinations(range(records), 2)}
    links = [pair for pair, passed in passes.items() if passed and rng.random() < 0.2]
    links = [links[at] for at in rng.permutation(len(links))]
    groups = [{record} for record in range(records)]
    for left, right in links:
        joined = groups[left] | groups[right]
        if all(passes[pair] for pair in combinations(sorted(joined), 2)):
            for record in joined:
                groups[record] = joined
    assert clusters(records, links, passes) == [min(group) for group in groups]


def large(links, judge, records, keyed=0):
    left, right = np.array(links).T
    free = Constraints(np.full(records, -1), left[:0], left[:0])
    return consistent_clusters(Links(left, right, np.ones(len(left)), keyed=keyed), free, judge, Agreement(1.0))


def test_a_very_large_clique_costs_a_few_judgements_a_record():
    records, judged = 3 * LARGE, []
    partners = np.random.default_rng(0).integers(0, np.arange(1, records), (3, records - 1))
    links = sorted({(partner, record) for row in partners.tolist() for record, partner in enumerate(row, 1)})
    labels = large(links, lambda left, _: judged.append(len(left)) or np.ones(len(left)), records)
    assert set(labels) == {0}
    assert sum(judged) < 10 * records


def test_a_very_long_chain_falls_into_pieces_whose_pairs_all_pass():
    places = np.random.default_rng(0).permutation(records := 2 * LARGE)
    along = np.argsort(places)
    labels = large(list(pairwise(along)), lambda left, right: 1.0 * (abs(places[left] - places[right]) < 3), records)
    assert np.bincount(labels).max() == 3
    assert len(set(labels)) < records / 2


def test_in_a_very_large_component_a_hub_bridges_no_veto_and_keys_hold():
    sizes = np.arange(records := LARGE + 10) % 2 + 1
    sizes[0] = 0

    def judge(left, right):
        return np.where(sizes[left] * sizes[right] == 2, VETO, 1.0)

    labels = large([(2, 4), *((0, record) for record in range(1, records))], judge, records, keyed=1)
    assert set(sizes[labels == 0]) in ({0, 1}, {0, 2})
    assert (labels == 0).sum() > records / 2 - 2
    assert labels[2] == labels[4]
