"""Each matching stage as the pipeline runs it: with its settings, timed, and with its counts in the report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.candidates.estimate_stage import check_budget, estimate_sources
from dedupe_spark.candidates.search import plan_search
from dedupe_spark.candidates.stage import Proposed, find_candidates, sketching
from dedupe_spark.clustering import consistency_stage
from dedupe_spark.clustering.components_stage import choose_method, find_components
from dedupe_spark.clustering.consistency_stage import Clustered
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.decisions.stage import score_decisions
from dedupe_spark.embeddings.stage import embed
from dedupe_spark.features import keys_stage, normalise_stage
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.keys_stage import Keyed
from dedupe_spark.features.normalise_stage import Normalised
from dedupe_spark.pipeline.job import Job
from dedupe_spark.publishing.run_folder import CANDIDATES_TABLE, COMPONENTS_TABLE, FEATURES_TABLE, NEIGHBOURS_TABLE
from dedupe_spark.scoring import stage as scoring
from dedupe_spark.scoring.key_checks import Doubt, contradicted_values
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.pair_counts import PairCounts
from dedupe_spark.scoring.verdicts import Verdict


@dataclass(frozen=True)
class Scored:
    matcher: Matcher
    features: DataFrame
    neighbours: DataFrame
    judged: DataFrame  # by the keys and rules
    counts: PairCounts
    doubts: list[Doubt]

    @property
    def records(self) -> DataFrame:
        """What it takes to judge any pair of them."""
        return scoring.compared_part(self.features, self.neighbours)


@dataclass(frozen=True)
class Linked:
    pairs: DataFrame  # the judged ones and the decided ones, with any `person`
    decided: DataFrame | None
    components: DataFrame
    links: int


def normalise(raw: DataFrame, job: Job) -> Normalised:
    raw = embed(job.work, raw, job.config, job.options.cache, job.progress)
    with job.progress.stage("normalise"):
        return normalise_stage.normalise(job.work, raw, job.config, job.records)


def count_frequencies(normalised: Normalised, job: Job) -> Frequencies:
    with job.progress.stage("frequencies"):
        return normalise_stage.count_frequencies(normalised.records, job.config, job.records)


def group_by_keys(normalised: Normalised, frequencies: Frequencies, job: Job) -> Keyed:
    """Gives the features, with their sketches."""
    with job.progress.stage("keys") as counts:
        sketch = sketching(job.config, frequencies, plan_search(job.config, job.records))
        keyed = keys_stage.group_by_keys(job.work, normalised.records, job.config, then=sketch)
        keyed = keys_stage.with_findings(
            job.work, keyed, job.keep(keyed.features, FEATURES_TABLE), normalised.raw, job.config
        )
        job.work.release(normalised.kept)
        counts["values_set_aside"] = len(keyed.set_aside)
    job.progress.stages.setdefault("normalise", {}).update(counts)  # where released reports have it
    return keyed


def propose_pairs(features: DataFrame, frequencies: Frequencies, job: Job) -> Proposed:
    with job.progress.stage("candidates") as counts:
        search = plan_search(job.config, job.records)
        if job.config.candidates.max_pairs:
            check_budget(estimate_sources(job.work, features, job.config, frequencies, search), job.records, job.config)
        counts |= {"bands": search.bands, "rows": search.rows}
        return find_candidates(job.work, features, job.records, job.config, frequencies, search)


def score(features: DataFrame, candidates: DataFrame, frequencies: Frequencies, job: Job) -> Scored:
    """Learn the table's habits, compare the pairs, fit the score to them, and judge them."""
    with job.progress.stage("score") as counts:
        matcher = Matcher.unfitted(job.config, frequencies, job.options.model)
        matcher = replace(matcher, habits=scoring.learn_habits(job.work, features, candidates, matcher))
        scored = score_with(matcher, features, candidates, job, is_fitted=False)
        counts |= scored.counts.as_reported()
        return scored


def score_with(
    matcher: Matcher,
    features: DataFrame,
    candidates: DataFrame,
    job: Job,
    *,
    is_fitted: bool = True,
    earlier: DataFrame | None = None,
) -> Scored:
    """`earlier` are STRENGTHS that still count."""
    work, comparison = job.work, scoring.comparison_of(matcher, features, keep_distinct=job.options.keep_distinct)
    compared = scoring.compare(work, features, candidates, comparison)
    neighbours = job.keep(scoring.find_neighbours(work, features, compared, earlier), NEIGHBOURS_TABLE)
    fit = matcher.fit if is_fitted else scoring.fit_to_table(compared, neighbours, comparison)
    doubts = scoring.doubts_of_keys(compared, job.config)
    matcher = replace(matcher, fit=fit, contradicted=contradicted_values(doubts, matcher.contradicted))
    judged = job.keep(scoring.judge(work, compared, neighbours, comparison, matcher), CANDIDATES_TABLE)
    work.release(compared)
    return Scored(matcher, features, neighbours, judged, scoring.count_pairs(judged, job.config), doubts)


def link(scored: Scored, decisions: Sequence[ResolvedDecision], job: Job) -> Linked:
    """Add people's decisions to the judged pairs, and find the components of the duplicates among them."""
    with job.progress.stage("components") as counts:
        decided = score_decisions(job.work, scored.records, decisions, scored.matcher) if decisions else None
        pairs = scored.judged.withColumn("person", F.lit(None).cast("string"))
        pairs = pairs if decided is None else pairs.unionByName(decided)
        links = scored.counts.by_verdict.get(Verdict.DUPLICATE, 0) + sum(
            each.verdict is Verdict.DUPLICATE for each in decisions
        )
        method = choose_method(
            job.work.spark, job.options.components, links, job.progress, fetches_jar=job.options.fetches_jar
        )
        counts |= {"links": links, "method": method}
        found = find_components(job.work, pairs.where(scoring.has_verdict(job.config, Verdict.DUPLICATE)), method)
        return Linked(pairs, decided, job.keep(found, COMPONENTS_TABLE), links)


def make_consistent(scored: Scored, linked: Linked, job: Job) -> Clustered:
    with job.progress.stage("consistency") as counts:
        clustered = consistency_stage.make_consistent(
            job.work,
            scored.records,
            linked.pairs,
            linked.components,
            scored.matcher,
            keep_distinct=job.options.keep_distinct,
        )
        for name in ("clusters", "clustered_records", "links_cut", "review_pairs", "largest_cluster"):
            counts[name] = getattr(clustered.counts, name)
        return clustered
