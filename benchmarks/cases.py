"""A labelled table with its candidate pairs compared once, so that many models can be tried on it in seconds."""

import numpy as np
import pyarrow as pa
from scipy import sparse

from dedupe_spark.arrays import is_in, positions_in, to_numpy
from dedupe_spark.candidates.kinds import CANDIDATES
from dedupe_spark.clustering.clusters import cluster_labels
from dedupe_spark.datasets.labelled_sets import LabelledSet, pairwise
from dedupe_spark.features.kinds import FEATURES
from dedupe_spark.pipeline import matching
from dedupe_spark.pipeline.in_memory import job_for, load_table
from dedupe_spark.scoring.matcher import Matcher, neighbourhood_columns, with_context
from dedupe_spark.scoring.model.curves import Gates
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.signals.comparer import Comparer
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.signals.neighbourhoods import strongest_partners
from dedupe_spark.scoring.verdicts import Verdict, has_verdict

_ALIKE = 0.45


class Case:
    """The first `candidates` pairs are candidates. The rest are two links apart, as clustering meets them."""

    def __init__(self, labelled: LabelledSet, variant: str) -> None:
        self.name, self.variant = labelled.name, variant
        table = load_table(labelled.records, labelled.config)
        self.config, rows = table.config, len(table.record_hashes)
        job = job_for(table)
        normalised = matching.normalise(table.raw, job)
        keyed = matching.keys(normalised, job)
        self.frequencies, self.records = normalised.frequencies, keyed.records.collect(FEATURES)[FEATURES]
        self.entities = labelled.rows.entity.factorize()[0][
            positions_in(table.record_hashes, self.records["record_hash"])
        ]
        found = matching.candidates(normalised, keyed, job).pairs.collect(CANDIDATES)
        ends = [positions_in(self.records["record_hash"], found.column(CANDIDATES, side)) for side in ("left", "right")]
        keys = np.unique(ends[0] << 32 | ends[1])
        self.candidates = len(keys)
        comparer = Comparer(self.records, self.config, self.frequencies)
        direct = comparer.compare(keys >> 32, keys & 0xFFFFFFFF)
        further = self._two_links_apart(keys, direct[Signal.SIMILARITY] > _ALIKE)
        indirect = comparer.compare(further >> 32, further & 0xFFFFFFFF)
        self.signals = {name: np.concatenate((direct[name], indirect[name])) for name in direct}
        self.left, self.right = np.divmod(np.concatenate((keys, further)), 1 << 32)
        self.truth = self.entities[self.left] == self.entities[self.right]
        content = to_numpy(self.records["content"])
        self._stand_ins = np.arange(rows)
        copies = np.flatnonzero((content[self.left] == content[self.right])[: self.candidates])
        self._stand_ins[self.right[copies]] = self.left[copies]

    def in_context(self, alone: Gates) -> tuple[Signals, pa.Table]:
        """The signals with their context, and the records with their neighbourhoods."""
        strength = Model(alone, alone, alone).strength(self.signals, self.config)
        unlike = np.flatnonzero(self.signals[Signal.SAME_CONTENT][: self.candidates] == 0)
        ends, other_ends = (
            np.concatenate((one[unlike], other[unlike]))
            for one, other in ((self.left, self.right), (self.right, self.left))
        )
        record_hashes, sources = to_numpy(self.records["record_hash"]), to_numpy(self.records["unique_source"])
        neighbours = strongest_partners(
            len(record_hashes), ends, record_hashes[other_ends], np.tile(strength[unlike], 2), sources[other_ends]
        )
        records = self.records
        for name, column in neighbourhood_columns(neighbours).items():
            records = records.append_column(name, column)
        signals = self.signals | {Signal.STRENGTH: strength}
        return with_context(signals, records, self._stand_ins[self.left], self._stand_ins[self.right]), records

    def of_candidates(self, signals: Signals) -> Signals:
        return {name: values[: self.candidates] for name, values in signals.items()}

    def evaluate(self, model: Model) -> dict[str, float]:
        signals, records = self.in_context(model.alone)
        signals = self.of_candidates(signals)
        matcher = Matcher(self.config, self.frequencies, model, model.fit(signals, len(records), self.config))
        outcomes = matcher.decide(signals)
        self.scores = signals[Signal.SCORE]
        links = np.flatnonzero(has_verdict(outcomes, self.config, Verdict.DUPLICATE))
        self.labels = cluster_labels(
            records, self.left[links], self.right[links], outcomes[links], self.scores[links], matcher
        )
        return pairwise(self.labels, self.entities)

    def _two_links_apart(self, keys: np.ndarray, alike: np.ndarray) -> np.ndarray:
        sources = to_numpy(self.records["unique_source"])
        graph = sparse.coo_array(
            (np.ones(alike.sum()), np.divmod(keys[alike], 1 << 32)), shape=(len(sources),) * 2
        ).tocsr()
        left, right = sparse.triu((graph + graph.T) @ (graph + graph.T), 1).coords
        further = left.astype(np.int64) << 32 | right
        further = further[~is_in(further, keys) & ((sources[left] != sources[right]) | (sources[left] == 0))]
        return np.random.default_rng(0).permutation(np.sort(further))[: len(keys) // 3]
