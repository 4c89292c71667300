"""The accuracy that other thresholds would give, after clustering: the run's scored pairs, clustered again here."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, distinct, is_in, positions_in, to_numpy
from dedupe_spark.clustering.clusters import Decided, cluster_labels, with_links_of_copies
from dedupe_spark.clustering.consistency import component_labels
from dedupe_spark.config.models import Config
from dedupe_spark.evaluation.truth import Truth
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.scoring.pair_rows import BY_PERSON, all_outcomes, says
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.verdicts import UNSETTLED, Verdict, judge, under_threshold

MOST_SWEPT = 50_000  # records
_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def sweep(run: RunReader, truth: Truth) -> list[dict[str, Any]]:
    """Over the records that have truth, or over those with the lowest hashes, which are as good as a random sample."""
    thresholds = sorted({*_THRESHOLDS, *([] if run.config.threshold is None else [run.config.threshold])})
    record_hashes, swept = truth.records.record_hash.to_numpy(), np.arange(min(len(truth.records), MOST_SWEPT))
    graph, rows = _Graph(run, record_hashes[swept], thresholds[0]), []
    for threshold in thresholds:
        clusters = graph.clusters_of(record_hashes, run.recipe.at_threshold(threshold).applied)
        rows.append({"threshold": threshold, **truth.counts(clusters).only(swept).accuracy()})
    return rows


class _Graph:
    """The components that some records have at the lowest threshold."""

    def __init__(self, run: RunReader, seeds: Array, lowest: float) -> None:
        self._run, self._decisions = run, run.resolved_decisions()
        is_link = np.array([outcome.verdict == Verdict.DUPLICATE for outcome in run.outcomes])
        pairs = run.candidates_where(
            lambda some: is_link[to_numpy(some["outcome"])] | (to_numpy(some["score"]) >= np.float32(lowest))
        )
        ends = np.concatenate((_ends(pairs), self._joined_by_people()), axis=1)
        linked = distinct(ends.ravel())
        components = component_labels(len(linked), *np.searchsorted(linked, ends)) if len(linked) else linked
        self._hashes = linked[is_in(components, components[is_in(linked, seeds)])]
        self._pairs = pairs.filter(is_in(to_numpy(pairs["left"]), self._hashes))

    def clusters_of(self, record_hashes: Array, config: Config) -> Array:
        """The lowest hash in each record's cluster. One that is not in the graph counts as alone."""
        if not len(self._hashes):
            return record_hashes
        at = positions_in(self._hashes, record_hashes)
        return np.where(at >= 0, self._hashes[self._labels(config)][at], record_hashes)

    def _labels(self, config: Config) -> Array:
        links, records = self._links(config), self._records
        ends = np.searchsorted(self._hashes, np.concatenate((_ends(links), self._held_by_people), axis=1))
        components, decided = component_labels(len(records), *ends), None
        left, right, verdicts = (np.array([each[at] for each in self._decisions]) for at in range(3))
        if len(left):
            outcomes = [all_outcomes(config).index(BY_PERSON[verdict]) for verdict in verdicts]
            by_people = pa.table({"left": left, "right": right, "outcome": outcomes})
            own = len(links)
            links = with_links_of_copies(links, by_people, records.append_column("component", [components]), config)
            left, right = positions_in(self._hashes, left), positions_in(self._hashes, right)
            if (within := (left >= 0) & (right >= 0) & (components[left] == components[right])).any():
                decided = Decided(left[within], right[within], verdicts[within] == Verdict.DUPLICATE, len(links) - own)
        left, right = np.searchsorted(self._hashes, _ends(links))
        judged = to_numpy(links["outcome"]), to_numpy(links["score"])
        return cluster_labels(records, left, right, *judged, replace(self._run.matcher, config=config), decided)

    def _links(self, config: Config) -> pa.Table:
        pairs = self._pairs
        outcomes = under_threshold(to_numpy(pairs["outcome"]), to_numpy(pairs["score"]), self._run.config, config)
        outcomes = judge(self._signals, config) if (outcomes == UNSETTLED).any() else outcomes
        links = pairs.drop_columns("outcome").append_column("outcome", [outcomes])
        return links.filter(says(outcomes, config, Verdict.DUPLICATE))

    def _joined_by_people(self) -> Array:
        joined = [(each.left, each.right) for each in self._decisions if each.verdict == Verdict.DUPLICATE]
        return np.array(joined, np.int64).reshape(-1, 2).T

    @cached_property
    def _held_by_people(self) -> Array:
        joined = self._joined_by_people()
        return joined[:, is_in(joined[0], self._hashes)]

    @cached_property
    def _records(self) -> pa.Table:
        return self._run.features(self._hashes)

    @cached_property
    def _signals(self) -> Signals:
        matcher, (left, right) = self._run.matcher, np.searchsorted(self._hashes, _ends(self._pairs))
        signals = matcher.in_context(matcher.comparer(self._records).compare(left, right), self._records, left, right)
        return signals | {Signal.SCORE: to_numpy(self._pairs["score"])}


def _ends(pairs: pa.Table) -> Array:
    return np.array([to_numpy(pairs[side]) for side in ("left", "right")])
