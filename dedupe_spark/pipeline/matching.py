"""Each matching stage as the pipeline runs it: with its settings, timed, and with its counts in the report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from dedupe_spark.candidates.estimate_stage import check_budget, estimate_sources
from dedupe_spark.candidates.kinds import CROWDED, SKETCHES
from dedupe_spark.candidates.search import plan_search
from dedupe_spark.candidates.stage import find_candidates, sketches_of
from dedupe_spark.clustering import components_stage
from dedupe_spark.clustering.components_stage import ComponentMethod
from dedupe_spark.clustering.consistency_stage import Clustered, make_consistent
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.decisions.stage import score_decisions, with_decided
from dedupe_spark.embeddings.stage import embed
from dedupe_spark.features import normalise_stage
from dedupe_spark.features.keys_stage import Keyed, group_by_keys
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.features.normalise_stage import Normalised
from dedupe_spark.progress import Progress
from dedupe_spark.scoring import stage as scoring_stage
from dedupe_spark.scoring.habits_stage import learn_habits
from dedupe_spark.scoring.key_checks import Doubt, contradicted_values
from dedupe_spark.scoring.kinds import NEIGHBOURS
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.stage import Compared, Judged, Scoring
from dedupe_spark.scoring.verdicts import Verdict
from dedupe_spark.spark.shards import Shards
from dedupe_spark.storage.workspace import Folder


@dataclass(frozen=True)
class Options:
    """What a caller chooses outside the config."""

    keep_distinct: bool = False
    components: ComponentMethod = "auto"
    fetches_jar: bool = False  # whether GraphFrames may be added to the session, if the graph needs it
    model: Model = field(default_factory=Model)
    cache: Folder | None = None  # for what outlives the run


@dataclass(frozen=True)
class Job:
    """What every stage is given."""

    config: Config
    records: int
    options: Options = field(default_factory=Options)
    progress: Progress = field(default_factory=Progress)


@dataclass(frozen=True)
class Proposed:
    pairs: Shards  # CANDIDATES and WANTED
    crowded: pa.Table  # CROWDED
    sketches: Shards  # SKETCHES and LONE_WORDS


@dataclass(frozen=True)
class Scored:
    shared_matcher: Any
    records: Shards  # FEATURES and NEIGHBOURS
    judged: Judged  # by the keys and rules
    pairs: Shards  # those, with people's decisions
    decided: pa.Table | None  # DECIDED
    verdicts: Counter[str]  # how many pairs have each, by a rule or by a person
    doubts: list[Doubt]

    @property
    def matcher(self) -> Matcher:
        return self.shared_matcher.value


@dataclass(frozen=True)
class Grouped:
    """The stages that depend on the threshold and on people's decisions."""

    scored: Scored
    components: Shards  # COMPONENTS
    clustered: Clustered


@dataclass(frozen=True)
class Matched(Grouped):
    """With the stages before them."""

    normalised: Normalised
    keyed: Keyed
    proposed: Proposed

    @property
    def index(self) -> Shards:
        """All that `INDEX_KINDS` lists."""
        return (
            self.scored.records + self.scored.judged.pairs + self.proposed.sketches + self.keyed.junk + self.components
        )


def normalise(raw: Shards, job: Job) -> Normalised:
    raw = embed(raw, job.config, job.options.cache, job.progress)
    with job.progress.stage("normalise"):
        return normalise_stage.normalise(raw, job.config, job.records)


def keys(normalised: Normalised, job: Job) -> Keyed:
    with job.progress.stage("keys") as counts:
        keyed = group_by_keys(normalised.raw, normalised.records, job.config)
        counts["values_set_aside"] = len(keyed.set_aside)
    job.progress.stages["normalise"] |= counts  # where released reports have it
    return keyed


