import zlib

import numpy as np
from datasketch import MinHash
from scipy import sparse

from dedupe_spark.arrays import mix, order_by
from dedupe_spark.candidates import buckets, minhash


def test_the_batch_kernel_equals_datasketch_bit_for_bit():
    titles = ["norvo kettle 1700ml", "ox", "", "ガラスの花瓶", "a much longer title " * 5]
    sets = [{title[at : at + 3].encode() for at in range(len(title))} for title in titles]
    shingles = sorted(set().union(*sets))
    members = sparse.csr_array(np.array([[shingle in each for shingle in shingles] for each in sets]))
    hashes = np.array([zlib.crc32(shingle) for shingle in shingles], np.uint32)
    for signature, each in zip(minhash.signatures(members, hashes, minhash.permutations(64)), sets, strict=True):
        reference = MinHash(64, hashfunc=zlib.crc32)
        reference.update_batch(each)
        assert signature.tolist() == reference.hashvalues.tolist()


def test_a_shingle_wins_in_proportion_to_its_weight():
    times = minhash.weighted_hashes(
        minhash.permute(mix(np.arange(3)), minhash.permutations(20_000)), np.array([1, 3, 0])
    )
    assert np.allclose(np.bincount(times.argmin(axis=0), minlength=3) / 20_000, [0.25, 0.75, 0], atol=0.02)


def test_bands_from_a_threshold_lean_towards_recall():
    bands, rows = minhash.bands_for(0.5, 128)
    assert bands * rows <= 128
    assert 1 - (1 - 0.5**rows) ** bands > 0.8


def test_a_large_bucket_is_split_and_loses_no_record():
    in_bucket = np.repeat(np.array([7, 8, 9], np.uint64), [10_000, 4, 1])
    records = np.arange(len(in_bucket))
    pairs = np.concatenate(list(buckets.neighbours(in_bucket, mix(records) >> np.uint64(32), records, 2, 4)), axis=1)
    assert pairs.shape[1] == (2 * 10_000 - 3) + 6
    assert set(pairs.ravel()) == set(range(10_004))
    assert (in_bucket[pairs[0]] == in_bucket[pairs[1]]).all()


def test_best_partners_are_few_and_near_the_best():
    packed = buckets.pack_partners(
        np.array([0, 0, 0, 0, 0, 1]), np.array([5, 4, 4, 3, 2, 0]), np.array([9, 9, 9, 8, 3, 3])
    )
    records, partners, _ = buckets.unpack_partners(buckets.best_partners(packed, 4, 0.5))
    assert list(zip(records, partners, strict=True)) == [(0, 4), (0, 5), (0, 3), (1, 0)]


def test_the_fast_sort_agrees_with_numpy():
    one = np.random.default_rng(0).integers(0, 3000, 2000)
    tiebreak = np.random.default_rng(1).permutation(2000)
    assert order_by(one, tiebreak).tolist() == np.lexsort((tiebreak, one)).tolist()
