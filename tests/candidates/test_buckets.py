import numpy as np
import pyarrow as pa
import pytest

from dedupe_spark.arrays import mix
from dedupe_spark.candidates import buckets, traits
from dedupe_spark.field_types.registry import FIELD_TYPES
from dedupe_spark.values.lexicon import shipped_lexicon
from dedupe_spark.values.normalise import Settings
from dedupe_spark.values.tokens import tokenise


@pytest.mark.parametrize(("records", "window"), [(0, 2), (2, 4), (20_000, 3)])
def test_a_band_pairs_what_the_general_search_does(records, window):
    rng = np.random.default_rng(0)
    sketches = (rng.integers(0, 40, (records, 16)) * 1601).astype(np.uint16)
    tiebreak = mix(np.arange(records)) >> 52 << 52
    in_band, order = buckets.band_buckets(sketches, 1, 2), buckets.likeness_order(sketches, 4)
    expected = {
        (left, right, (sketches[left] == sketches[right]).sum())
        for pairs in buckets.neighbours(in_band, order, tiebreak | np.arange(records, dtype=np.uint64), window)
        for left, right in pairs.T.tolist()
    }
    found = buckets.band_neighbours(sketches, np.arange(len(sketches)), 1, 2, tiebreak, window)
    assert {pair for step in found for pair in zip(*step, strict=True)} == expected


@pytest.mark.parametrize(
    ("one", "other", "differs"),
    [
        ("Drill RX-410", "rx470 drill", True),
        ("Drill RX 410", "drill RX470 18V", True),
        ("Drill RX 410", "drill RX410", False),
        ("Drill RX410", "drill RX410B", False),
        ("Drill RX410", "drill TX470", False),
        ("Drill RX410", "drill RX470 RX410", False),
        ("Drill 410", "drill 470", False),
    ],
)
def test_the_search_passes_over_only_another_number_of_one_sole_code(one, other, differs):
    titles = FIELD_TYPES["title"].normalise(pa.array([one, other]), Settings(shipped_lexicon()))
    codes = traits.sole_codes(tokenise([titles], 2, shipped_lexicon()), 0)
    assert traits.differ(codes[:1], codes[1:]).tolist() == [differs]
