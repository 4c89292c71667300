import uuid

import numpy as np
import pandas as pd

from dedupe_spark.api.tables import as_arrow


def test_any_pandas_column_becomes_one_that_spark_can_hold():
    table = pd.DataFrame(
        {
            "mixed": [1, "two", None],
            "blank": ["a", np.nan, pd.NA],
            "month": pd.period_range("2026-01", periods=3, freq="M"),
            "key": [uuid.UUID(int=1), None, None],
            7: pd.array([2**60 + 1, None, 3], "Int64"),
        },
        index=pd.Index(["x", "y", "z"], name="id"),
    )
    assert as_arrow(table).to_pydict() == {
        "id": ["x", "y", "z"],
        "mixed": ["1", "two", None],
        "blank": ["a", None, None],
        "month": ["2026-01", "2026-02", "2026-03"],
        "key": [str(uuid.UUID(int=1)), None, None],
        "7": [2**60 + 1, None, 3],
    }
