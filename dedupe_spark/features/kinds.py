"""The tables that normalising takes and gives."""

import pyarrow as pa

from dedupe_spark.spark.kinds import FLAG, HASH, RECORD, TEXT, declare

RAW = declare("raw", record_hash=RECORD, id=TEXT, source=TEXT)  # and each column that matching reads, as text
# With each field's normal form and each key's hash, in order of record hash.
NORMALISED = declare("normalised", record_hash=RECORD, id=TEXT, source=TEXT)
# The same, once the values that identify nothing are set aside: the table that candidates and scoring work on.
FEATURES = declare(
    "features",
    record_hash=RECORD,
    id=TEXT,
    source=TEXT,
    generic=FLAG,  # whether its title was set aside
    unique_source=HASH,  # of its source, if a cluster may hold only one record of it; or else 0
    content=HASH,  # equal for records that matching cannot tell apart
)
# The cells whose value was set aside as identifying nothing, each in the shard that owns its record.
JUNK = declare("junk cells", record_hash=RECORD, column=TEXT)
# The values of keys that were set aside, likewise. `key` is a position in `watched_keys`.
VOID_KEYS = declare("void keys", record_hash=RECORD, key=pa.int16(), value=HASH)
