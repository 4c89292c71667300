"""A table may vary in more fields than a stem keeps facts of."""

import pandas as pd

from dedupe_spark.grouping.stems import MOST_FACTS
from tests.pipeline.tables import on_spark


def test_a_family_that_varies_in_very_many_fields_is_a_group(spark):
    varying = [f"kenmerk_{number}" for number in range(MOST_FACTS + 2)]
    rows = [(size, f"Linnen overhemd Texel {size} cm", *[f"soort {size}"] * len(varying)) for size in ("38", "42")]
    config = {
        "fields": {"naam": "title", **dict.fromkeys(varying, "category")},
        "groups": {"kind": "family", "by": ["naam"], "varying": varying},
    }
    groups = on_spark(pd.DataFrame(rows, columns=["id", "naam", *varying]), config).groups.toPandas()
    assert (groups.group_id.nunique(), len(groups)) == (1, 2)
