"""How many records hold each term, in a table of bounded size that every executor can keep."""

from dataclasses import dataclass

import numpy as np

from dedupe_spark.arrays import Array, run_starts, slots_of

STEPS_PER_BIT = 8
# Counted as if the table had this many more records, so that in a tiny table no word looks common.
PRIOR_RECORDS = 200
_SLOTS_PER_RECORD = 64
_FEWEST_SLOT_BITS, _MOST_SLOT_BITS = 16, 25


@dataclass(frozen=True)
class Frequencies:
    """The logarithm of each count, a byte for each hash slot. Terms seen once need no entry."""

    log_counts: Array
    records: int

    def log_count(self, terms: Array) -> Array:
        return self.log_counts[slots_of(terms, len(self.log_counts))].astype(np.int64)

    def idf(self, terms: Array) -> Array:
        """Inverse document frequency in eighths of a bit. Whole numbers add up alike in any order."""
        return np.maximum(round(STEPS_PER_BIT * self.bits) - self.log_count(terms), 1)

    def above_established(self, terms: Array) -> Array:
        """`log_count`, less that from which a spelling is too common to be a typo: 16 records, and 1 in 1,000."""
        return self.log_count(terms) - round(STEPS_PER_BIT * max(4, self.bits - 10))

    @property
    def bits(self) -> float:
        """The evidence that it takes to single out one record."""
        return float(np.log2(self.records + PRIOR_RECORDS))


def table_size(records: int) -> int:
    return 1 << min(max((records * _SLOTS_PER_RECORD).bit_length(), _FEWEST_SLOT_BITS), _MOST_SLOT_BITS)


def add_up(terms: Array, counts: Array) -> tuple[Array, Array]:
    """Each distinct term, in order, with its total count."""
    order = np.argsort(terms)
    starts = np.flatnonzero(run_starts(terms[order]))
    return terms[order[starts]], np.add.reduceat(counts[order].astype(np.int64), starts)


def slot_entries(terms: Array, counts: Array, size: int) -> tuple[Array, Array]:
    """The slot and byte of each repeated term, from sorted totals. The commonest term in a slot takes it."""
    repeated = counts > 1
    slots = slots_of(terms[repeated], size)
    starts = np.flatnonzero(run_starts(slots))
    logs = np.round(STEPS_PER_BIT * np.log2(np.maximum.reduceat(counts[repeated], starts)))
    return slots[starts].astype(np.int32), np.minimum(logs, 255).astype(np.uint8)


def frequencies_from(slots: Array, log_counts: Array, records: int) -> Frequencies:
    table = np.zeros(table_size(records), np.uint8)
    np.maximum.at(table, slots, log_counts)
    return Frequencies(table, records)
