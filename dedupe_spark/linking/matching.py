"""From both sides' compared columns to ranked links. It needs only shards, so it also runs without Spark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dedupe_spark.candidates.kinds import CANDIDATES
from dedupe_spark.candidates.lookup_stage import Lookup, candidates_of_probes
from dedupe_spark.candidates.search import SMALL_TABLE, Search, plan_search
from dedupe_spark.candidates.sources import RUNGS, Rung
from dedupe_spark.candidates.stage import as_candidates, sketches_of
from dedupe_spark.config.models import Candidates, Config
from dedupe_spark.decisions.history import ResolvedDecision
from dedupe_spark.features.keys_stage import without_void_keys
from dedupe_spark.features.kinds import FEATURES, RAW
from dedupe_spark.linking.ranking import Linking
from dedupe_spark.linking.stage import Linked, link_pairs
from dedupe_spark.pipeline import matching
from dedupe_spark.pipeline.matching import Job
from dedupe_spark.pipeline.narrowing import void_values
from dedupe_spark.pipeline.reporting import warn_of_unreadable
from dedupe_spark.scoring.habits_stage import learn_habits
from dedupe_spark.scoring.kinds import PARTNERS
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.spark.kinds import WANTED
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.selections import resharded
from dedupe_spark.spark.shards import Shards

_SMALL_FEED = 20_000  # which can afford a deep search of any master
_DEEP_BANDS, _DEEP_WINDOW, _DEEP_KEEP, _KEEP = 96, 3, 30, 10
_PAIRS_AGAINST_A_RUN = 4  # for each record, so that the sample of pairs is as large
_FEWEST_COPIES = 3
_TITLE_BANDS, _TITLE_KEEP = 48, 10


@dataclass(frozen=True)
class Request:
    feed: Shards  # RAW, under hashes that `as_feed` gave
    feed_records: int
    paired: Sequence[str]  # the fields that the feed has
    top: int = 1
    decisions: Sequence[ResolvedDecision] = ()
    membership: Shards | None = None  # of a master that is a run

    @property
    def copies(self) -> int:
        """How many identical master records to offer: a person may refuse the first."""
        return max(self.top, _FEWEST_COPIES)


def as_feed(raw: Shards, count: int) -> Shards:
    """RAW in that many shards, with each hash turned into one below 0, which no master record can have."""
    return resharded(raw, _send_inverted, count)


def link_to_records(request: Request, master: Shards, job: Job) -> Linked:
    """`master` is RAW, in as many shards as the feed. `job` counts the records of both."""
    config, normalised = job.config, matching.normalise(request.feed + master, job)
    records, frequencies = matching.keys(normalised, job).records, normalised.shared_frequencies
    warn_of_unreadable(normalised, job.progress)
    feed, master = (records.step(partial(_one_side, is_feed)) for is_feed in (True, False))
    with job.progress.stage("candidates"):
        lookups = [Lookup(config, frequencies, search := _search_for(config, job.records, request), request.copies)]
        if (title := config.main_title) in (similar := config.candidates.similar or ()) and len(similar) > 1:
            # The other fields may be written so differently on the two sides that they drown the title.
            by_title = config.model_copy(
                update={"keys": (), "candidates": Candidates(similar=(title,), all_pairs_up_to=0)}
            )
            lookups.append(
                Lookup(by_title, frequencies, replace(search, bands=min(search.bands, _TITLE_BANDS), keep=_TITLE_KEEP))
            )
        found = (
            candidates_of_probes(master + sketches_of(master, each.config, frequencies, each.search), feed, each)
            for each in lookups
        )
        paired = _paired(feed, master, sum(found, _decided(request)))
    with job.progress.stage("score") as counts:
        habits = learn_habits(paired, config, frequencies, _PAIRS_AGAINST_A_RUN * request.feed_records)
        matcher = Matcher(config, normalised.frequencies, habits, Model(), Model().unfitted(config))
        return _link(paired, matcher, request, counts)


def link_to_index(request: Request, index: Shards, matcher: Matcher, job: Job) -> Linked:
    """`index` has a run's FEATURES, SKETCHES, LONE_WORDS and VOID_KEYS, and `matcher` is that run's."""
    config, normalised = job.config, matching.normalise(request.feed, job)
    warn_of_unreadable(normalised, job.progress)
    with job.progress.stage("candidates"):
        feed = without_void_keys(normalised.records, config, void_values(index)).only(FEATURES)
        lookup = Lookup(
            config,
            index.share(matcher.frequencies),
            _search_for(matcher.config, matcher.frequencies.records, request),
            request.copies,
        )
        paired = _paired(feed, index.only(FEATURES), candidates_of_probes(index, feed, lookup) + _decided(request))
    with job.progress.stage("score") as counts:
        return _link(paired, replace(matcher, config=config, model=Model()), request, counts)


def _search_for(config: Config, records: int, request: Request) -> Search:
    """A run may pass over a weak pair, but a link must name the best that there is."""
    search = replace(plan_search(config, records), share_of_best=0, least_agreement=0)
    if is_deep := request.feed_records <= _SMALL_FEED or records <= SMALL_TABLE:
        bands = min(search.bands * search.rows, _DEEP_BANDS)
        search = replace(search, bands=bands, rows=1, window=config.candidates.window or _DEEP_WINDOW)
    return replace(search, keep=max(config.candidates.keep or (_DEEP_KEEP if is_deep else _KEEP), request.top))


def _decided(request: Request) -> Shards:
    ends = np.array([each[:2] for each in request.decisions], np.int64).reshape(-1, 2)
    rungs = np.full(len(ends), RUNGS.index(Rung.DECISION), np.int8)
    pairs = pa.table([ends[:, 0], ends[:, 1], rungs], schema=CANDIDATES.schema)
    return request.feed.scatter(as_candidates(pairs, request.feed.count))


def _paired(feed: Shards, master: Shards, candidates: Shards) -> Shards:
    partners = (master + candidates.only(WANTED)).step(_send_partners).keep().deliver()
    return feed + partners + candidates.only(CANDIDATES)


def _link(paired: Shards, matcher: Matcher, request: Request, counts: dict[str, int]) -> Linked:
    linking = Linking(matcher, request.paired, request.top, request.decisions, request.membership is not None)
    linked = link_pairs(paired, request.membership or paired.scatter([]), linking)
    counts |= {"pairs": linked.pairs, **linked.verdicts}
    return linked


def _send_inverted(inbox: Inbox) -> Iterator[Parcel]:
    inverted = ~inbox.column(RAW, "record_hash")
    return inbox.send(RAW, inbox[RAW].set_column(0, "record_hash", pa.array(inverted)), inverted)


def _one_side(is_feed: bool, inbox: Inbox) -> Iterator[Parcel]:
    yield Parcel(FEATURES, inbox[FEATURES].filter((inbox.column(FEATURES, "record_hash") < 0) == is_feed))


def _send_partners(inbox: Inbox) -> Iterator[Parcel]:
    if WANTED in inbox:
        yield from inbox.answer(PARTNERS, inbox.chunked(FEATURES), to_self=True)
