import numpy as np
import pyarrow as pa

from dedupe_spark.clustering.components_stage import by_graphframes, on_driver
from dedupe_spark.clustering.kinds import COMPONENTS
from dedupe_spark.scoring.kinds import LINKS
from dedupe_spark.spark.parcels import route
from dedupe_spark.spark.shards import Shards


def test_graphframes_and_the_driver_find_the_same_components(spark):
    rng = np.random.default_rng(0)
    record_hashes = rng.integers(0, 2**63, 600)
    ends = np.hstack([rng.integers(0, 590, (2, 150)), [np.arange(590, 599), np.arange(591, 600)]])
    left, right = np.sort(record_hashes[ends[:, ends[0] != ends[1]]], axis=0)
    parcels = route(LINKS, pa.table({"left": left, "right": right}), np.arange(len(left)) % 2)
    links = Shards.from_parcels(spark, parcels, 2)
    found, expected = (method(links).collect(COMPONENTS)[COMPONENTS] for method in (by_graphframes, on_driver))
    assert found.sort_by("record_hash") == expected.sort_by("record_hash")
