import numpy as np
import pyarrow as pa

from dedupe_spark.clustering.components_stage import by_graphframes, on_driver
from dedupe_spark.spark.parcels import route
from dedupe_spark.spark.shards import Blocks


def test_graphframes_and_the_driver_find_the_same_components(spark):
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 2**63, 600)
    ends = np.hstack([rng.integers(0, 590, (2, 150)), [np.arange(590, 599), np.arange(591, 600)]])
    left, right = np.sort(numbers[ends[:, ends[0] != ends[1]]], axis=0)
    parcels = route("links", pa.table({"left": left, "right": right}), np.arange(len(left)) % 2)
    links = Blocks.from_parcels(spark, parcels, 2)
    found, expected = (method(links).collect("components")["components"] for method in (by_graphframes, on_driver))
    assert found.sort_by("number") == expected.sort_by("number")
