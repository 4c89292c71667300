"""Whether two records name different people or different organisations."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array
from dedupe_spark.config.models import Config
from dedupe_spark.features.table import details_of, value_name
from dedupe_spark.field_types.base import Trait
from dedupe_spark.scoring.signals.declared import Signal, Signals
from dedupe_spark.scoring.signals.distinct_pairs import DistinctRows
from dedupe_spark.values import names
from dedupe_spark.values.lexicon import load_lexicon
from dedupe_spark.values.likeness import is_slip_or_abbreviation, is_slip_or_short, unmatched
from dedupe_spark.values.organisations import ANY_FORM
from dedupe_spark.values.scripts import are_in_two_scripts, sound_of

SIGNALS = (
    Signal.GIVEN_NAME_CONFLICT,
    Signal.FAMILY_NAME_CONFLICT,
    Signal.GENERATION_CONFLICT,
    Signal.SAME_PERSONAL_NAME,
    Signal.ORGANISATION_CONFLICT,
)
_REMEMBERED_PAIRS = 1 << 18


class _Name(NamedTuple):
    """The value of one field."""

    words: tuple[str, ...]
    given: frozenset[str]
    family: frozenset[str]
    generation: str | None


_NO_NAME = _Name((), frozenset(), frozenset(), None)


class _Party(NamedTuple):
    words: tuple[str, ...]  # of all its names, so that one in the wrong column is still found
    given: frozenset[str]
    family: frozenset[str]
    generation: str | None
    legal_form: str | None
    sex: str | None


class Parties:
    """The person or organisation that each row of a feature table is about."""

    def __init__(self, records: pa.Table, config: Config) -> None:
        self._lexicon = load_lexicon(config.word_lists)
        self._are_people = bool(config.of_type(Trait.PERSONAL))
        fields = config.of_type(Trait.NAME) if self._are_people else config.of_type("organisation")[:1]
        self._types = [config.fields[name].type for name in fields]
        columns = [column for name in fields for column in (records[value_name(name)], details_of(records, name))]
        columns += [records[value_name(name)] for name in config.of_type("sex")]
        self._name = cache(self._parse_name)
        self._rows = DistinctRows(columns, len(records), self._party)
        self._may_be_one = lru_cache(_REMEMBERED_PAIRS)(names.given_names(self._lexicon).may_be_one)

    def compare(self, left: Array, right: Array, is_wanted: Array) -> Signals:
        flags = np.zeros((len(left), len(SIGNALS)), np.float32)
        flags[is_wanted] = self._rows.compare(left[is_wanted], right[is_wanted], self._compare).reshape(
            -1, len(SIGNALS)
        )
        return dict(zip(SIGNALS, np.transpose(flags), strict=True))

    def _party(self, *values: str | None) -> _Party:
        ends = 2 * len(self._types)
        names_of_fields = list(map(self._name, self._types, values[:ends:2]))
        words, given, family, generation = names_of_fields[0] if names_of_fields else _NO_NAME
        for each in names_of_fields[1:]:
            words, generation = words + each.words, generation or each.generation
            # Shared with other parties where they can be: there are millions.
            given = given | each.given if given and each.given else given or each.given
            family = family | each.family if family and each.family else family or each.family
        sex = legal_form = None
        for detail in filter(None, reversed(values[1:ends:2] + values[ends:])):
            sex, legal_form = (detail, legal_form) if detail in names.SEXES.values() else (sex, detail)
        return _Party(tuple(dict.fromkeys(words)), given, family, generation, legal_form, sex)

    def _parse_name(self, kind: str, value: str | None) -> _Name:
        words, generation = (value or "").split(), None
        if self._are_people and not (kind == "given_name" and len(words) == 1):
            words, generation = names.without_generation(words, self._lexicon)
        given, family = words * (kind == "given_name"), words * (kind == "family_name")
        parts = names.parts_of(" ".join(words), self._lexicon) if kind == "person" else names.Parts(given, family, None)
        return _Name(tuple(words), frozenset(parts.given), frozenset(parts.family), generation)

    def _compare(self, one: _Party, other: _Party) -> tuple[bool, ...]:
        if not self._are_people or one.legal_form or other.legal_form:
            return False, False, False, False, self._are_two_organisations(one, other)

        def are_alike(mine: str, theirs: str) -> bool:
            are_given = mine in one.given and theirs in other.given
            if are_given:
                return self._may_be_one(mine, theirs)
            return (
                is_slip_or_short(mine, theirs) or sound_of(mine) == sound_of(theirs) or are_in_two_scripts(mine, theirs)
            )

        mine, theirs = unmatched(one.words, other.words, are_alike)
        given = not (one.given.isdisjoint(mine) or other.given.isdisjoint(theirs))
        if one.sex and other.sex and one.sex != other.sex:  # unless the sex is the slip
            given |= not (one.family and other.family and any(len(name) > 1 for name in one.given & other.given))
        family = not (one.family.isdisjoint(mine) or other.family.isdisjoint(theirs))
        generation = bool(one.generation and other.generation and one.generation != other.generation)
        agree = not (given or family or generation) and all(
            part.difference(left) for each, left in ((one, mine), (other, theirs)) for part in each[1:3]
        )
        return given, family, generation, agree, False

    def _are_two_organisations(self, one: _Party, other: _Party) -> bool:
        """A name with its legal form is the full one, so a word more or less is another company."""
        forms = {one.legal_form, other.legal_form}
        mine, theirs = unmatched(one.words, other.words, is_slip_or_abbreviation)
        if None in forms:
            return self._are_people and bool(mine and theirs)
        return len(forms - {ANY_FORM}) > 1 or bool(mine or theirs)
