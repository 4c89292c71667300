"""Compare pairs of records into the signals that `declared` lists."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, combine, contiguous, hash_strings, ratio, slices_by_cost, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.features.frequencies import STEPS_PER_BIT, Frequencies
from dedupe_spark.features.own_functions import own_signal
from dedupe_spark.features.scope import may_be_compared
from dedupe_spark.features.table import ORIGIN, details_of, signal_text_name, token_fields, tokens_of, value_name
from dedupe_spark.features.tags import tag_name, tag_signals
from dedupe_spark.field_types.base import Trait, Worded, equality
from dedupe_spark.scoring.signals.alignment import Aligner, Alignment, FieldTraits
from dedupe_spark.scoring.signals.anonymity import are_anonymous
from dedupe_spark.scoring.signals.conflicts import find_conflicts, part_numbers
from dedupe_spark.scoring.signals.contradictions import Contradictions
from dedupe_spark.scoring.signals.declared import (
    FieldSignal,
    Signal,
    Signals,
    contained_signal,
    evidence_signal,
    field_signal,
    optional_signals,
)
from dedupe_spark.scoring.signals.facts import Facts
from dedupe_spark.scoring.signals.habits import WordHabits, summed
from dedupe_spark.scoring.signals.keys import Contradicted, details_differ, key_signals, shared_values
from dedupe_spark.scoring.signals.measures import field_comparison, measure_comparison
from dedupe_spark.scoring.signals.overlap import Overlap, weighed_words
from dedupe_spark.scoring.signals.token_likeness import Match
from dedupe_spark.scoring.signals.wording import Wording
from dedupe_spark.values.lexicon import load_lexicon

_WORD_MEASURES = (FieldSignal.SHARED_WORDS, FieldSignal.ADDED_WORDS, FieldSignal.REPLACED_WORDS)
_TOKENS_AT_ONCE = 300_000
_TOKENS_FOR_A_FIELD = 2000  # each field costs a chunk some calls, so a wide table takes larger chunks
_FEW_WORDS = 3
_RARE = 0.65  # of the highest IDF
_SAME_SPOT, _NEARBY = 0.6, 0.45  # the similarities of points that are 5% and 12% of `far_km` apart
_SAME_TITLE, _MOST_OF_A_TITLE = 0.9, 0.7


class Comparer:
    """Compares rows of one feature table, which it tokenises once."""

    def __init__(
        self,
        records: pa.Table,
        config: Config,
        frequencies: Frequencies,
        habits: WordHabits | None = None,
        contradicted: Contradicted | None = None,
    ) -> None:
        self._config, self._records, self._contradicted = config, records, contradicted or {}
        self._values = {name: contiguous(records[value_name(name)]) for name in config.compared}
        self._is_known = {name: to_numpy(self._values[name].is_valid()) for name in config.of_type(Trait.WORDED)}
        self._details = {name: details_of(records, name) for name in config.of_type(Trait.DETAILED)}
        self._tags = {name: to_numpy(records[tag_name(name)]) for name in config.tags}
        self._generic, self._content = to_numpy(records["generic"]), to_numpy(records["content"])
        self._fields = token_fields(config)
        self._tokens = tokens = tokens_of(records, self._fields, config)
        self._traits = FieldTraits([config.fields[name] for name in self._fields])
        self._has_field = np.zeros((len(records), max(len(self._fields), 1)), bool)
        self._has_field[tokens.records, tokens.fields] = True
        # Like a field that the other record lacks, one of the listing counts only where it agrees.
        self._has_field[:, self._positions(config.with_role("listing"))] = False
        self._own_values = np.zeros(len(records), np.uint64)
        for name in sorted(set(config.compared).difference(config.with_role("listing"))):
            self._own_values = combine(self._own_values, hash_strings(self._values[name]))
        titles = self._values[config.main_title] if config.main_title else pa.nulls(len(records), pa.string())
        self._parts = part_numbers(titles, load_lexicon(config.word_lists))
        self._words = weighed_words(tokens.vocabulary, frequencies.idf(tokens.vocabulary.hashes))
        self._aligner = Aligner(tokens, self._traits, frequencies.above_established(tokens.vocabulary.hashes))
        self._max_idf = frequencies.bits * STEPS_PER_BIT
        naming = config.of_type(Trait.TITLE if config.main_title else Trait.NAME) or self._fields[:1]
        self._naming = self._positions(naming)
        self._wording = Wording(tokens, np.isin(self._fields, naming), frequencies, habits or WordHabits.usual())
        self._origins = to_numpy(records[ORIGIN]) if config.origin else np.zeros(len(records), np.uint64)
        named = config.named_signals
        self._contradictions = Contradictions(
            records, config, [*named, *[Signal.PLAINLY_UNLIKE] * bool(config.keys)], frequencies
        )
        self._optional = {name: source for name, source in optional_signals(config).items() if name in named}
        classed = [field for field, measure in self._optional.values() if measure == FieldSignal.DIFFERS]
        self._facts = Facts(records, config, classed, tokens, self._traits, frequencies, self._wording.is_noise)
        self._optional = {name: source for name, source in self._optional.items() if source[1] != FieldSignal.DIFFERS}
        self._comparisons = {
            name: field_comparison(records, name, config) for name in config.compared if name not in self._is_known
        }
        self._measures = {
            name: measure_comparison(records, field, config, measure)
            for name, (field, measure) in self._optional.items()
            if measure not in _WORD_MEASURES
        }
        asks_source = Signal.SAME_SOURCE in named and Signal.SAME_SOURCE not in config.compared
        self._same_source = equality(contiguous(records["source"])) if asks_source else None

    def compare(self, left: Array, right: Array, *, shows_distinct: bool = True) -> Signals:
        """Unless distinct pairs are to be shown, they may lack signals that cannot change their score or verdict."""
        shared = shared_values(self._records, left, right, self._config)
        may_skip = ~np.any([np.full(len(left), shows_distinct), *shared], axis=0)
        parts = [
            {
                name: values.astype(np.float32)
                for name, values in self._compare(left[at], right[at], may_skip[at]).items()
            }
            for at in self._chunks(left, right)
        ]
        signals = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for name, own in self._config.signals.items():
            texts = contiguous(self._records[signal_text_name(name)])
            signals[name] = own_signal(texts.take(left), texts.take(right), own.function)
        return signals | key_signals(shared, len(left), self._config, self._contradicted)

    def tally_words(self, left: Array, right: Array) -> pa.Table:
        """What these pairs show of their words, for `WordHabits`."""
        tallies = []
        for at in self._chunks(left, right):
            _, one, other = self._overlaps(left[at], right[at])
            likeness = np.clip((one.covered + other.covered - 0.8) / 0.8, 0, 1) ** 2
            # One shop's models read more alike than two shops' titles of one model do.
            has_code = np.maximum(one["code_shared"], other["code_shared"]) >= _RARE * self._max_idf
            are_two_models = np.minimum(one["code_missed"], other["code_missed"]) >= _RARE * self._max_idf
            likeness = np.select([are_two_models & ~has_code, has_code & ~are_two_models], [likeness / 8, 1], likeness)
            tallies.append(self._wording.tally(one, other, likeness))
        return summed(pa.concat_tables(tallies))

    def _chunks(self, left: Array, right: Array) -> Iterable[slice]:
        counts = self._tokens.counts
        at_once = max(_TOKENS_AT_ONCE, _TOKENS_FOR_A_FIELD * len(self._values))
        return slices_by_cost(counts[left] + counts[right] + len(self._values), at_once) if len(left) else [slice(0, 0)]

    def _positions(self, fields: list[str]) -> list[int]:
        return [self._fields.index(name) for name in fields if name in self._fields]

    def _overlaps(self, left: Array, right: Array) -> tuple[Alignment, Overlap, Overlap]:
        tokens, traits = self._tokens, self._traits
        alignment = self._aligner.align(left, right)
        # Equal digits in two countries are two numbers.
        for name in self._config.of_type(Trait.DETAILED, but=Trait.WORDED):
            differ = details_differ(self._details[name], left, right)
            for side in (alignment.left, alignment.right):
                side.match[differ[side.pairs] & (side.fields == self._fields.index(name))] = Match.NONE
        one = Overlap(alignment.left, tokens, self._words, traits, self._has_field[right])
        return alignment, one, Overlap(alignment.right, tokens, self._words, traits, self._has_field[left])

    def _compare(self, left: Array, right: Array, may_skip: Array) -> Signals:
        tokens, traits = self._tokens, self._traits
        alignment, one, other = self._overlaps(left, right)
        signals = self._of_records(one, other) | find_conflicts(
            alignment, tokens.vocabulary, traits.is_title, len(left)
        )
        for name in self._config.compared:
            signals |= self._of_field(name, left, right, one, other)
        signals |= self._wording.compare(one, other) | self._facts.compare(left, right, alignment, signals)
        signals[Signal.SAME_ORIGIN] = (self._origins[left] == self._origins[right]) & (self._origins[left] != 0)
        signals[Signal.IDENTIFIER_AGREEMENT] = self._identifier_agreement(signals, one, other)
        in_both = {name: is_known[left] & is_known[right] for name, is_known in self._is_known.items()}
        signals[Signal.ANONYMOUS] = are_anonymous(signals, in_both, self._config)
        signals[Signal.SAME_FAMILY] = self._are_of_one_family(one, other)
        signals[Signal.SAME_CONTENT] = self._content[left] == self._content[right]
        signals[Signal.EQUAL_VALUES] = self._own_values[left] == self._own_values[right]
        for details in self._details.values():
            signals[Signal.EQUAL_VALUES] &= ~details_differ(details, left, right)
        parts = self._parts[left], self._parts[right]
        signals[Signal.NUMBER_CONFLICT][(parts[0] != parts[1]) & (parts[0] != 0) & (parts[1] != 0)] = 1
        signals |= self._contradictions.compare(left, right, signals, may_skip)
        signals[Signal.NEARBY_NAMESAKES] = is_nearby = self._are_nearby_namesakes(signals, len(left))
        # The name of a chain is common, and still names one thing on one spot.
        signals[Signal.GENERIC] = generic = (self._generic[left] | self._generic[right]) & ~is_nearby
        if (title := self._config.main_title) is not None:
            title_bits = np.minimum(one.field_shared[0], other.field_shared[0]) / self._max_idf
            signals[Signal.EVIDENCE] = np.maximum(signals[Signal.EVIDENCE] - generic * title_bits, 0)
            for name, (field, measure) in self._optional.items():
                if field == title:
                    signals[name] = np.where(generic, 1 if measure == FieldSignal.GENERIC else np.nan, signals[name])
            signals[field_signal(title)] = np.where(generic, np.nan, signals[field_signal(title)])
        if self._same_source:
            signals[Signal.SAME_SOURCE] = self._same_source(left, right)
        if self._config.within or self._config.exclude:
            signals[Signal.BARRED] = ~may_be_compared(self._records, left, right)
        return signals | tag_signals(self._tags, left, right)

    def _identifier_agreement(self, signals: Signals, one: Overlap, other: Overlap) -> Array:
        """A size may identify a thing among its siblings, but to share one proves nothing."""
        found = np.zeros(len(one.covered))
        for name in self._config.with_role("identifies"):
            similarity = signals[field_signal(name)]
            if name in self._fields:
                rarity = np.maximum(*(side.field_total[self._fields.index(name)] for side in (one, other)))
                similarity = similarity * (rarity >= _RARE * self._max_idf)
            found = np.fmax(found, similarity)
        return found

    def _are_of_one_family(self, one: Overlap, other: Overlap) -> Array:
        words, lost = (
            np.array([counts[self._naming].sum(axis=0) for counts in sides])
            for sides in ((one.field_tokens, other.field_tokens), (one.field_missed_tokens, other.field_missed_tokens))
        )
        return ((lost <= _FEW_WORDS) & (2 * lost <= words) & (words > 0)).all(axis=0)

    def _are_nearby_namesakes(self, signals: Signals, pairs: int) -> Array:
        config = self._config
        places = [name for name in config.of_type("coordinates") if config.fields[name].far_km]
        if not (places and config.main_title):
            return np.zeros(pairs, bool)
        place, title = signals[field_signal(places[0])], signals[field_signal(config.main_title)]
        is_shortened = (signals[contained_signal(config.main_title)] >= _SAME_TITLE) & (title >= _MOST_OF_A_TITLE)
        are_namesakes = ((title >= _SAME_TITLE) & (place >= _NEARBY)) | (is_shortened & (place >= _SAME_SPOT))
        for name in config.of_type("address"):
            are_namesakes &= (place >= _SAME_SPOT) | ~(signals[contained_signal(name)] < 0.5)
        return are_namesakes

    def _evidence(self, side: Overlap) -> Array:
        """All that the fields of a household or a book can do is single out that household or book."""
        together = side.counted_by_field[self._positions(self._config.with_role("shared"))].sum(axis=0)
        return side["shared"] / self._max_idf - np.maximum(together / self._max_idf - 1, 0)

    def _of_records(self, one: Overlap, other: Overlap) -> Signals:
        def ends(measure: str, unit: float = self._max_idf) -> tuple[Array, Array]:
            mine, theirs = one[measure] / unit, other[measure] / unit
            return np.minimum(mine, theirs), np.maximum(mine, theirs)

        covered = one.covered, other.covered
        signals: Signals = {
            Signal.SIMILARITY: np.sqrt(covered[0] * covered[1]),
            Signal.CONTAINMENT: np.maximum(*covered),
            Signal.EVIDENCE: np.minimum(self._evidence(one), self._evidence(other)),
            Signal.SHARED_CODE: ends("code_shared")[1],
            Signal.QUALIFIER: np.minimum(ends("qualifiers_missed", 1)[1], 1),
            Signal.ADDED_NUMBER: np.minimum(ends("numbers_missed", 1)[1], 1),
            Signal.CODE_IN_PART: ends("code_in_part")[1],
            Signal.RAREST_SHARED: ends("rarest_shared")[0],
        }
        signals[Signal.REPLACED], signals[Signal.ADDED] = ends("rarest_title_word_missed")
        signals[Signal.MISSED_BOTH], signals[Signal.MISSED_EITHER] = ends("missed")
        signals[Signal.RAREST_MISSED_BOTH], signals[Signal.RAREST_MISSED_EITHER] = ends("rarest_missed")
        signals[Signal.CODE_MISSED_BOTH], signals[Signal.CODE_MISSED_EITHER] = ends("code_missed")
        signals[Signal.TITLE_WORDS_MISSED_BOTH], signals[Signal.TITLE_WORDS_MISSED_EITHER] = ends("title_words_missed")
        signals[Signal.MARKS_MISSED_BOTH], signals[Signal.MARKS_MISSED_EITHER] = ends("title_marks_missed", 1)
        return signals

    def _of_field(self, name: str, left: Array, right: Array, one: Overlap, other: Overlap) -> Signals:
        field, signals = self._config.fields[name], Signals()
        at = self._fields.index(name) if name in self._fields else -1
        if isinstance(field.kind, Worded):
            covered = [ratio(side.field_shared[at], side.field_total[at]) for side in (one, other)]
            signals[contained_signal(name)] = most = np.maximum(*covered)
            similarity = field.kind.similarity(np.minimum(*covered), most)
        else:
            similarity = self._comparisons[name](left, right)
        if field.is_of(Trait.SPELLED):
            # Each value stands somewhere in the other record, if in the wrong column.
            moved = np.minimum(*(side.field_shared[at] - side.field_total[at] for side in (one, other))) == 0
            similarity = np.maximum(similarity, 0.9 * moved)
            if name in self._details:
                similarity[details_differ(self._details[name], left, right)] = 0
        if field.role == "listing":
            similarity = np.where(similarity == 1, 1, np.nan)
        signals = {field_signal(name): similarity} | signals
        if field.is_of(Trait.SPELLED, "text"):
            signals[evidence_signal(name)] = np.minimum(one.field_shared[at], other.field_shared[at]) / self._max_idf
        for signal, (measured, measure) in self._optional.items():
            if measured == name and measure in _WORD_MEASURES:
                signals[signal] = np.where(np.isnan(similarity), np.nan, _count_words(measure, one, other, at))
            elif measured == name:
                signals[signal] = self._measures[signal](left, right)
        return signals


def _count_words(measure: str, one: Overlap, other: Overlap, field: int) -> Array:
    missed = one.field_missed_tokens[field], other.field_missed_tokens[field]
    if measure == FieldSignal.SHARED_WORDS:
        return np.minimum(one.field_tokens[field] - missed[0], other.field_tokens[field] - missed[1])
    return np.maximum(*missed) if measure == FieldSignal.ADDED_WORDS else np.minimum(*missed)
