"""Each sampled record with its likeliest copies and its nearest namesakes, and how they differ in every field."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import Postfix, Prefix

from dedupe_spark.arrays import Array, combine, distinct, hash_strings, mix, to_numpy
from dedupe_spark.candidates import minhash
from dedupe_spark.candidates.lsh import similar_pairs, sketch_rows
from dedupe_spark.candidates.search import FEWEST_HASHES, Search
from dedupe_spark.config.models import Candidates, Config, differs_signal
from dedupe_spark.features.table import origins_of, tokens_of
from dedupe_spark.field_types.base import Trait
from dedupe_spark.inference.sample_pairs import SamplePairs, neighbours_in_groups
from dedupe_spark.scoring.signals.comparer import Comparer
from dedupe_spark.scoring.signals.declared import Signals, contained_signal, field_signal
from dedupe_spark.scoring.signals.differences import Difference
from dedupe_spark.scoring.signals.habits import WordHabits
from dedupe_spark.values.profile import Profile

_MOST_PAIRS, _MOST_CELLS = 12_000, 200_000
_MOST_OF_A_NAME, _WHOLE_NAME = 0.45, 0.95
_ALIKE_SKETCHES = 0.3
ALIKE = 0.7  # the similarity of two names that may be one


class NearPairs:
    """`fields` are all those that could distinguish."""

    def __init__(self, config: Config, columns: Mapping[str, Profile]) -> None:
        self.columns, self.fields = columns, config.of_type(Trait.FACT, but=Trait.PERSONAL)
        self.sample = SamplePairs(config, columns, classed=self.fields)
        self.config, self.naming = self.sample.config, self.sample.naming

    @property
    def left(self) -> Array:
        return self._found[0]

    @property
    def right(self) -> Array:
        return self._found[1]

    @property
    def is_searched(self) -> Array:
        """For each record, whether its own partners are among the pairs."""
        return self._found[2]

    def __len__(self) -> int:
        return len(self.left)

    @cached_property
    def signals(self) -> Signals:
        return self.compare(self.left, self.right)

    def compare(self, left: Array, right: Array) -> Signals:
        """With the habits of words that these pairs show."""
        records, frequencies = self.sample.records, self.sample.frequencies
        rows, ends = np.unique(np.append(left, right), return_inverse=True)
        records, ends = records.take(rows), ends.reshape(2, -1)
        habits = WordHabits.from_tallies(Comparer(records, self.config, frequencies).tally_words(*ends))
        return Comparer(records, self.config, frequencies, habits).compare(*ends)

    def records_in(self, pairs: Array) -> Array:
        """For each record, whether it was searched and is in one of these pairs."""
        ends = np.append(self.left[pairs], self.right[pairs])
        return (np.bincount(ends, minlength=len(self.is_searched)) > 0) & self.is_searched

    def share_of_records(self, pairs: Array) -> float:
        """Of those up to the last that was searched."""
        return float(self.records_in(pairs).sum() / (np.flatnonzero(self.is_searched).max(initial=0) + 1))

    def differences(self, field: str) -> Array:
        return self.signals[differs_signal(field)]

    def profile(self, field: str) -> Profile:
        return self.columns[self.config.columns_of(field)[0]]

    @cached_property
    def name_likeness(self) -> Array:
        """From 0 to 1. A title that is all within the other counts as alike."""
        config, shares = self.config, []
        for name in self.naming:
            share, most = self.signals[field_signal(name)], self.signals[contained_signal(name)]
            shares.append(np.nan_to_num(share if config.fields[name].is_of(Trait.NAME) else (share + most) / 2))
        return np.min(shares, axis=0) if shares else np.ones(len(self))

    @cached_property
    def are_namesakes(self) -> Array:
        title = self.config.main_title
        is_another = self.differences(title) >= Difference.REWORDED.value if title else np.False_
        return (self.name_likeness >= ALIKE) & ~(is_another & self.are_by_one_hand)

    @cached_property
    def are_by_one_hand(self) -> Array:
        """Whether the names are equal byte for byte, but for one stretch in which they have other words or more."""
        if not (self.naming and len(self)):
            return np.zeros(len(self), bool)
        names = self.profile(self.naming[0]).sample.fill_null("")
        one, other = (to_numpy(names.take(rows)) for rows in (self.left, self.right))
        common = sum(process.cpdist(one, other, scorer=each.similarity) for each in (Prefix, Postfix))
        lengths = to_numpy(pc.utf8_length(names))
        is_quoted = [mine[1:] in theirs or theirs[1:] in mine for mine, theirs in zip(one, other, strict=True)]
        is_added = self.differences(title) == Difference.ADDED.value if (title := self.config.main_title) else False
        enough = np.where(is_added, _WHOLE_NAME, _MOST_OF_A_NAME) * np.minimum(lengths[self.left], lengths[self.right])
        return (common > enough) | (np.array(is_quoted) & (lengths[self.left] != lengths[self.right]))

    @cached_property
    def random_namesakes(self) -> tuple[Array, Array]:
        """Pairs with one name that were not chosen for being alike in anything else."""
        rows = np.arange(len(self.sample.records))
        return neighbours_in_groups(self.sample.hashes(self.naming), np.inf, mix(rows))

    @cached_property
    def written_names(self) -> Array:
        """A hash of each record's name, byte for byte."""
        hashes = np.zeros(len(self.sample.records), np.uint64)
        for column in (column for name in self.naming for column in self.config.columns_of(name)):
            hashes = combine(hashes, hash_strings(self.columns[column].sample))
        return hashes

    @cached_property
    def are_written_alike(self) -> Array:
        return self.written_names[self.left] == self.written_names[self.right]

    @cached_property
    def are_of_one_origin(self) -> Array:
        return (self.origins[self.left] == self.origins[self.right]) & (self.origins[self.left] != 0)

    @cached_property
    def origins(self) -> Array:
        found = origins_of(self.sample.records, self.config)
        return np.zeros(len(self.sample.records), np.uint64) if found is None else found

    @cached_property
    def _found(self) -> tuple[Array, Array, Array]:
        """The sample is in order of hash, so its first records are as good as any."""
        short = self.config.of_type(Trait.WORDED, Trait.SPELLED, but="text")
        searches = dict.fromkeys(tuple(each) for each in (self.naming, short) if each)
        record, partner = np.hstack([np.zeros((2, 0), np.int64), *map(self._partners, searches)])
        most = min(_MOST_PAIRS, _MOST_CELLS // max(len(self.config.compared), 1))
        if len(record) > most:
            is_early = record < max(np.sort(record)[most], 1)
            record, partner = record[is_early], partner[is_early]
        left, right = np.divmod(distinct(np.minimum(record, partner) << 32 | np.maximum(record, partner)), 1 << 32)
        return left, right, np.bincount(record, minlength=len(self.sample.records)) > 0

    def _partners(self, fields: tuple[str, ...]) -> Array:
        config, records = self.config.model_copy(update={"candidates": Candidates(similar=fields)}), self.sample.records
        search = Search(
            16, 2, 3, 3, 0.6, minhash.permutations(FEWEST_HASHES), alike=_ALIKE_SKETCHES, chance_bits=np.inf
        )
        tokens = tokens_of(records, list(fields), config)
        rows = sketch_rows(records, tokens, config, self.sample.frequencies, search)
        kept = np.flatnonzero(tokens.counts)
        # Copies sort apart, or else a record would meet nothing but its own.
        scattered = pa.array(mix(to_numpy(rows["record_hash"])))
        rows = rows.set_column(rows.column_names.index("content"), "content", scattered).take(kept)
        if len(kept) < 2:
            return np.zeros((2, 0), np.int64)
        return kept[np.array(similar_pairs(rows, search)[:2])]
