"""Match again what some changes touch, with what the last full run learnt of the table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, distinct, is_in, positions_in, to_numpy
from dedupe_spark.candidates.kinds import CANDIDATES, CROWDED, LONE_WORDS, SKETCHES
from dedupe_spark.candidates.stage import find_candidates, sketches_of
from dedupe_spark.clustering.touched_stage import Touched, copies_behind, find_touched, pairs_among
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.features.keys_stage import Keyed, group_by_keys
from dedupe_spark.features.kinds import FEATURES, JUNK, NORMALISED, RAW, VOID_KEYS
from dedupe_spark.features.normalise_stage import Normalised, with_terms_of
from dedupe_spark.features.raw import in_hash_order
from dedupe_spark.pipeline import matching
from dedupe_spark.pipeline.matching import Job, Matched, Proposed
from dedupe_spark.pipeline.narrowing import Indexed, narrow
from dedupe_spark.scoring.kinds import NEIGHBOURS
from dedupe_spark.scoring.pair_counts import TALLY, PairCounts, count_verdicts
from dedupe_spark.spark.kinds import HASH, RECORD, Kind, declare
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.selections import rows_of, to_count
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
    touched: Array
    pair_counts: PairCounts  # of the whole table


@dataclass(frozen=True)
class _Searched:
    keyed: Keyed  # of the new records and those near them
    marks: Shards  # the JUNK and VOID_KEYS that the new records have from the table
    pairs: pa.Table  # the new CANDIDATES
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
    fresh = np.setdiff1d(np.append(changed.renewed, copies_behind(table.index, former)), changed.deleted)
    if len(fresh) > MOST_CHANGED:
        raise TooManyChanges
    of_fresh = replace(job, records=len(fresh), options=replace(job.options, cache=None))
    normalised = matching.normalise(raw_of(fresh, table.shards_for(len(fresh))), of_fresh)
    searched = _search(table, normalised, fresh, changed.deleted, of_fresh)
    with job.progress.stage("touch") as counts:
        ends = (to_numpy(searched.pairs[side]) for side in ("left", "right"))
        met = np.concatenate((*ends, searched.altered, changed.restated))
        touched = find_touched(table.index, np.union1d(searched.renewed, changed.deleted), met, named)
        if len(touched.everyone) > MOST_TOUCHED:
            raise TooManyChanges
        counts["records"] = present = len(touched.everyone) - len(changed.deleted)
        gathered, pairs = _gather(table, searched, fresh, touched, job)
        untouched = pairs.collect(TALLY)[TALLY]
    job = replace(job, records=present)
    keyed = replace(searched.keyed, records=gathered.only(FEATURES), junk=gathered.only(*_MARKS))
    proposed = Proposed(pairs, searched.crowded, gathered.only(SKETCHES, LONE_WORDS))
    scored = matching.score_again(gathered.only(FEATURES, NEIGHBOURS), pairs, table.matcher, decided, job)
    components = matching.components(scored, job)
    matched = Matched(normalised, keyed, proposed, scored, components, matching.consistency(scored, components, job))
    whole = count_verdicts(pa.concat_tables((untouched, scored.judged.counts.tally)), job.config)
    return Rematched(matched, touched.everyone, whole)


def _search(table: Indexed, normalised: Normalised, fresh: Array, deleted: Array, job: Job) -> _Searched:
    """Find candidates as a full run does, among the new records and those near them."""
    narrowed = narrow(table, normalised, np.union1d(fresh, deleted), job)
    with job.progress.stage("keys") as counts:
        records = (narrowed.new.only(FEATURES) + narrowed.near).step(_as_normalised).keep()
        earlier = records.collect(_EARLIER_CONTENTS)[_EARLIER_CONTENTS]
        keyed = group_by_keys(to_count(normalised.raw, (RAW,), records.count), records, job.config, table.limits)
        counts["values_set_aside"] = len(keyed.set_aside)
    with job.progress.stage("candidates") as counts:
        # With the words that the snapshot lacks, by which two new records may meet.
        frequencies = records.share(with_terms_of(keyed.records, job.config, table.matcher.frequencies))
        candidates = find_candidates(keyed.records, job.config, frequencies, search := table.search)
        found = (candidates + keyed.records.step(_contents)).collect(CANDIDATES, CROWDED, _CONTENTS)
        record_hashes, content = (found.column(_CONTENTS, name) for name in _CONTENTS.schema.names)
        is_fresh = is_in(record_hashes, fresh)
        renewed = record_hashes[is_fresh | (is_in(content, content[is_fresh]) & (content != 0))]
        is_altered = content != to_numpy(earlier["content"])[positions_in(earlier["record_hash"], record_hashes)]
        is_new = is_in(found.column(CANDIDATES, "left"), renewed) | is_in(found.column(CANDIDATES, "right"), renewed)
        counts |= {"bands": search.bands, "rows": search.rows}
    pairs, marks = found[CANDIDATES].filter(is_new), narrowed.new.only(*_MARKS)
    return _Searched(keyed, marks, pairs, found[CROWDED], renewed, record_hashes[is_altered])


def _gather(table: Indexed, searched: _Searched, fresh: Array, touched: Touched, job: Job) -> tuple[Shards, Shards]:
    """All that is known of each touched record, whether stored or new; and the pairs between them."""
    index, count = table.index, table.shards_for(len(touched.everyone))
    rewritten = distinct(np.concatenate((searched.renewed, searched.altered)))
    deleted = np.setdiff1d(touched.renewed, rewritten, assume_unique=True)

    def others_than(*some: Array) -> Array:
        return touched.everyone[~is_in(touched.everyone, np.concatenate(some))]

    holding = dict.fromkeys((FEATURES, SKETCHES, LONE_WORDS), others_than(rewritten, deleted))
    holding |= dict.fromkeys(_MARKS, others_than(fresh, deleted)) | {NEIGHBOURS: others_than(touched.unsettled)}
    made = searched.keyed.records + searched.keyed.junk + searched.marks
    new = rows_of(made, dict.fromkeys((FEATURES, *_MARKS), rewritten), count)
    sketches = sketches_of(new.only(FEATURES), job.config, index.share(table.matcher.frequencies), table.search)
    gathered = (rows_of(index, holding, count) + new + sketches).step(partial(_join_up, list(holding))).keep()
    return gathered, pairs_among(index, index.scatter([Parcel(CANDIDATES, searched.pairs)]), touched, job.config, count)


def _as_normalised(inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(NORMALISED, inbox[FEATURES])
    yield Parcel(_EARLIER_CONTENTS, inbox[FEATURES].select(_CONTENTS.schema.names))


def _contents(inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(_CONTENTS, inbox[FEATURES].select(_CONTENTS.schema.names))


def _join_up(kinds: Sequence[Kind], inbox: Inbox) -> Iterator[Parcel]:
    return (Parcel(kind, in_hash_order(inbox[kind])) for kind in kinds)
