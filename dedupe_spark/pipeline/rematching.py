"""Match again what some changes touch, with what the last full run learnt of the table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, as_matrix, distinct, from_matrix, is_among, is_in, positions_in, to_numpy
from dedupe_spark.candidates.kinds import CANDIDATES, CROWDED, LONE_WORDS, SKETCHES
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.candidates.stage import as_candidates, find_candidates, sketches_of
from dedupe_spark.clustering.consistency import component_labels
from dedupe_spark.clustering.touched_stage import Touched, find_touched, open_pairs, stranded_by
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.features.keys_stage import Keyed
from dedupe_spark.features.kinds import FEATURES, JUNK, VOID_KEYS
from dedupe_spark.features.normalise_stage import Normalised, with_terms_of
from dedupe_spark.features.raw import in_hash_order
from dedupe_spark.pipeline import matching
from dedupe_spark.pipeline.matching import Job, Matched, Proposed
from dedupe_spark.pipeline.narrowing import Indexed, narrow
from dedupe_spark.scoring.kinds import NEIGHBOURS, SCORED
from dedupe_spark.scoring.pair_counts import TALLY, PairCounts, count_verdicts, tally_pairs
from dedupe_spark.spark.kinds import HASH, RECORD, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel, owner_of, route
from dedupe_spark.spark.selections import rows_of
from dedupe_spark.spark.shards import Shards

MOST_CHANGED, MOST_TOUCHED = 500_000, 5_000_000  # the driver holds them, and every task is sent them
_CONTENTS = declare("contents", record_hash=RECORD, content=HASH)
_EARLIER_CONTENTS = Kind("earlier contents", _CONTENTS.schema)
_MARKS = (JUNK, VOID_KEYS)


class TooManyChanges(Exception):
    """The changes reach more records than an update can follow."""


@dataclass(frozen=True)
class Changed:
    """Record hashes."""

    renewed: Array  # inserted, or edited in a column that matching reads
    restated: Array  # edited only in others
    deleted: Array


@dataclass(frozen=True)
class Rematched:
    matched: Matched  # of the touched records that are still there
    touched: Touched
    index: Shards  # what takes the place of the stored index's touched rows
    pairs_scored: int
    pair_counts: PairCounts  # of the whole table


@dataclass(frozen=True)
class _Searched:
    keyed: Keyed  # of the new records and those near them
    made: Shards  # their FEATURES, NEIGHBOURS, JUNK and VOID_KEYS
    live: pa.Table  # the new pairs, as SCORED
    hopeless: pa.Table
    crowded: pa.Table
    renewed: Array  # the new records and their copies
    altered: Array  # stored records with a value that the new ones have made too common


def rematch(
    table: Indexed,
    changed: Changed,
    raw_of: Callable[[Array, int], Shards],
    named: Array,
    decided: Sequence[ResolvedDecision],
    job: Job,
) -> Rematched:
    """`raw_of` gives records as they are now, as RAW in a number of shards. Decisions have ever named the `named`."""
    former = np.concatenate((changed.renewed, changed.deleted))
    fresh = np.setdiff1d(np.append(changed.renewed, stranded_by(table.index, former)), changed.deleted)
    if len(fresh) > MOST_CHANGED:
        raise TooManyChanges
    of_fresh = replace(job, records=len(fresh), options=replace(job.options, cache=None))
    normalised = matching.normalise(raw_of(fresh, table.shards_for(len(fresh))), of_fresh)
    searched = _search(table, normalised, fresh, changed.deleted, of_fresh)
    with job.progress.stage("touch") as counts:
        ends = (to_numpy(searched.live[side]) for side in ("left", "right"))
        met = np.concatenate((*ends, searched.altered, changed.restated))
        touched = find_touched(table.index, np.union1d(searched.renewed, changed.deleted), met, named)
        if len(touched.everyone) > MOST_TOUCHED:
            raise TooManyChanges
        counts["records"] = len(touched.everyone) - len(changed.deleted)
        gathered = _gather(table, searched, fresh, touched, job)
        pairs = open_pairs(table.index, touched, job.config, gathered.count)
        tallies = [pairs.collect(TALLY)[TALLY], tally_pairs(searched.hopeless, job.config)]
        pairs += pairs.scatter(as_candidates(searched.live, pairs.count))
    with job.progress.stage("score") as counts:
        scored = matching.score_again(gathered.only(FEATURES, NEIGHBOURS), pairs, table.matcher, decided, job)
        counts |= scored.judged.counts.as_reported()
    components = matching.components(scored, job)
    keyed = replace(searched.keyed, records=gathered.only(FEATURES), junk=gathered.only(*_MARKS))
    proposed = Proposed(pairs, searched.crowded, gathered.only(SKETCHES, LONE_WORDS))
    matched = Matched(scored, components, matching.consistency(scored, components, job), normalised, keyed, proposed)
    hopeless = pairs.scatter(
        route(SCORED, searched.hopeless, owner_of(to_numpy(searched.hopeless["left"]), pairs.count))
    )
    whole = count_verdicts(pa.concat_tables((*tallies, scored.judged.counts.tally)), job.config)
    return Rematched(matched, touched, matched.index + hopeless, counts["pairs"] + len(searched.hopeless), whole)


def _search(table: Indexed, normalised: Normalised, fresh: Array, deleted: Array, job: Job) -> _Searched:
    """Find candidates as a full run does, among the new records and those near them, and sort out the hopeless."""
    narrowed = narrow(table, normalised, np.union1d(fresh, deleted), job)
    with job.progress.stage("keys") as counts:
        keyed = narrowed.keyed(table, job)
        counts["values_set_aside"] = len(keyed.set_aside)
    with job.progress.stage("candidates") as counts:
        # With the words that the snapshot lacks, by which two new records may meet.
        frequencies = keyed.records.share(with_terms_of(keyed.records, job.config, table.matcher.frequencies))
        candidates = find_candidates(keyed.records, job.config, frequencies, search := table.search)
        contents = narrowed.records.step(partial(_contents, _EARLIER_CONTENTS)) + keyed.records.step(
            partial(_contents, _CONTENTS)
        )
        found = (candidates + contents).collect(CANDIDATES, CROWDED, _CONTENTS, _EARLIER_CONTENTS)
        renewed, altered = _renewed_and_altered(found, fresh)
        is_new = is_in(found.column(CANDIDATES, "left"), renewed) | is_in(found.column(CANDIDATES, "right"), renewed)
        is_new |= _in_chains_of(renewed, found[CANDIDATES])
        new = candidates.scatter(as_candidates(found[CANDIDATES].filter(is_new), candidates.count))
        scored = matching.score_again(keyed.records, new, table.matcher, (), job)
        pairs = scored.judged.pairs.collect(SCORED)[SCORED]
        is_live = to_numpy(pairs["is_live"]) if len(pairs) else np.zeros(0, bool)
        counts |= {"bands": search.bands, "rows": search.rows}
    made = scored.records + keyed.junk + narrowed.marks
    return _Searched(keyed, made, pairs.filter(is_live), pairs.filter(~is_live), found[CROWDED], renewed, altered)


def _in_chains_of(records: Array, pairs: pa.Table) -> Array:
    """Which pairs are of a key that leads to one of these records. A stored chain may be broken without them."""
    is_keyed = np.isin(to_numpy(pairs["rung"]), [RUNGS.index(Rung.EXACT), RUNGS.index(Rung.NORMALISED)])
    holders, ends = np.unique([to_numpy(pairs[side])[is_keyed] for side in ("left", "right")], return_inverse=True)
    left, right = ends.reshape(2, -1)
    chains = component_labels(len(holders), left, right) if len(holders) else left
    is_keyed[is_keyed] = is_in(chains[left], chains[is_in(holders, records)])
    return is_keyed


def _renewed_and_altered(found: Inbox, fresh: Array) -> tuple[Array, Array]:
    record_hashes, content = (found.column(_CONTENTS, name) for name in _CONTENTS.schema.names)
    earlier, is_fresh = found[_EARLIER_CONTENTS], is_in(record_hashes, fresh)
    is_altered = content != to_numpy(earlier["content"])[positions_in(earlier["record_hash"], record_hashes)]
    return record_hashes[is_fresh | (is_in(content, content[is_fresh]) & (content != 0))], record_hashes[is_altered]


def _gather(table: Indexed, searched: _Searched, fresh: Array, touched: Touched, job: Job) -> Shards:
    """All that is known of each touched record, whether stored or new."""
    index, count = table.index, table.shards_for(len(touched.everyone))
    rewritten = distinct(np.concatenate((searched.renewed, searched.altered)))
    deleted = np.setdiff1d(touched.renewed, rewritten, assume_unique=True)

    def others_than(some: Array) -> Array:
        return touched.everyone[~is_in(touched.everyone, np.append(some, deleted))]

    holding = dict.fromkeys((FEATURES, SKETCHES, LONE_WORDS), others_than(rewritten))
    holding |= dict.fromkeys(_MARKS, others_than(fresh)) | {NEIGHBOURS: others_than(searched.renewed)}
    new = rows_of(searched.made, dict.fromkeys((FEATURES, *_MARKS), rewritten) | {NEIGHBOURS: searched.renewed}, count)
    sketches = sketches_of(new.only(FEATURES), job.config, index.share(table.matcher.frequencies), table.search)
    return (
        (rows_of(index, holding, count) + new + sketches).step(partial(_join_up, index.share(touched.renewed))).keep()
    )


def _contents(kind: Kind, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(kind, inbox[FEATURES].select(kind.schema.names))


def _join_up(renewed: Any, inbox: Inbox) -> Iterator[Parcel]:
    """A stored record forgets the partners that have been edited or deleted."""
    yield from (Parcel(kind, in_hash_order(inbox[kind])) for kind in (FEATURES, SKETCHES, LONE_WORDS, *_MARKS))
    if NEIGHBOURS in inbox:
        rows, is_new = inbox[NEIGHBOURS], is_among(inbox.column(NEIGHBOURS, "record_hash"), renewed.value)
        partners = as_matrix(rows["partners"])
        is_void = is_among(partners.ravel(), renewed.value).reshape(partners.shape) & ~is_new[:, None]
        yield Parcel(
            NEIGHBOURS,
            rows.set_column(rows.column_names.index("partners"), "partners", from_matrix(partners * ~is_void)),
        )
