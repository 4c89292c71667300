"""The tables that clustering gives the later stages."""

import pyarrow as pa

from dedupe_spark.spark.kinds import FLAG, RECORD, TEXT, VARIES, Kind, declare

COMPONENTS = declare("components", record_hash=RECORD, component=RECORD)  # of each linked record, in its shard
# A record that has no row here is alone, in the cluster that has its hash.
MEMBERSHIP = declare("membership", record_hash=RECORD, cluster=RECORD)
WEAKEST_LINKS = declare("weakest links", cluster=RECORD, weakest_score=pa.float64(), signals=VARIES, decided_by=TEXT)
PAIR_ROWS = declare("pairs", left=RECORD, right=RECORD, verdict=TEXT, together=FLAG)  # and the other published columns
UNDECIDED = Kind("undecided", PAIR_ROWS.schema)  # those of PAIR_ROWS that wait for a person
