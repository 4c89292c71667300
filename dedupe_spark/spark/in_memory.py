"""A stand-in for `Shards` that runs every step in this process, for tests and experiments that need no JVM."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from dedupe_spark.spark.kinds import Kind
from dedupe_spark.spark.parcels import Inbox, Parcel, Step


@dataclass(frozen=True)
class MemoryShards:
    """Parcels in a list, each with the shard that holds it."""

    held: list[tuple[int, Parcel]]
    count: int

    def __post_init__(self) -> None:
        # Only here: on Spark, a session's settings may widen a type without harm.
        for _, parcel in self.held:
            parcel.kind.check_types(parcel.rows)

    def scatter(self, parcels: Iterable[Parcel]) -> "MemoryShards":
        return MemoryShards([(parcel.destination, parcel) for parcel in parcels if len(parcel.rows)], self.count)

    def deliver(self) -> "MemoryShards":
        return self.scatter(parcel for _, parcel in self.held)

    def step(self, step: Step) -> "MemoryShards":
        inboxes = (self.inbox(shard) for shard in sorted({shard for shard, _ in self.held}))
        return MemoryShards(
            [(inbox.shard, parcel) for inbox in inboxes for parcel in step(inbox) if len(parcel.rows)], self.count
        )

    def step_each(self, step: Step) -> "MemoryShards":
        return MemoryShards(
            [each for held in self.held for each in MemoryShards([held], self.count).step(step).held], self.count
        )

    def only(self, *kinds: Kind) -> "MemoryShards":
        return MemoryShards([entry for entry in self.held if entry[1].kind in kinds], self.count)

    def __add__(self, other: "MemoryShards") -> "MemoryShards":
        return MemoryShards(self.held + other.held, self.count)

    def collect(self, *kinds: Kind) -> Inbox:
        return self.only(*kinds).inbox(None)

    def share(self, value: Any) -> Any:
        return SimpleNamespace(value=value)

    def keep(self) -> "MemoryShards":
        return self

    def release(self) -> None:
        """Python frees what is no longer used."""

    def inbox(self, wanted: int | None) -> Inbox:
        """What one shard holds, or all of them."""
        tables = defaultdict(list)
        for shard, parcel in self.held:
            if wanted in (None, shard):
                tables[parcel.kind.name].append(parcel.rows)
        return Inbox(wanted or 0, self.count, dict(tables))
