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
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.pair_rows import beside_neighbourhoods
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.scoring.verdicts import Outcome, Verdict, has_verdict
from dedupe_spark.spark.kinds import COUNT, FLAG, RECORD, Kind, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally
from dedupe_spark.spark.shards import Shards

_NEAREST, _FEWEST_IN_A_SHARD = 100, 20
_PAIRS_AT_ONCE = 50_000
MATCHES = declare(
    "matches",
    record=RECORD,  # stands for one drawn record or more
    partner=RECORD,
    copies=COUNT,  # how many records the partner stands for
    score=pa.float32(),
    passed_screen=FLAG,
    by_lot=FLAG,  # found by chance among those that the screen turned down
)
COPIES = declare("copies", first=RECORD, record_hash=RECORD, is_duplicate=FLAG)  # in the shards of both
_DRAWN = declare("drawn records", record_hash=RECORD)
_TALLY = declare_tally("audit tally", "pairs", "screened")


@dataclass(frozen=True)
class Found:
    matches: pa.Table
    pairs_scored: int
    nearest: int | None  # how many partners of each drawn record passed the screen; None if all did


def with_copies(stored: Shards, outcomes: list[Outcome]) -> Shards:
    """Add to a run's shards which records are copies of which. `outcomes` are the run's."""
    is_duplicate = np.array([outcome.verdict is Verdict.DUPLICATE for outcome in outcomes])
    return stored + stored.only(SCORED).step(partial(_send_copies, is_duplicate)).keep().deliver()


def draw(stored: Shards, count: int, seed: int) -> Array:
    """A sample of the records: those whose hashes are lowest under this seed."""
    found = stored.only(FEATURES).step_each(partial(_draw, count, seed)).collect(_DRAWN)
    return np.sort(_lowest(found.column(_DRAWN, "record_hash"), count, seed))


def first_copies_of(stored: Shards, record_hashes: Array) -> Array:
    """For each record, the copy that stands for it."""
    found = rows_of(stored, COPIES, record_hashes, "record_hash")
    at = positions_in(found.column(COPIES, "record_hash"), record_hashes)
    return np.where(at >= 0, np.append(found.column(COPIES, "first"), 0)[at], record_hashes)


def features_of(stored: Shards, record_hashes: Array) -> pa.Table:
    """These records' features with their neighbourhoods, in order of hash."""
    found = stored.only(FEATURES, NEIGHBOURS).step_each(
        partial(_pick, (FEATURES, NEIGHBOURS), stored.share(record_hashes), ("record_hash",))
    )
    both = found.collect(FEATURES, NEIGHBOURS)
    return beside_neighbourhoods(both[FEATURES].sort_by("record_hash"), both[NEIGHBOURS])


def rows_of(shards: Shards, kind: Kind, record_hashes: Array, *columns: str) -> Inbox:
    """The rows that have one of these record hashes in any of the columns."""
    return shards.only(kind).step_each(partial(_pick, (kind,), shards.share(record_hashes), columns)).collect(kind)