def candidates(normalised: Normalised, keyed: Keyed, job: Job) -> Proposed:
    config, frequencies = job.config, normalised.shared_frequencies
    with job.progress.stage("candidates") as counts:
        search = plan_search(config, job.records)
        if config.candidates.max_pairs:
            check_budget(estimate_sources(keyed.records, config, frequencies, search), job.records, config)
        sketches = sketches_of(keyed.records, config, frequencies, search).keep()
        pairs = find_candidates(keyed.records + sketches.only(SKETCHES), config, frequencies, search)
        counts |= {"bands": search.bands, "rows": search.rows}
        return Proposed(pairs, pairs.collect(CROWDED)[CROWDED], sketches)


def score(
    normalised: Normalised, keyed: Keyed, proposed: Proposed, decisions: Sequence[ResolvedDecision], job: Job
) -> Scored:
    config, model = job.config, job.options.model
    with job.progress.stage("score") as counts:
        frequencies = normalised.shared_frequencies
        paired = scoring_stage.with_partners(keyed.records, proposed.pairs)
        habits = learn_habits(paired, config, frequencies, job.records)
        compared = scoring_stage.compare(
            paired,
            keyed.records,
            proposed.pairs,
            Scoring(config, frequencies, habits, model, job.options.keep_distinct),
        )
        fit = scoring_stage.fit_to_table(compared, config, model, job.records)
        doubts = scoring_stage.doubts_of_keys(compared, config)
        matcher = Matcher(config, normalised.frequencies, habits, model, fit, contradicted_values(doubts))
        scored = _judged(keyed.records, compared, matcher, doubts, decisions, job)
        counts |= scored.judged.counts.as_reported()
        return scored


def score_again(
    records: Shards, candidates: Shards, matcher: Matcher, decisions: Sequence[ResolvedDecision], job: Job
) -> Scored:
    """Score with what an earlier run learnt. `records` has FEATURES, and any NEIGHBOURS that still count."""
    features = records.only(FEATURES)
    scoring = Scoring(
        job.config, records.share(matcher.frequencies), matcher.habits, matcher.model, job.options.keep_distinct
    )
    compared = scoring_stage.compare(scoring_stage.with_partners(features, candidates), records, candidates, scoring)
    doubts = scoring_stage.doubts_of_keys(compared, job.config)
    matcher = replace(matcher, contradicted=contradicted_values(doubts, matcher.contradicted))
    return _judged(features, compared, matcher, doubts, decisions, job)


def _judged(
    features: Shards,
    compared: Compared,
    matcher: Matcher,
    doubts: list[Doubt],
    decisions: Sequence[ResolvedDecision],
    job: Job,
) -> Scored:
    shared = features.share(matcher)
    judged = scoring_stage.judge(compared, shared, keep_distinct=job.options.keep_distinct)
    compared.pairs.release()
    return with_decisions(features + compared.neighbours.only(NEIGHBOURS), judged, shared, doubts, decisions)


def with_decisions(
    records: Shards, judged: Judged, shared: Any, doubts: list[Doubt], decisions: Sequence[ResolvedDecision]
) -> Scored:
    """`records` has FEATURES and NEIGHBOURS, and `shared` the matcher."""
    matcher = shared.value
    decided = score_decisions(records, decisions, matcher) if decisions else None
    pairs = with_decided(judged.pairs, decided, matcher) if decisions else judged.pairs
    verdicts = Counter(judged.counts.by_verdict) + Counter[str](decision.verdict for decision in decisions)
    return Scored(shared, records, judged, pairs, decided, verdicts, doubts)


def components(scored: Scored, job: Job) -> Shards:
    with job.progress.stage("components") as counts:
        links = scored.verdicts[Verdict.DUPLICATE]
        method = components_stage.choose_method(
            scored.pairs, job.options.components, links, job.progress, fetches_jar=job.options.fetches_jar
        )
        counts |= {"links": links, "method": method}
        return components_stage.find_components(scored.pairs, method)


def consistency(scored: Scored, components: Shards, job: Job) -> Clustered:
    with job.progress.stage("consistency") as counts:
        clustered = make_consistent(
            scored.records, scored.pairs, components, scored.shared_matcher, keep_distinct=job.options.keep_distinct
        )
        for name in ("clusters", "clustered_records", "links_cut", "review_pairs", "largest_cluster"):
            counts[name] = getattr(clustered, name)
        return clustered
