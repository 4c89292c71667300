"""Compare each feed record with its candidates, let the feed records compete, and rank and judge what is left.

A feed record's hash is below 0, so it is the `left` of all its pairs, and they are all in its shard.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark import schemas
from dedupe_spark.arrays import (
    Array,
    distinct,
    is_in,
    positions_in,
    rank_in_run,
    run_starts,
    to_numpy,
)
from dedupe_spark.candidates.kinds import CANDIDATES
from dedupe_spark.clustering.kinds import MEMBERSHIP
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.features.table import NO_KEY
from dedupe_spark.linking import score
from dedupe_spark.linking.ranking import Linking, decision_places, judged_links
from dedupe_spark.scoring.kinds import PARTNERS
from dedupe_spark.scoring.matcher import Matcher, signal_columns
from dedupe_spark.scoring.pair_batches import PairBatch, distinct_pairs, pair_batches
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.signals.keys import key_signals, shared_values
from dedupe_spark.scoring.verdicts import DecidedBy, Verdict, all_hold, judge, outcomes_of
from dedupe_spark.spark.kinds import COUNT, RECORD, TEXT, VARIES, declare, declare_tally
from dedupe_spark.spark.parcels import Inbox, Parcel, tally
from dedupe_spark.spark.shards import Shards

# `schemas` has the other columns.
LINK_ROWS = declare("link rows", record_id=TEXT, match_id=TEXT, rank=VARIES, verdict=TEXT)
_ENDS = {"left": RECORD, "right": RECORD}
_HELD = declare("held links", **_ENDS, affinity=pa.float64())  # with the master's id and the signals
_CLAIMS = declare("claims on masters", **_ENDS, affinity=pa.float64(), share=pa.float64())
_ANSWERS = declare("answers of masters", **_ENDS, rivalry=pa.float64(), entity=RECORD)
_TALLY = declare_tally("link tally", "pairs", "sure", "taken")
_VERDICTS = declare("verdicts of links", verdict=TEXT, count=COUNT)
_ALL_COLUMNS = schemas.empty(schemas.LINKS)
_FEWEST_HELD = 10
_NO_CANDIDATE = "no master record is like it"


class Linked(NamedTuple):
    rows: Shards  # LINK_ROWS
    pairs: int  # scored
    verdicts: dict[str, int]  # of each feed record's best link


def link_pairs(paired: Shards, membership: Shards, linking: Linking) -> Linked:
    """`paired` has the feed's FEATURES, its CANDIDATES, and their master records in PARTNERS."""
    shared = paired.share(linking)
    compared = paired.step(partial(_compare, shared)).keep()
    answered = (compared.only(_CLAIMS).deliver() + membership).step(_answer).keep()
    counts = (compared + answered).collect(_TALLY).totals(_TALLY)
    weight = score.weight_of_rivalry(counts["sure"], counts["taken"])
    gathered = paired.only(FEATURES) + compared.only(_HELD) + answered.only(_ANSWERS).deliver()
    ranked = gathered.step(partial(_rank, shared, weight)).keep()
    found = ranked.collect(_VERDICTS)[_VERDICTS].group_by("verdict").aggregate([("count", "sum")]).sort_by("verdict")
    return Linked(ranked.only(LINK_ROWS), counts["pairs"], dict(zip(*found.to_pydict().values(), strict=True)))


def _compare(shared: Any, inbox: Inbox) -> Iterator[Parcel]:
    if CANDIDATES not in inbox:
        return
    linking, records, pairs = shared.value, inbox.joined(FEATURES, PARTNERS), inbox[CANDIDATES]
    order, left, right = distinct_pairs(records, pairs)
    most, batches = (
        max(linking.top, _FEWEST_HELD),
        pair_batches(records, left, right, linking.matcher.config.room),
    )
    held = _best(
        pa.concat_tables(_best(_compared(pairs.take(order[each.at]), each, linking), most) for each in batches), most
    )
    held = held.append_column("twin", pa.array(_twins(held, records, linking.matcher)))
    shares = score.shares_of(to_numpy(held["left"]), to_numpy(held["affinity"]))
    claims = held.select(["left", "right", "affinity"]).append_column("share", pa.array(shares))
    yield from (Parcel(_HELD, held), tally(_TALLY, pairs=len(order)))
    yield from inbox.send(_CLAIMS, claims, to_numpy(claims["right"]))


