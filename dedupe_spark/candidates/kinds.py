"""The tables that finding candidates gives the score."""

import pyarrow as pa

from dedupe_spark.spark.kinds import COUNT, HASH, RECORD, TEXT, VARIES, declare

# With repeats, in the shard of `left`, which is the lower hash. `rung` is a position in RUNGS.
CANDIDATES = declare("candidate pairs", left=RECORD, right=RECORD, rung=pa.int8())
# For a rung, how many of its buckets were too large for all their pairs to be made.
CROWDED = declare("crowded buckets", rung=TEXT, over=COUNT, buckets=COUNT, largest=COUNT)
IDENTITY = {"record_hash": RECORD, "content": HASH, "unique_source": HASH}
# What a later look-up searches, in each record's own shard. A sketch, which has its traits beside it, gives no weight
# to a word that only its record has, so those are listed apart.
SKETCHES = declare("sketches", **IDENTITY, sketch=VARIES)
LONE_WORDS = declare("lone words", record_hash=RECORD, word=HASH)
