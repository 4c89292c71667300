"""Draw records, and find all their matches on the executors, by the run's own matcher.

Of identical copies only the first looks for partners, in a run and here. It stands for the others: a pair of first
copies counts as often as the records behind it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, combine, distinct, is_in, positions_in, to_numpy
from dedupe_spark.audit.screen import may_match, screen
from dedupe_spark.candidates.search import RUNGS
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.pair_rows import beside_neighbourhoods
from dedupe_spark.scoring.verdicts import has_verdict
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Blocks

_NEAREST, _FEWEST_IN_A_BLOCK = 100, 20
_PAIRS_AT_ONCE = 50_000
MATCHES = pa.schema(
    {
        "record": pa.int64(),  # stands for one drawn record or more
        "partner": pa.int64(),
        "copies": pa.int64(),  # how many records the partner stands for
        "score": pa.float32(),
        "passed_screen": pa.bool_(),
        "by_lot": pa.bool_(),  # found by chance among those that the screen turned down
    }
)


@dataclass(frozen=True)
class Found:
    matches: pa.Table
    pairs_scored: int
    nearest: int | None  # how many partners of each drawn record passed the screen; None if all did


def with_copies(stored: Blocks) -> Blocks:
    """Adds "copies": the `number` and `first` of each, and that pair's `outcome`, in the blocks of both."""
    return stored + stored.only("candidates").step(_send_copies).deliver()


def draw(stored: Blocks, count: int, seed: int) -> Array:
    """The numbers with the lowest hashes under this seed."""
    found = stored.only("records").step(partial(_draw, count, seed)).collect("drawn")
    return np.sort(_lowest(column_of(found, "drawn", "number"), count, seed))


def first_copies_of(stored: Blocks, numbers: Array) -> Array:
    found = rows_of(stored, "copies", numbers, "number")
    at = positions_in(column_of(found, "copies", "number"), numbers)
    return np.where(at >= 0, np.append(column_of(found, "copies", "first"), 0)[at], numbers)


def features_of(stored: Blocks, numbers: Array) -> pa.Table:
    """With their neighbourhoods, in order of number."""
    found = stored.only("records", "around").step(partial(_pick, stored.share(numbers), ("number",)))
    both = found.collect("records", "around")
    return beside_neighbourhoods(both["records"].sort_by("number"), both["around"])


def rows_of(blocks: Blocks, kind: str, numbers: Array, *columns: str) -> Inbox:
    """The rows that have one of these numbers in any of the columns."""
    return blocks.only(kind).step(partial(_pick, blocks.share(numbers), columns)).collect(kind)


def column_of(inbox: Inbox, kind: str, name: str) -> Array:
    return to_numpy(inbox[kind][name]) if kind in inbox else np.zeros(0, np.int64)


