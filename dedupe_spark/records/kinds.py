"""The table that identifying gives the later stages."""

from dedupe_spark.spark.kinds import RECORD, TEXT, declare

# With the input's columns as `c0`, `c1` and so on. One that is not text also stands as text: `t3` beside `c3`.
ROWS = declare("rows", record_hash=RECORD, source=TEXT, id=TEXT)
