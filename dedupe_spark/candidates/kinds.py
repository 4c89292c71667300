"""The tables that finding candidates gives the score."""

import pyarrow as pa

from dedupe_spark.spark.kinds import COUNT, RECORD, TEXT, declare

# With repeats, in the shard of `left`, which is the lower hash. `rung` is a position in RUNGS.
CANDIDATES = declare("candidate pairs", left=RECORD, right=RECORD, rung=pa.int8())
# For a rung, how many of its buckets were too large for all their pairs to be made.
CROWDED = declare("crowded buckets", rung=TEXT, over=COUNT, buckets=COUNT, largest=COUNT)
