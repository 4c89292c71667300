"""The tables that scoring gives clustering, and that a run stores."""

import pyarrow as pa

from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.spark.kinds import HASH, RECORD, TEXT, VARIES, Kind, declare

_ENDS = {"left": RECORD, "right": RECORD}  # a pair is in the shard of `left`, which is the lower hash
_JUDGEMENT = {"rung": pa.int8(), "outcome": pa.int16(), "score": pa.float32()}  # positions in RUNGS and `all_outcomes`
_NAMES = dict.fromkeys(("left_id", "left_source", "right_id", "right_source"), TEXT)

PARTNERS = Kind("features of partners", FEATURES.schema)  # the other ends of a shard's candidates
# Each record's strongest partners.
NEIGHBOURS = declare(
    "neighbours", record_hash=RECORD, unique_source=HASH, partners=VARIES, strengths=VARIES, partner_sources=VARIES
)
# Every candidate, once. In a run with a snapshot it also has `is_live`: false for a pair so hopeless that no other
# record could make it a match, and that it is no rival to any.
SCORED = declare("scored", **_ENDS, **_JUDGEMENT)
LINKS = declare("links", **_ENDS)  # the duplicates among them
JUDGED = declare("judged", **_ENDS, **_JUDGEMENT, **_NAMES, signals=VARIES)  # those that may be published
DECIDED = declare("decided", **_ENDS, **_JUDGEMENT, **_NAMES, signals=VARIES, person=TEXT)  # people's decisions
