"""What the job finds among some records whatever people decide. From it the review page foresees the next run."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, is_in, positions_in, to_numpy
from dedupe_spark.clustering.clusters import cluster_labels, precedence
from dedupe_spark.clustering.consistency import component_labels
from dedupe_spark.pages.cast import Cast
from dedupe_spark.publishing.run_folder import CANDIDATES_TABLE, DEPARTED_TABLE, FEATURES_TABLE
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.records.key import RecordKey, ends_of
from dedupe_spark.scoring.pair_rows import CUT, DEPARTED, all_outcomes, says
from dedupe_spark.scoring.verdicts import Verdict


class Tie(NamedTuple):
    """Two records, by their numbers in the cast, that a run asks about if they are apart and no person has said so."""

    left: int
    right: int
    score: float | None
    reason: int  # for asking, as a position in `all_outcomes`
    turn: int | None  # of a link among the links; several may share one. None if the two are no duplicates


@dataclass(frozen=True)
class Evidence:
    ties: list[Tie]
    bases: list[str | int]  # for each record, a name for the cluster that it would have if nobody had decided anything
    first_copies: list[int]  # for each record, the number of the one that has the links of both


class _Pairs(NamedTuple):
    left: Array
    right: Array
    outcomes: Array
    scores: Array

    def only(self, chosen: Array) -> "_Pairs":
        return _Pairs(*(each[chosen] for each in self))


def evidence_among(run: StoredRun, cast: Cast, decided: Collection[RecordKey]) -> Evidence:
    """`decided` are the records that the run's decisions name."""
    rows = run.rows_where(CANDIDATES_TABLE, "left", cast.record_hashes, ["left", "right", "outcome", "score"])
    left, right = (positions_in(cast.record_hashes, rows[side]) for side in ("left", "right"))
    pairs = _Pairs(left, right, to_numpy(rows["outcome"]), to_numpy(rows["score"])).only(right >= 0)
    links, doubts = (pairs.only(says(pairs.outcomes, run.config, each)) for each in (Verdict.DUPLICATE, Verdict.REVIEW))
    features = run.rows_where(FEATURES_TABLE, "record_hash", cast.record_hashes, ["record_hash", "content"])
    content = to_numpy(features.sort_by("record_hash")["content"])
    keys = precedence(content[links.left] == content[links.right], links.outcomes, links.scores, run.config)
    turns = np.unique(np.column_stack(keys[::-1]), axis=0, return_inverse=True)[1].ravel().tolist()
    cut = np.full(len(turns), all_outcomes(run.config).index(CUT))
    ties = [
        *_ties(links._replace(outcomes=cut), turns),
        *_ties(doubts, [None] * len(doubts.left)),
        *_parted_by_edits(run, cast),
    ]
    return Evidence(ties, _bases(run, cast, links, decided), _first_copies(cast, content))


def _ties(pairs: _Pairs, turns: Collection[int | None]) -> Iterator[Tie]:
    scores = pairs.scores.astype(float).round(6)
    return map(Tie, pairs.left.tolist(), pairs.right.tolist(), scores.tolist(), pairs.outcomes.tolist(), turns)


def _parted_by_edits(run: StoredRun, cast: Cast) -> Iterator[Tie]:
    reason = all_outcomes(run.config).index(DEPARTED)
    rows = run.folder.read(DEPARTED_TABLE) if run.manifest["departed"] else pa.table({})
    for one, other in map(ends_of, rows.to_pylist()):
        if one in cast.numbers and other in cast.numbers:
            yield Tie(cast.numbers[one], cast.numbers[other], None, reason, None)


def _bases(run: StoredRun, cast: Cast, links: _Pairs, decided: Collection[RecordKey]) -> list[str | int]:
    """No table keeps the clusters that decisions have changed, so those around a decided record are found anew."""
    bases: list[str | int] = [each.cluster_id for each in cast.records]
    if not (named := [at for at, each in enumerate(cast.records) if each.has_whole_component and each.key in decided]):
        return bases
    components = component_labels(len(bases), links.left, links.right)
    is_redone = is_in(components, components[named])
    redone, links = np.flatnonzero(is_redone), links.only(is_redone[links.left])
    labels = np.arange(len(redone))
    if len(links.left):
        left, right = np.searchsorted(redone, (links.left, links.right))
        records = run.features(cast.record_hashes[redone])
        labels = cluster_labels(records, left, right, links.outcomes, links.scores, run.matcher)
    for number, base in zip(redone.tolist(), redone[labels].tolist(), strict=True):
        bases[number] = base
    return bases


def _first_copies(cast: Cast, content: Array) -> list[int]:
    firsts: dict[tuple[int, int], int] = {}
    return [
        firsts.setdefault((same, record.component), number) if same else number
        for number, (same, record) in enumerate(zip(content.tolist(), cast.records, strict=True))
    ]
