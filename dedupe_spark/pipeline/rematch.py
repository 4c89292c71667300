"""Match again what some changes touch, with what the last full run learnt of the table."""

from dataclasses import dataclass, replace

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.candidates.lookup import Lookup
from dedupe_spark.candidates.lookup_stage import records_near
from dedupe_spark.candidates.search import Search, plan_search
from dedupe_spark.candidates.sources import CANDIDATES, RUNGS, Rung
from dedupe_spark.candidates.stage import Proposed, find_candidates, with_sketches
from dedupe_spark.clustering.components_stage import MOST_DRIVER_LINKS, find_components
from dedupe_spark.clustering.touched_stage import clear_of, find_touched, stranded_by, united, within
from dedupe_spark.features import keys_stage
from dedupe_spark.features.keys_stage import Keyed
from dedupe_spark.features.normalise_stage import Normalised, raw_of, with_terms_of
from dedupe_spark.pipeline import matching
from dedupe_spark.pipeline.changes import Effect, Effects
from dedupe_spark.pipeline.continuity import LoadedDecisions
from dedupe_spark.pipeline.job import Context, Job, partitions_for
from dedupe_spark.pipeline.matching import Scored
from dedupe_spark.publishing.finished import FinishedRun, Snapshot
from dedupe_spark.publishing.run_folder import CANDIDATES_TABLE, COMPONENTS_TABLE, FEATURES_TABLE, NEIGHBOURS_TABLE
from dedupe_spark.records.records import Records
from dedupe_spark.scoring.stage import strengths_in
from dedupe_spark.spark.columns import ends_of_pairs, with_hashed_ends
from dedupe_spark.spark.driver import frame_of
from dedupe_spark.spark.work_area import WorkArea

MOST_SEARCHED_WHOLE = 20_000  # records; a look-up among so few would cost more than it saves


@dataclass(frozen=True)
class Searched:
    """The new records, matched among those near them. A set of records is a frame of `record_hash`."""

    normalised: Normalised  # the new ones alone
    keyed: Keyed
    proposed: Proposed
    scored: Scored  # the pairs of the renewed ones
    hopeless_count: int  # of those pairs
    renewed: DataFrame  # the new records and their copies
    altered: DataFrame  # stored records with a value that the new ones have made too common


@dataclass(frozen=True)
class Touched:
    void: DataFrame  # the records whose stored pairs are dropped
    everyone: DataFrame  # those, and all that are clustered again
    records: Records  # those of them that are still there
    features: DataFrame  # of the whole table, as stored
    open_pairs: DataFrame  # the stored ones that are scored again
    job: Job


def fresh_records(earlier: FinishedRun, effects: Effects, work: WorkArea) -> DataFrame:
    """Those that must look for partners: the new and edited ones, and any that have lost their tie to others."""
    fresh = effects.of(Effect.INSERTED, Effect.EDITED)
    if earlier.snapshot:
        changed = effects.of(Effect.INSERTED, Effect.EDITED, Effect.DELETED)
        fresh = united(fresh, stranded_by(earlier.tables[CANDIDATES_TABLE], changed))
        if earlier.snapshot.unsettled is not None:
            fresh = united(fresh, earlier.snapshot.unsettled)
    return work.keep(_without(fresh, effects.of(Effect.DELETED)), "fresh")


def search(earlier: FinishedRun, records: Records, effects: Effects, fresh: DataFrame, job: Job) -> Searched:
    """Find and score candidates as a full run does, among the fresh records and those near them."""
    snapshot = earlier.require_snapshot()
    work, config, gone = job.work, job.config, effects.of(Effect.DELETED)
    of_fresh = _for_some(job, snapshot, fresh.count())
    raw = work.keep(_among(raw_of(records, config), fresh), "raw")
    normalised = matching.normalise(raw, replace(of_fresh, options=replace(job.options, cache=None)))
    with job.progress.stage("lookup") as counts:
        nearby = work.keep(
            _with_those_near(earlier.tables[FEATURES_TABLE], normalised, united(fresh, gone), earlier, job), "nearby"
        )
        job = _for_some(job, snapshot, nearby.count())
        counts["searched"] = job.records - of_fresh.records
    with job.progress.stage("keys") as counts:
        keyed = keys_stage.group_by_keys(job.work, nearby, config, snapshot.limits)
        keyed = keys_stage.with_findings(work, keyed, work.keep(keyed.features, "features"), normalised.raw, config)
        counts["values_set_aside"] = len(keyed.set_aside)
    with job.progress.stage("candidates") as counts:
        # With the words that the snapshot lacks, by which two new records may meet.
        frequencies, plan = with_terms_of(keyed.features, config, snapshot.matcher.frequencies), _search_of(snapshot)
        sketched = work.keep(with_sketches(keyed.features, config, frequencies, plan), "sketched")
        proposed = find_candidates(job.work, sketched, job.records, config, frequencies, plan)
        contents = keyed.features.select("record_hash", "content")
        copies = contents.join(_among(contents, fresh).where("content != 0").select("content"), "content", "semi")
        renewed = work.keep(united(fresh, copies), "renewed")
        altered = contents.subtract(nearby.select(*contents.columns))
        scored = matching.score_with(snapshot.matcher, keyed.features, _new_pairs(proposed.pairs, renewed, job), job)
        counts |= {"bands": plan.bands, "rows": plan.rows}
    return Searched(
        normalised, keyed, proposed, scored, scored.judged.where("NOT is_live").count(), renewed, united(altered)
    )


