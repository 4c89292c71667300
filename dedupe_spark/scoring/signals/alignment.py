"""For pairs of records, find what answers to each token in the other record, in whichever field it stands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dedupe_spark.arrays import Array, offsets_of
from dedupe_spark.compiled import records_of
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.field_types.base import Trait
from dedupe_spark.scoring.signals import equal_tokens
from dedupe_spark.scoring.signals.acronyms import match_acronyms
from dedupe_spark.scoring.signals.token_likeness import Match, are_contractions, likeness_of
from dedupe_spark.values.tokens import Tokens


class FieldTraits:
    """What alignment needs to know of each field. `rows` has it all, for a kernel."""

    def __init__(self, fields: Sequence[FieldConfig]) -> None:
        def are(wanted: Trait | str) -> Array:
            return np.array([field.is_of(wanted) for field in fields], bool)

        self.is_title, self.is_long_text = are(Trait.TITLE), are("text")
        self.is_personal, self.is_organisation = are(Trait.PERSONAL), are("organisation")
        self.is_of_listing = np.array([field.role == "listing" for field in fields], bool)  # only an equal value counts
        is_name, is_address = are(Trait.NAME), are("address")
        # A name or an address line, of which the table has several.
        self.is_swappable = (is_name & (is_name.sum() > 1)) | (is_address & (is_address.sum() > 1))
        # Only fields of one family have words that are nearly the same, and not by chance. A long text may hold a
        # title's code.
        families = [is_name, is_address, self.is_title | self.is_long_text]
        self.families = np.select(families, [-1, -2, -3], np.arange(len(fields)))
        self.rows = records_of(**vars(self))


@dataclass(frozen=True)
class Side:
    """The tokens of the left records, or of the right ones, pair after pair."""

    rows: Array  # of `equal_tokens.TOKEN`

    pairs = property(lambda self: self.rows["pair"])
    ids = property(lambda self: self.rows["id"])
    fields = property(lambda self: self.rows["field"])
    match = property(lambda self: self.rows["match"])


@dataclass(frozen=True)
class Alignment:
    left: Side
    right: Side
    # The meetings of two tokens with no equal that may be alike or in conflict, as positions in the sides.
    left_leftovers: Array
    right_leftovers: Array
    likeness: Array


class Aligner:
    """For the tokens of one feature table. `log_counts` is each token's `Frequencies.above_established`."""

    def __init__(self, tokens: Tokens, traits: FieldTraits, log_counts: Array) -> None:
        self._tokens, self._traits, self._log_counts = tokens, traits, log_counts
        self._words = equal_tokens.words_of(tokens.vocabulary)

    def align(self, left: Array, right: Array) -> Alignment:
        """Match the tokens of these pairs of records."""
        traits, vocabulary = self._traits, self._tokens.vocabulary
        one, other, meetings = self._equals(left, right)
        mine, theirs = meetings["mine"].astype(np.int64), meetings["theirs"].astype(np.int64)
        my_ids, their_ids = one.ids[mine].astype(np.int64), other.ids[theirs].astype(np.int64)
        likeness = likeness_of(vocabulary, my_ids, their_ids, meetings["is_hopeful"], self._log_counts)
        likeness[meetings["is_swap"] & (likeness < Match.TYPO)] = Match.NONE
        if traits.is_personal.any():
            at = np.flatnonzero(traits.is_personal[one.fields[mine]] & traits.is_personal[other.fields[theirs]])
            likeness[at[vocabulary.are_nicknames(my_ids[at], their_ids[at])]] = Match.TYPO
            at = at[(likeness[at] < Match.TYPO) & ~meetings["is_swap"][at]]
            likeness[at[vocabulary.sound_alike(my_ids[at], their_ids[at])]] = Match.TYPO
        if traits.is_organisation.any():
            at = np.flatnonzero(traits.is_organisation[one.fields[mine]] & (likeness < Match.TYPO))
            likeness[at[are_contractions(vocabulary, my_ids[at], their_ids[at])]] = Match.TYPO
        alike = np.flatnonzero(likeness)
        np.maximum.at(one.match, mine[alike], likeness[alike])
        np.maximum.at(other.match, theirs[alike], likeness[alike])
        for short, long in ((one, other), (other, one)) if traits.is_title.any() else ():
            match_acronyms(short.rows, long.rows, traits.is_title, vocabulary, len(left))
        return Alignment(one, other, mine, theirs, likeness)

    def _equals(self, left: Array, right: Array) -> tuple[Side, Side, Array]:
        tokens, most = self._tokens, equal_tokens.MOST_LEFTOVERS
        counts = tokens.counts[left], tokens.counts[right]
        one, other = (np.empty(each.sum(), equal_tokens.TOKEN) for each in counts)
        for records, rows in ((left, one), (right, other)):
            equal_tokens.lay_out(records.astype(np.int64), tokens.offsets, tokens.ids, tokens.fields, side=rows)
        meetings = np.empty(np.minimum(counts[0], most) @ np.minimum(counts[1], most), equal_tokens.MEETING)
        found = equal_tokens.match_equals(
            *map(offsets_of, counts),
            self._words,
            self._traits.rows,
            left=one,
            right=other,
            seen=np.zeros(len(self._words), np.int32),
            joinable=np.zeros(equal_tokens.JOIN_SLOTS, np.int32),
            leftovers=np.empty((2, most), np.int64),
            meetings=meetings,
        )
        return Side(one), Side(other), meetings[:found]