def _compared(pairs: pa.Table, batch: PairBatch, linking: Linking) -> pa.Table:
    matcher, config, (_, records, left, right) = linking.matcher, linking.matcher.config, batch
    signals = matcher.comparer(records).compare(left, right)
    # A pair that meets a key's `unless` has no use of that key.
    values = zip(config.keys or (), shared_values(records, left, right, config), strict=True)
    holding = [np.where(all_hold(key.unless, signals), NO_KEY, each) if key.unless else each for key, each in values]
    signals |= key_signals(holding, len(left), config, matcher.contradicted)
    affinities = matcher.model.strength(signals, config) + score.likeness_of_words(
        records, left, right, linking.paired, config, matcher.frequencies
    )
    affinities += _bonuses(signals, config)
    decided = decision_places(to_numpy(pairs["left"]), to_numpy(pairs["right"]), linking.decisions)
    columns = {"affinity": affinities.round(4), "decision": decided}
    columns |= {f"match_{name}": records[name].take(right) for name in ("id", "source")}
    return pa.table({name: pairs[name] for name in pairs.column_names} | columns | signal_columns(signals))


def _twins(held: pa.Table, records: pa.Table, matcher: Matcher) -> Array:
    """Each pair's master record, or the best one for its feed record if the two are plainly duplicates."""
    twins, starts = to_numpy(held["right"]).copy(), run_starts(to_numpy(held["left"]))
    bests = twins[starts][np.cumsum(starts) - 1]
    at = np.flatnonzero(~starts & (to_numpy(held["affinity"]) > 0))
    one, other = (positions_in(records["record_hash"], each[at]) for each in (bests, twins))
    for batch in pair_batches(records, one, other, matcher.config.room) if len(at) else ():
        signals = matcher.comparer(batch.records).compare(batch.left, batch.right)
        are_twins = (matcher.model.strength(signals, matcher.config) >= score.TWINS) & (
            _bonuses(signals, matcher.config) >= 0
        )
        are_twins |= signals[Signal.SAME_CONTENT] > 0
        twins[at[batch.at][are_twins]] = bests[at[batch.at][are_twins]]
    return twins


def _bonuses(signals: Signals, config: Config) -> Array:
    """What a key adds to each pair's affinity, or a veto takes, whatever the score."""
    outright = {
        name: np.full_like(signals[Signal.KEY], value) for name, value in ((Signal.SCORE, 1), (Signal.MARGIN, np.inf))
    }
    bonuses = [
        score.KEYED if each.decided_by is DecidedBy.KEY else score.VETOED * each.is_veto for each in outcomes_of(config)
    ]
    return np.array(bonuses)[judge(signals | outright, config)]


def _best(pairs: pa.Table, most: int) -> pa.Table:
    """Each feed record's best, and any that a person has decided."""
    pairs = pairs.sort_by([("left", "ascending"), ("affinity", "descending"), ("right", "ascending")])
    return pairs.filter((rank_in_run(run_starts(to_numpy(pairs["left"]))) < most) | (to_numpy(pairs["decision"]) >= 0))


def _answer(inbox: Inbox) -> Iterator[Parcel]:
    feed, master, affinities, shares = (inbox.column(_CLAIMS, name) for name in _CLAIMS.schema.names)
    at = positions_in(inbox[MEMBERSHIP]["record_hash"], master)
    entities = np.where(at >= 0, np.append(inbox.column(MEMBERSHIP, "cluster"), 0)[at], master)
    answers = pa.table(
        [feed, master, score.rivalry_of(master, feed, affinities, shares), entities], schema=_ANSWERS.schema
    )
    yield from inbox.send(_ANSWERS, answers, feed)
    yield tally(_TALLY, sure=(shares > score.SURE).sum(), taken=len(distinct(master[shares > score.SURE])))


def _rank(shared: Any, rivalry_weight: float, inbox: Inbox) -> Iterator[Parcel]:
    linking, feed = shared.value, inbox[FEATURES].select(["record_hash", "source", "id"])
    lone = feed.filter(~is_in(to_numpy(feed["record_hash"]), inbox.column(_HELD, "left")))
    constants = {"verdict": Verdict.DISTINCT.value, "reason": _NO_CANDIDATE, "rank": 1}
    tables = [
        pa.table(
            {"source": lone["source"], "record_id": lone["id"]}
            | {name: pa.repeat(value, len(lone)) for name, value in constants.items()}
        )
    ]
    if _HELD in inbox:
        held, answers = (
            inbox[kind].sort_by([("left", "ascending"), ("right", "ascending")]) for kind in (_HELD, _ANSWERS)
        )
        rows = judged_links(held, to_numpy(answers["entity"]), rivalry_weight * to_numpy(answers["rivalry"]), linking)
        ids = feed.take(positions_in(feed["record_hash"], rows["left"]))
        tables.append(rows.append_column("source", ids["source"]).append_column("record_id", ids["id"]))
    rows = pa.concat_tables([_ALL_COLUMNS, *tables], promote_options="permissive")
    verdicts, counts = pc.value_counts(rows.filter(pc.equal(rows["rank"], 1))["verdict"]).flatten()
    yield from (Parcel(LINK_ROWS, rows), Parcel(_VERDICTS, pa.table([verdicts, counts], schema=_VERDICTS.schema)))
