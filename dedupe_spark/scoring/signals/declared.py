"""Every signal, declared once with its meaning.

A signal is symmetric, and NaN when it is unknown. An IDF is given as a share of the highest that the table allows.
Rules and stored models name signals by their values, so those never change.
"""

from collections.abc import Iterable
from enum import StrEnum

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config, Key, differs_signal
from dedupe_spark.features.tags import tag_signal
from dedupe_spark.field_types.base import Trait

Signals = dict[str, Array]  # each signal's value for some pairs


class Signal(StrEnum):
    """The signals that every table has. A value that starts with an underscore is the score's, and not public."""

    SCORE = "score"  # The estimated probability of a match
    MARGIN = "margin"  # The pair's lead over either record's next partner, in log odds
    SAME_SOURCE = "same_source"  # 1 if the two records have one source
    SAME_ORIGIN = "same_origin"  # 1 if they come from one shop, feed or file
    SIMILARITY = "similarity"  # The share of rare words in common over all short fields, of both records
    CONTAINMENT = "containment"  # The same, of the record that is more contained in the other
    EVIDENCE = "evidence"  # The IDF of what they share; 1 is enough to single out one record
    REPLACED = "replaced"  # The IDF of the rarest title word that the other lacks, on the side where it is lower
    ADDED = "added"  # The same, on the side where it is higher
    SHARED_CODE = "shared_code"  # The IDF of the rarest model code in both titles
    QUALIFIER = "qualifier"  # 1 if just one title has a word such as Pro or case
    ADDED_NUMBER = "added_number"  # 1 if just one title has a bare number, a letter or a pack count
    SAME_FAMILY = "same_family"  # 1 if their names are equal but for a few words, as those of siblings are
    SIZE_CONFLICT = "size_conflict"  # 1 if the titles give different sizes: 1 L and 1.7 L
    NUMBER_CONFLICT = "number_conflict"  # 1 if they give different numbers in one place: 2 and 4 slice
    CODE_CONFLICT = "code_conflict"  # 1 if they give different model codes: RX410 and RX470
    VARIANT_CONFLICT = "variant_conflict"  # 1 if they name different variants: vitamin A and D
    COLOUR_CONFLICT = "colour_conflict"  # 1 if they name different colours

    # Computed only if a rule or a key names them.
    GIVEN_NAME_CONFLICT = (
        "given_name_conflict"  # 1 if each person has a given name that the other lacks, or another sex
    )
    FAMILY_NAME_CONFLICT = "family_name_conflict"  # The same for family names
    GENERATION_CONFLICT = "generation_conflict"  # 1 for Jr and Sr
    SAME_PERSONAL_NAME = "same_personal_name"  # 1 if given and family names both agree
    ORGANISATION_CONFLICT = "organisation_conflict"  # 1 if two legal names differ in a word or in their form
    ADDRESS_CONFLICT = "address_conflict"  # 1 for another house, unit or street; 0.5 if just one gives a unit
    IDENTIFIER_CONFLICT = "identifier_conflict"  # 1 if a field that identifies differs; 0.5 for dates that are close
    SHARED_IDENTIFIERS = "shared_identifiers"  # How many identifiers, dates and contacts are equal; 0.5 for a slip
    DISTANCE_CONFLICT = "distance_conflict"  # 1 if two points are at least their field's `far_km` apart
    PLAINLY_UNLIKE = "plainly_unlike"  # 1 if the fields that name the thing say that these are two things

    # Of the pair alone. BOTH is the lower of the two records' figures, and EITHER the higher.
    SUFFIX_CONFLICT = "_suffix_conflict"  # 1 if two codes differ only after their last digit: RX410-BK, RX410-BL
    CODE_IN_PART = "_code_in_part"  # The IDF of the rarest code that begins or ends one of the other's
    RAREST_SHARED = "_rarest_shared"  # The IDF of the rarest word that they share
    MISSED_BOTH = "_missed_both"  # The IDF of all the words that the other lacks
    MISSED_EITHER = "_missed_either"  # The same
    RAREST_MISSED_BOTH = "_rarest_missed_both"  # The IDF of the rarest word that the other lacks
    RAREST_MISSED_EITHER = "_rarest_missed_either"  # The same
    CODE_MISSED_BOTH = "_code_missed_both"  # The IDF of the rarest title code that the other lacks
    CODE_MISSED_EITHER = "_code_missed_either"  # The same
    TITLE_WORDS_MISSED_BOTH = "_title_words_missed_both"  # The IDF of the title's plain words that the other lacks
    TITLE_WORDS_MISSED_EITHER = "_title_words_missed_either"  # The same
    MARKS_MISSED_BOTH = "_marks_missed_both"  # How many of the title's numbers and letters the other lacks
    MARKS_MISSED_EITHER = "_marks_missed_either"  # The same
    NUMBERS_MISSED_BOTH = "_numbers_missed_both"  # The IDF of the numbers and codes that other records repeat
    NUMBERS_MISSED_EITHER = "_numbers_missed_either"  # The same
    REPEATED_MISSED_BOTH = "_repeated_missed_both"  # The IDF of the naming words that other records repeat
    REPEATED_MISSED_EITHER = "_repeated_missed_either"  # The same
    KEPT_WORDS_MISSED_BOTH = "_kept_words_missed_both"  # How unusual it is for a match to lack these words
    KEPT_WORDS_MISSED_EITHER = "_kept_words_missed_either"  # The same
    VARIANT_WORDS_MISSED_BOTH = "_variant_words_missed_both"  # The IDF of those that tell the table's variants apart
    VARIANT_WORDS_MISSED_EITHER = "_variant_words_missed_either"  # The same
    NUMBERS_SHARED_LEAST = "_numbers_shared_least"  # The IDF of the numbers and codes that the other has, anywhere
    NUMBERS_SHARED_MOST = "_numbers_shared_most"  # The same
    OPENING_COVER_LEAST = "_opening_cover_least"  # The share of the naming words that the other has, early ones most
    OPENING_COVER_MOST = "_opening_cover_most"  # The same
    RELIABLE_COVER_LEAST = "_reliable_cover_least"  # The same, of the words that the table's matches keep
    RELIABLE_COVER_MOST = "_reliable_cover_most"  # The same
    IDENTIFIER_AGREEMENT = "_identifier_agreement"  # The best similarity of a rare value in a field that identifies
    SAME_CONTENT = "_same_content"  # 1 if matching cannot tell the two apart
    EQUAL_VALUES = "_equal_values"  # 1 if every value is equal, but for those of the listing
    NEARBY_NAMESAKES = "_nearby_namesakes"  # 1 if they have one title and lie on the same spot
    ANONYMOUS = "_anonymous"  # 1 if they share nothing by which a thing could be known
    GENERIC = "_generic"  # 1 if either title was set aside
    BARRED = "_barred"  # 1 if `within` or `exclude` forbids the pair
    KEY = "_key"  # The position of the strongest shared key that needs no confirming, or -1
    STRENGTH = "_strength"  # The log odds of a match, from the pair's own signals alone

    # Of the pair among its records' other candidates. LEAST and MOST are over its two ends.
    FIRSTS = "_firsts"  # For how many of the two records this is the strongest partner
    MARGIN_LEAST = "_margin_least"  # The lead over the record's next partner
    MARGIN_MOST = "_margin_most"  # The same
    RIVAL_MARGIN_LEAST = "_rival_margin_least"  # The lead over its partners from the other's unique source
    RIVAL_MARGIN_MOST = "_rival_margin_most"  # The same
    STRANGER_MARGIN_LEAST = "_stranger_margin_least"  # The lead over its partners that are unlike the other
    STRANGER_MARGIN_MOST = "_stranger_margin_most"  # The same
    UNSHARED_LEAST = "_unshared_least"  # The share of its likely partners that the other lacks
    UNSHARED_MOST = "_unshared_most"  # The same
    SHARED_PARTNERS_LEAST = "_shared_least"  # How many likely partners the two share
    SHARED_PARTNERS_MOST = "_shared_most"  # The same
    BRIDGE_LEAST = "_bridge_least"  # How likely their best common partner is
    BRIDGE_MOST = "_bridge_most"  # The same
    LIFT_LEAST = "_lift_least"  # The lead over the mean of the record's partners
    LIFT_MOST = "_lift_most"  # The same
    CROWD_LEAST = "_crowd_least"  # How many of its other partners are about as strong
    CROWD_MOST = "_crowd_most"  # The same

    @property
    def is_public(self) -> bool:
        return not self.startswith("_")

    @property
    def input_name(self) -> str:
        """What the networks and a model file call it."""
        return self.removeprefix("_")


