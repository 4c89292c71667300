"""Declare a kind of table that shards hold and send, so that a misspelt name or column is an error.

A kind that one stage hands to another stands in its folder's `kinds.py`. The rest are private to their stage.
"""

from dataclasses import dataclass, field

import pyarrow as pa

RECORD = pa.int64()  # a record hash, or a cluster's id as a number
HASH = pa.uint64()  # of a value, a term or a bucket
SHARD = pa.int32()
COUNT = pa.int64()
TEXT = pa.string()
FLAG = pa.bool_()
VARIES = pa.null()  # the config decides, as with the width of a sketch


@dataclass(frozen=True)
class Kind:
    """A table's name, and the columns that it always has. The config or the input may add others."""

    name: str
    schema: pa.Schema = field(compare=False, repr=False)

    def of(self, *qualifiers: object) -> "Kind":
        """One of several tables of this kind that must stay apart, such as one for each field."""
        return Kind(":".join(map(str, (self.name, *qualifiers))), self.schema)

    def check_columns(self, rows: pa.Table) -> None:
        if missing := set(self.schema.names).difference(rows.column_names):
            raise TypeError(f"the table {self.name!r} lacks its columns {sorted(missing)}")

    def check_types(self, rows: pa.Table) -> None:
        for column in self.schema:
            if column.type not in (VARIES, found := rows.schema.field(column.name).type):
                raise TypeError(f"{column.name!r} of the table {self.name!r} is {found}, not {column.type}")


def declare(name: str, /, **columns: pa.DataType) -> Kind:
    return Kind(name, pa.schema(columns))


def declare_tally(name: str, *counts: str) -> Kind:
    """A kind whose rows are counts, to be added up over all shards."""
    return declare(name, **dict.fromkeys(counts, COUNT))


SCANNED = declare("scanned")  # a DataFrame's rows, as `Shards.scan` hands them to a step
WANTED = declare("wanted", record_hash=RECORD, by_shard=SHARD)  # requests for rows; see `Inbox.answer`
