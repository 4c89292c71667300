"""Draw a sample of the records, and send each record to the shard that owns its hash."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import distinct
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records, text_names
from dedupe_spark.spark.kinds import RECORD, Kind, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally

_SAMPLED_CHARACTERS = 2000


_DRAWN = declare("sampled rows", record_hash=RECORD)
_HASHES = declare("record hashes", record_hash=RECORD)
_TALLY = declare_tally("distribute tally", "repeats")


def sample_of(records: Records, rows: int) -> pa.Table:
    """A sample as text: the records with the lowest hashes, which are as good as random and the same in every run."""
    places = text_names(records.columns)
    highest = highest_drawn(rows, records.count)
    found = records.shards.only(ROWS).step_each(partial(_draw, highest, list(places.values()))).collect(_DRAWN)
    if _DRAWN not in found:
        return pa.schema(dict.fromkeys(places, pa.string())).empty_table()
    return found[_DRAWN].sort_by("record_hash").slice(0, rows).drop_columns("record_hash").rename_columns(list(places))


def highest_drawn(rows: int, records: int) -> int:
    """A hash below which that many rows surely lie."""
    return min(2**63 * 2 * rows // max(records, 1), 2**63 - 1)


def as_sampled(texts: pa.Table) -> pa.Table:
    """Each text's opening, which is enough to tell its kind."""
    return pa.table(
        [pc.utf8_slice_codeunits(each, 0, _SAMPLED_CHARACTERS) for each in texts.columns], texts.column_names
    )


def distribute(records: Records, shards: int) -> Records | None:
    """Send each record to the shard that owns its hash. Gives None if two records have one hash."""
    placed = records.shards if shards == 1 else replace(records.shards, count=shards).step_each(_place).keep().deliver()
    checked = ROWS if shards == 1 else _HASHES
    repeats = placed.only(checked).step(partial(_find_repeats, checked)).collect(_TALLY).totals(_TALLY)["repeats"]
    return None if repeats else replace(records, shards=placed.only(ROWS))


def _draw(highest: int, places: list[str], inbox: Inbox) -> Iterator[Parcel]:
    rows = inbox[ROWS].select(["record_hash", *places])
    rows = rows.filter(pc.less_equal(rows["record_hash"], highest))
    yield Parcel(_DRAWN, as_sampled(rows.select(places)).append_column("record_hash", rows["record_hash"]))


def _place(inbox: Inbox) -> Iterator[Parcel]:
    rows, record_hashes = inbox[ROWS], inbox.column(ROWS, "record_hash")
    yield from inbox.send(ROWS, rows, record_hashes)
    yield from inbox.send(_HASHES, rows.select(["record_hash"]), record_hashes)


def _find_repeats(kind: Kind, inbox: Inbox) -> Iterator[Parcel]:
    record_hashes = inbox.column(kind, "record_hash")
    yield tally(_TALLY, repeats=len(record_hashes) - len(distinct(record_hashes)))