class FieldSignal(StrEnum):
    """The signals of one field, named `FIELD_VALUE`, that are computed only if a rule names them.

    The `measures` of its type, such as `km`, `days` and rapidfuzz's scorers, are named in the same way.
    """

    DIFFERS = "differs"  # What their difference is: see `differences.Difference`
    SHARED_WORDS = "shared_words"  # How many words they have in common
    ADDED_WORDS = "added_words"  # How many are unmatched, on the side with more
    REPLACED_WORDS = "replaced_words"  # The same, on the side with fewer
    OVERLAP = "overlap"  # Shared words as a share of the words in either
    UNDATED_OVERLAP = "undated_overlap"  # The same without years, months, seasons and versions
    CORE_OVERLAP = "core_overlap"  # The same without the field's `minor_words`
    SUBJECT = "subject"  # The share of the shorter value's words that the other has, but for dates and numbers
    COSINE = "cosine"  # The cosine over stemmed unigrams, bigrams and trigrams
    GENERIC = "generic"  # 1 if either value could name any of its neighbours


RARE_CODE = 0.5  # the `shared_code` from which two titles are likely to name one model
CONFLICTS = (
    Signal.SIZE_CONFLICT,
    Signal.NUMBER_CONFLICT,
    Signal.CODE_CONFLICT,
    Signal.VARIANT_CONFLICT,
    Signal.COLOUR_CONFLICT,
)
_PUBLIC = tuple(signal.value for signal in Signal if signal.is_public)
_OF_WORDS = tuple(signal for signal in FieldSignal if signal != FieldSignal.DIFFERS)