def find_matches(stored: Shards, firsts: Array, candidates: tuple[Array, Array], matcher: Matcher) -> Found:
    """Screen and score the whole table against these records. The run's own `candidates` are always scored."""
    in_a_shard = max(-(-_NEAREST // stored.count), _FEWEST_IN_A_SHARD)
    shared = stored.share((features_of(stored, firsts), candidates, matcher))
    found = stored.only(FEATURES, NEIGHBOURS, COPIES).step(partial(_match, shared, in_a_shard))
    inbox = found.collect(MATCHES, _TALLY)
    matches, totals = inbox[MATCHES], inbox.totals(_TALLY)
    return Found(
        matches.sort_by([("record", "ascending"), ("partner", "ascending")]),
        totals["pairs"],
        in_a_shard * stored.count if totals["screened"] else None,
    )


def certain_matches(record: Array, partner: Array, copies: Array) -> pa.Table:
    """Rows of MATCHES that it took no screen and no score to find."""
    scores, passed = np.full(len(record), np.nan, np.float32), np.ones(len(record), bool)
    return pa.table([record, partner, copies, scores, passed, ~passed], schema=MATCHES.schema)


def _send_copies(is_duplicate: Array, inbox: Inbox) -> Iterator[Parcel]:
    pairs = inbox[SCORED]
    pairs = pairs.filter(to_numpy(pairs["rung"]) == RUNGS.index(Rung.IDENTICAL))
    copies = pa.table([pairs["left"], pairs["right"], is_duplicate[to_numpy(pairs["outcome"])]], schema=COPIES.schema)
    homes = inbox.owner(to_numpy(copies["record_hash"]))
    yield Parcel(COPIES, copies, inbox.shard)
    yield from inbox.send(
        COPIES, copies.filter(homes != inbox.shard), to_numpy(copies["record_hash"])[homes != inbox.shard]
    )


def _draw(count: int, seed: int, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(_DRAWN, pa.table({"record_hash": _lowest(to_numpy(inbox[FEATURES]["record_hash"]), count, seed)}))


def _lowest(record_hashes: Array, count: int, seed: int) -> Array:
    return record_hashes[np.argsort(combine(record_hashes, seed % 2**63))[:count]]


def _pick(kinds: tuple[Kind, ...], record_hashes: Any, columns: tuple[str, ...], inbox: Inbox) -> Iterator[Parcel]:
    for kind in kinds:
        rows = inbox[kind]
        yield Parcel(
            kind, rows.filter(np.any([is_in(to_numpy(rows[name]), record_hashes.value) for name in columns], axis=0))
        )


def _match(shared: Any, nearest: int, inbox: Inbox) -> Iterator[Parcel]:
    drawn, candidates, matcher = shared.value
    firsts, copies = inbox.column(COPIES, "first"), inbox.column(COPIES, "record_hash")
    own = inbox[FEATURES].sort_by("record_hash")
    own = beside_neighbourhoods(own.filter(~is_in(to_numpy(own["record_hash"]), copies)), inbox[NEIGHBOURS])
    records = pa.concat_tables((drawn, own)).combine_chunks()
    record_hashes, at = to_numpy(records["record_hash"]), positions_in(own["record_hash"], firsts)
    records_behind = np.bincount(at[at >= 0] + len(drawn), minlength=len(records)) + 1

    passed = screen(records, len(drawn), nearest, matcher.config, matcher.frequencies)
    keys = passed.drawn << 32 | passed.other
    known = _rows_of_pairs(candidates, drawn, own)
    for_certain = distinct(np.concatenate((keys[passed.is_nearest], known)))
    by_lot = keys[~is_in(keys, for_certain)]
    pairs = np.concatenate((for_certain, by_lot))
    pairs = pairs[may_match(records, pairs >> 32, pairs & 0xFFFFFFFF)]
    yield tally(_TALLY, pairs=len(pairs), screened=len(own) > 2 * nearest)

    is_match, scores = _judge(records, pairs >> 32, pairs & 0xFFFFFFFF, matcher)
    pairs, other = pairs[is_match], pairs[is_match] & 0xFFFFFFFF
    columns = [record_hashes[pairs >> 32], record_hashes[other], records_behind[other], scores[is_match]]
    flags = [is_in(pairs, keys[passed.is_nearest]), is_in(pairs, by_lot)]
    yield Parcel(MATCHES, pa.table([*columns, *flags], schema=MATCHES.schema))
    if COPIES in inbox:
        wanted = is_in(firsts, to_numpy(drawn["record_hash"])) & (at >= 0)
        yield Parcel(MATCHES, _among_copies(inbox[COPIES].filter(wanted)))


def _rows_of_pairs(pairs: tuple[Array, Array], drawn: pa.Table, own: pa.Table) -> Array:
    one = positions_in(drawn["record_hash"], np.concatenate(pairs))
    other = positions_in(own["record_hash"], np.concatenate(pairs[::-1]))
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
        verdicts.append(has_verdict(matcher.decide(signals), matcher.config, Verdict.DUPLICATE))
        scores.append(signals[Signal.SCORE])
    return np.concatenate(verdicts), np.concatenate(scores)


def _among_copies(copies: pa.Table) -> pa.Table:
    """One row for each first copy, with the next as its partner."""
    joined = copies.filter(copies["is_duplicate"])
    groups = joined.group_by("first", use_threads=False).aggregate([("record_hash", "min"), ([], "count_all")])
    return certain_matches(*(to_numpy(groups[name]) for name in ("first", "record_hash_min", "count_all")))
