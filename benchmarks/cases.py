"""A labelled table with its pairs compared once, so that many models can be tried on it in seconds."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from dedupe_spark.arrays import from_matrix, positions_in, to_numpy
from dedupe_spark.arrow_types import with_columns
from dedupe_spark.clustering.clusters import cluster_labels
from dedupe_spark.clustering.estimate import Expected
from dedupe_spark.clustering.resolution import describe_clusters
from dedupe_spark.datasets.labelled_sets import LabelledSet
from dedupe_spark.inference.judge import Judge
from dedupe_spark.pipeline.in_memory import candidates_of, features_of, load_table, with_habits
from dedupe_spark.scoring.fact_check import checked_fit
from dedupe_spark.scoring.matcher import Matcher, with_context
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.sampling import PLAUSIBLE, drawn
from dedupe_spark.scoring.signals.comparer import Comparer
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.signals.neighbourhoods import strongest_partners
from dedupe_spark.scoring.verdicts import Verdict, chances_of, has_verdict, judge, support

_ALIKE = 0.45
_WALKS, _MOST_FURTHER = (2, 3, 6, 12), 20_000


class Case:
    """The first `candidates` pairs are candidates. The rest are some links apart, as clustering meets them."""

    def __init__(self, labelled: LabelledSet, variant: str, columns_judge: Judge) -> None:
        table = load_table(labelled.records, labelled.config, judge=columns_judge)
        self.name, self.variant, self.config = labelled.name, variant, table.config
        features, self.frequencies = features_of(table)
        self.records = features.sort_by("record_hash").combine_chunks()
        record_hashes = self.records["record_hash"]
        self.labelled = replace(labelled, rows=labelled.rows.iloc[positions_in(table.record_hashes, record_hashes)])
        pairs = candidates_of(self.records, self.config, self.frequencies)
        self.habits = with_habits(Matcher.unfitted(self.config, self.frequencies, Model()), self.records, pairs).habits
        ends = [positions_in(record_hashes, pairs[side]) for side in ("left", "right")]
        keys = np.unique(ends[0] << 32 | ends[1])
        comparer, self.candidates = Comparer(self.records, self.config, self.frequencies, self.habits), len(keys)
        direct = comparer.compare(*np.divmod(keys, 1 << 32))
        further = self._further_apart(keys, direct[Signal.SIMILARITY] > _ALIKE)
        indirect = comparer.compare(*np.divmod(further, 1 << 32))
        self.signals = {name: np.concatenate((direct[name], indirect[name])) for name in direct}
        self.left, self.right = np.divmod(np.concatenate((keys, further)), 1 << 32)
        self.truth, self.is_labelled = self._labels()
        self._stand_ins, copies = np.arange(len(record_hashes)), np.flatnonzero(direct[Signal.SAME_CONTENT])
        self._stand_ins[self.right[copies]] = self.left[copies]

    def with_neighbourhoods(self, strength: np.ndarray) -> pa.Table:
        """The records, given the strength of each pair."""
        unlike = np.flatnonzero(self.signals[Signal.SAME_CONTENT][: self.candidates] == 0)
        ends, other_ends = (
            np.append(a[unlike], b[unlike]) for a, b in ((self.left, self.right), (self.right, self.left))
        )
        record_hashes, sources = to_numpy(self.records["record_hash"]), to_numpy(self.records["unique_source"])
        neighbours = strongest_partners(
            len(record_hashes), ends, record_hashes[other_ends], np.tile(strength[unlike], 2), sources[other_ends]
        )
        places = {
            "partners": neighbours.partners,
            "strengths": neighbours.strengths,
            "partner_sources": neighbours.sources,
        }
        return with_columns(self.records, **{name: from_matrix(each) for name, each in places.items()})

    def in_context(self, pairs: np.ndarray, strength: np.ndarray, records: pa.Table) -> Signals:
        """The signals of the pairs at these positions."""
        signals = {name: values[pairs] for name, values in (self.signals | {Signal.STRENGTH: strength}).items()}
        return with_context(signals, records, self._stand_ins[self.left[pairs]], self._stand_ins[self.right[pairs]])

    def are_vetoed(self, pairs: np.ndarray) -> np.ndarray:
        signals = {name: values[pairs] for name, values in self.signals.items()}
        unknown = dict.fromkeys((Signal.SCORE, Signal.MARGIN), np.ones(len(pairs), np.float32))
        return support(judge(signals | unknown, self.config), unknown[Signal.SCORE], self.config) < 0

    def sample(self, strength: np.ndarray) -> np.ndarray:
        """The pairs that a run fits the table to."""
        at = np.flatnonzero(((strength > PLAUSIBLE) | (self.signals[Signal.SAME_CONTENT] > 0))[: self.candidates])
        return to_numpy(drawn(pa.table({"left": self.records["record_hash"].take(self.left[at]), "at": at}))["at"])

    def evaluate(self, model: Model) -> dict[str, float]:
        """The accuracy of the clusters, the run's own estimate of it, and how many pairs scored near 0.9 are true."""
        config, strength = self.config, model.strength(self.signals, self.config)
        records, sample = self.with_neighbourhoods(strength), self.sample(strength)
        signals = self.in_context(np.arange(self.candidates), strength, records)
        fit = checked_fit({name: values[sample] for name, values in signals.items()}, config, model)
        matcher = Matcher(config, self.frequencies, self.habits, model, fit)
        outcomes, scores = matcher.decide(signals), signals[Signal.SCORE]
        links = np.flatnonzero(has_verdict(outcomes, config, Verdict.DUPLICATE))
        labels = cluster_labels(records, self.left[links], self.right[links], outcomes[links], scores[links], matcher)
        kept = np.flatnonzero(~has_verdict(outcomes, config, Verdict.DISTINCT))
        chances = chances_of(outcomes, scores, config)
        together = kept[labels[self.left[kept]] == labels[self.right[kept]]]
        clusters = describe_clusters(np.arange(len(labels)), labels, self.left[together], chances[together])
        sizes = np.bincount(labels)
        expected = Expected(
            int((sizes * (sizes - 1) // 2).sum()),
            *(int(to_numpy(clusters[name]).sum()) for name in ("joined_rightly", "found")),
        )
        near = self.truth[: self.candidates][(np.abs(scores - 0.9) <= 0.05) & self.is_labelled[: self.candidates]]
        return self.labelled.score(labels) | {
            "estimated_precision": expected.precision(fit),
            "estimated_recall": expected.recall(chances.sum(), fit),
            "true_near_0.9": near.mean() if len(near) else np.nan,
        }

    def _labels(self) -> tuple[np.ndarray, np.ndarray]:
        rows, keys = self.labelled.rows, self.left << 32 | self.right
        if (pairs := self.labelled.pairs) is not None:
            ends = np.sort([pd.Index(rows.id).get_indexer(pairs[side]) for side in ("left_id", "right_id")], axis=0)
            known = ends[0] << 32 | ends[1]
            return np.isin(keys, known[pairs.is_match.to_numpy(bool)]), np.isin(keys, known)
        entities = rows.entity.factorize()[0]
        sources = rows.source.factorize()[0] if self.labelled.cross_source else np.arange(len(rows))
        return entities[self.left] == entities[self.right], sources[self.left] != sources[self.right]

    def _further_apart(self, keys: np.ndarray, alike: np.ndarray) -> np.ndarray:
        """The ends of random walks over the alike candidates."""
        sources, rng = to_numpy(self.records["unique_source"]), np.random.default_rng(0)
        graph = sparse.coo_array((np.ones(alike.sum()), np.divmod(keys[alike], 1 << 32)), shape=(len(sources),) * 2)
        graph = (graph + graph.T).tocsr()
        degrees, found = np.diff(graph.indptr), []
        starts = ends = np.tile(np.flatnonzero(degrees), 2)
        for step in range(1, max(_WALKS) + 1):
            ends = graph.indices[graph.indptr[ends] + rng.integers(0, degrees[ends])].astype(np.int64)
            usable = (starts != ends) & ((sources[starts] != sources[ends]) | (sources[starts] == 0)) & (step in _WALKS)
            found.append((np.minimum(starts, ends) << 32 | np.maximum(starts, ends))[usable])
        further = rng.permutation(np.setdiff1d(np.concatenate(found), keys))
        return np.sort(further[: min(len(keys) // 2, _MOST_FURTHER)])
