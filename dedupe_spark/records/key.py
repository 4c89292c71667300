"""How people and published tables name a record: by its source and id."""

from typing import Any, NamedTuple


class RecordKey(NamedTuple):
    source: str | None
    id: str

    def __str__(self) -> str:
        return repr(self.id) if self.source is None else f"{self.id!r} of {self.source!r}"


def ends_of(row: dict[str, Any]) -> tuple[RecordKey, RecordKey]:
    """The two records that a row of `pairs` or `decisions` names."""
    return RecordKey(row["left_source"], row["left_id"]), RecordKey(row["right_source"], row["right_id"])