def find_matches(stored: Blocks, firsts: Array, candidates: tuple[Array, Array], matcher: Matcher) -> Found:
    """`candidates` are the run's own pairs with these records. They are scored whatever the screen says."""
    in_a_block = max(-(-_NEAREST // stored.count), _FEWEST_IN_A_BLOCK)
    shared = stored.share((features_of(stored, firsts), candidates, matcher))
    found = stored.only("records", "around", "copies").step(partial(_match, shared, in_a_block))
    inbox = found.collect("matches", "tally")
    matches = inbox["matches"] if "matches" in inbox else MATCHES.empty_table()
    return Found(
        matches.sort_by([("record", "ascending"), ("partner", "ascending")]),
        int(column_of(inbox, "tally", "pairs").sum()),
        in_a_block * stored.count if column_of(inbox, "tally", "screened").any() else None,
    )


def certain_matches(record: Array, partner: Array, copies: Array) -> pa.Table:
    """Those that it took no screen and no score to find."""
    scores, passed = np.full(len(record), np.nan, np.float32), np.ones(len(record), bool)
    return pa.table([record, partner, copies, scores, passed, ~passed], schema=MATCHES)


def _send_copies(inbox: Inbox) -> Iterator[Parcel]:
    pairs = inbox["candidates"]
    pairs = pairs.filter(to_numpy(pairs["rung"]) == RUNGS.index("identical"))
    copies = pairs.select(["left", "right", "outcome"]).rename_columns(["first", "number", "outcome"])
    homes = inbox.owner(to_numpy(copies["number"]))
    yield Parcel("copies", copies, inbox.block)
    yield from inbox.send(
        "copies", copies.filter(homes != inbox.block), to_numpy(copies["number"])[homes != inbox.block]
    )


def _draw(count: int, seed: int, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel("drawn", pa.table({"number": _lowest(to_numpy(inbox["records"]["number"]), count, seed)}))


def _lowest(numbers: Array, count: int, seed: int) -> Array:
    return numbers[np.argsort(combine(numbers, seed % 2**63))[:count]]


def _pick(numbers: Any, columns: tuple[str, ...], inbox: Inbox) -> Iterator[Parcel]:
    for kind in inbox.tables:
        rows = inbox[kind]
        yield Parcel(
            kind, rows.filter(np.any([is_in(to_numpy(rows[name]), numbers.value) for name in columns], axis=0))
        )


def _match(shared: Any, nearest: int, inbox: Inbox) -> Iterator[Parcel]:
    drawn, candidates, matcher = shared.value
    firsts, copies = column_of(inbox, "copies", "first"), column_of(inbox, "copies", "number")
    own = inbox["records"].sort_by("number")
    own = beside_neighbourhoods(own.filter(~is_in(to_numpy(own["number"]), copies)), inbox["around"])
    records = pa.concat_tables((drawn, own)).combine_chunks()
    numbers, at = to_numpy(records["number"]), positions_in(own["number"], firsts)
    records_behind = np.bincount(at[at >= 0] + len(drawn), minlength=len(records)) + 1

    passed = screen(records, len(drawn), nearest, matcher.config, matcher.frequencies)
    keys = passed.drawn << 32 | passed.other
    known = _rows_of_pairs(candidates, drawn, own)
    for_certain = distinct(np.concatenate((keys[passed.is_nearest], known)))
    by_lot = keys[~is_in(keys, for_certain)]
    pairs = np.concatenate((for_certain, by_lot))
    pairs = pairs[may_match(records, pairs >> 32, pairs & 0xFFFFFFFF)]
    yield Parcel("tally", pa.table({"pairs": [len(pairs)], "screened": [len(own) > 2 * nearest]}))

    is_match, scores = _judge(records, pairs >> 32, pairs & 0xFFFFFFFF, matcher)
    pairs, other = pairs[is_match], pairs[is_match] & 0xFFFFFFFF
    columns = [numbers[pairs >> 32], numbers[other], records_behind[other], scores[is_match]]
    flags = [is_in(pairs, keys[passed.is_nearest]), is_in(pairs, by_lot)]
    yield Parcel("matches", pa.table([*columns, *flags], schema=MATCHES))
    if "copies" in inbox:
        wanted = is_in(firsts, to_numpy(drawn["number"])) & (at >= 0)
        yield Parcel("matches", _among_copies(inbox["copies"].filter(wanted), matcher))


def _rows_of_pairs(pairs: tuple[Array, Array], drawn: pa.Table, own: pa.Table) -> Array:
    one = positions_in(drawn["number"], np.concatenate(pairs))
    other = positions_in(own["number"], np.concatenate(pairs[::-1]))
    return (one << 32 | other + len(drawn))[(one >= 0) & (other >= 0)]


def _judge(records: pa.Table, one: Array, other: Array, matcher: Matcher) -> tuple[Array, Array]:
    if not len(one):
        return np.zeros(0, bool), np.zeros(0, np.float32)
    rows = distinct(np.concatenate((one, other)))
    records, one, other = records.take(rows), np.searchsorted(rows, one), np.searchsorted(rows, other)
    comparer, verdicts, scores = matcher.comparer(records), [], []
    for start in range(0, len(one), _PAIRS_AT_ONCE):
        ends = one[start : start + _PAIRS_AT_ONCE], other[start : start + _PAIRS_AT_ONCE]
        signals = matcher.in_context(comparer.compare(*ends), records, *ends)
        verdicts.append(has_verdict(matcher.decide(signals), matcher.config, "duplicate"))
        scores.append(signals["score"])
    return np.concatenate(verdicts), np.concatenate(scores)


def _among_copies(copies: pa.Table, matcher: Matcher) -> pa.Table:
    """One row for each first copy, with the next as its partner."""
    joined = copies.filter(has_verdict(to_numpy(copies["outcome"]), matcher.config, "duplicate"))
    groups = joined.group_by("first", use_threads=False).aggregate([("number", "min"), ([], "count_all")])
    return certain_matches(*(to_numpy(groups[name]) for name in ("first", "number_min", "count_all")))
