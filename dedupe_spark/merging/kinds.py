"""What merging takes from an earlier run, besides clustering's MEMBERSHIP and WEAKEST_LINKS."""

from dedupe_spark.spark.kinds import RECORD, TEXT, VARIES, Kind, declare

# The makings of the rows of `changes`. There is a row `preferred` wherever the preferred record may have changed.
CHANGED = declare(
    "changed clusters",
    change=TEXT,
    cluster=RECORD,
    previous=RECORD,
    previous_preferred_source=TEXT,
    previous_preferred_id=TEXT,
)
GONE = Kind("gone clusters", CHANGED.schema)
DECIDED_AT = declare("decided at", cluster=RECORD, decided_at=VARIES)  # when each earlier cluster last changed