def find_touched_records(
    earlier: FinishedRun,
    records: Records,
    searched: Searched,
    effects: Effects,
    decisions: LoadedDecisions,
    context: Context,
    job: Job,
) -> Touched:
    """Follow the changes to all that they can affect, and store the table's features as they now are."""
    snapshot = earlier.require_snapshot()
    work, stored, gone = job.work, earlier.tables, effects.of(Effect.DELETED)
    with job.progress.stage("touch") as counts:
        void, rewritten = work.keep(united(searched.renewed, gone), "void"), united(searched.renewed, searched.altered)
        met = united(
            ends_of_pairs(searched.scored.judged.where("is_live")), searched.altered, effects.of(Effect.RESTATED)
        )
        named = frame_of(work.spark, pa.table({"record_hash": pa.array(decisions.record_hashes.values(), pa.int64())}))
        if earlier.state.departed is not None:
            named = united(named, ends_of_pairs(with_hashed_ends(earlier.state.departed, records.salt)))
        everyone = find_touched(work, stored[CANDIDATES_TABLE], stored[COMPONENTS_TABLE], void, met, named)
        some = work.keep(_among(records.frame, everyone), "records")
        counts["records"] = count = some.count()
        new = with_sketches(
            _among(searched.keyed.features, rewritten), job.config, snapshot.matcher.frequencies, _search_of(snapshot)
        )
        features = context.store(
            {FEATURES_TABLE: _without(stored[FEATURES_TABLE], united(rewritten, gone)).unionByName(new)}
        )
        still_open = work.keep(
            within(clear_of(stored[CANDIDATES_TABLE].where("is_live").select(*CANDIDATES.names), void), everyone),
            "open",
        )
    return Touched(
        void,
        everyone,
        replace(records, frame=some, count=count),
        features[FEATURES_TABLE],
        still_open,
        _for_some(job, snapshot, count),
    )


def score_touched(earlier: FinishedRun, searched: Searched, touched: Touched) -> Scored:
    """Score the live pairs of the touched records. A stored record forgets the partners that are edited or deleted."""
    job = touched.job
    with job.progress.stage("score") as counts:
        pairs = touched.open_pairs.union(searched.scored.judged.where("is_live").select(*CANDIDATES.names))
        pairs = job.work.keep(pairs.groupBy("left", "right").agg(F.min("rung").alias("rung")), "proposed")
        stored = strengths_in(_without(_among(earlier.tables[NEIGHBOURS_TABLE], touched.everyone), touched.void))
        known = stored.join(touched.void.toDF("partner"), "partner", "anti").unionByName(
            strengths_in(_among(searched.scored.neighbours, searched.renewed))
        )
        features = job.work.keep(_among(touched.features, touched.everyone), "features")
        scored = matching.score_with(earlier.require_snapshot().matcher, features, pairs, job, earlier=known)
        counts |= scored.counts.as_reported()
        return scored


def _with_those_near(table: DataFrame, new: Normalised, stale: DataFrame, earlier: FinishedRun, job: Job) -> DataFrame:
    """The features of the new records, by what the table has set aside, and of the stored ones near them."""
    snapshot = earlier.require_snapshot()
    config = job.config
    frequencies = snapshot.matcher.frequencies
    plan = _search_of(snapshot)
    current = _without(table, stale)
    probes = keys_stage.without_void_values(job.work, new.records, table, config)
    if earlier.state.records.count > MOST_SEARCHED_WHOLE:
        # Twice as many as a run keeps, since a stored record may choose a new one that would not choose it.
        lookup = Lookup(config, frequencies, replace(plan, keep=2 * plan.keep))
        sketched = with_sketches(probes, config, frequencies, plan)
        sketched = job.work.keep(sketched, "probes")
        probes = sketched.select(*probes.columns)
        current = _among(current, records_near(job.work, current, sketched, lookup))
    return probes.union(current.select(*probes.columns))


def _new_pairs(pairs: DataFrame, renewed: DataFrame, job: Job) -> DataFrame:
    """Those of a renewed record, and those of a key that leads to one. A stored chain may be broken without them."""
    keyed = pairs.where(F.col("rung").isin(RUNGS.index(Rung.EXACT), RUNGS.index(Rung.NORMALISED)))
    chains = find_components(job.work, keyed, "driver" if 2 * job.records <= MOST_DRIVER_LINKS else "executors")
    holders = chains.join(_among(chains, renewed).select("component"), "component", "semi")
    return job.work.keep(pairs.subtract(clear_of(pairs, renewed).subtract(within(keyed, united(holders)))), "proposed")


def _search_of(snapshot: Snapshot) -> Search:
    return plan_search(snapshot.matcher.config, snapshot.records)


def _for_some(job: Job, snapshot: Snapshot, records: int) -> Job:
    """For some of the table's records, or as many like them."""
    partitions = partitions_for(records, snapshot.partitions * records / max(snapshot.records, records, 1))
    return replace(job, work=replace(job.work, partitions=partitions), records=records)


def _among(rows: DataFrame, records: DataFrame) -> DataFrame:
    return rows.join(records, "record_hash", "semi")


def _without(rows: DataFrame, records: DataFrame) -> DataFrame:
    return rows.join(records, "record_hash", "anti")