def objections(config: Config) -> list[str]:
    """The signals that say nothing when they are 0, and so are then not shown."""
    conflicts = (signal for signal in _PUBLIC if signal.endswith("_conflict"))
    return [*conflicts, Signal.PLAINLY_UNLIKE.value, *map(differs_signal, config.compared)]


def of_both_ends(names: Iterable[tuple[Signal, Signal]], one: Iterable[Array], other: Iterable[Array]) -> Signals:
    """Two symmetric signals from each figure that a pair's ends see differently: the lesser and the greater."""
    signals = Signals()
    for (least, most), mine, theirs in zip(names, one, other, strict=True):
        signals[least], signals[most] = np.minimum(mine, theirs), np.maximum(mine, theirs)
    return signals


def field_signal(field: str) -> str:
    """The name of a field's similarity: its own, unless a signal of the whole record has that name."""
    is_taken = field in _PUBLIC and field != Signal.SAME_SOURCE  # which gives way to the field
    return f"{field}_field" if is_taken or field.startswith("_") else field


def contained_signal(field: str) -> str:
    """The name of the share of one value's words that the other record has, on the side where it is higher."""
    return f"_contained:{field}"


def evidence_signal(field: str) -> str:
    """The name of the IDF that a long text or a code shares with the other record."""
    return f"_bits:{field}"


def agreement_signal(key: Key) -> str:
    """The name of the flag that both records have one value of a key which needs confirming."""
    return f"_agrees:{key}"


def optional_signals(config: Config) -> dict[str, tuple[str, str]]:
    """The field and measure of each signal that is computed only if a rule names it."""
    signals, compared = {}, config.compared
    for name, field in compared.items():
        of_words, of_facts = _OF_WORDS * field.is_of(Trait.WORDED), [FieldSignal.DIFFERS] * field.is_of(Trait.FACT)
        for measure in (*field.kind.measures, *of_words, *of_facts):
            signals[f"{name}_{measure}"] = name, measure
    return {name: source for name, source in signals.items() if name not in compared}


def signal_names(config: Config) -> list[str]:
    """Every signal that a rule of this config may name."""
    of_fields = *map(field_signal, config.compared), *optional_signals(config)
    return [*_PUBLIC, *of_fields, *map(tag_signal, config.tags), *config.signals]
