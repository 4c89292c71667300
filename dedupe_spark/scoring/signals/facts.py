"""Compare two records fact with fact, wherever each stands: in its own column, or in the title."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.config.models import Config, differs_signal
from dedupe_spark.features.facts import fact_fields
from dedupe_spark.features.frequencies import Frequencies
from dedupe_spark.features.table import token_fields
from dedupe_spark.field_types.base import Trait
from dedupe_spark.scoring.signals.alignment import Alignment, FieldTraits
from dedupe_spark.scoring.signals.declared import RARE_CODE, Signal, Signals, contained_signal, field_signal
from dedupe_spark.scoring.signals.differences import Difference, Labels, Titles, Unmatched
from dedupe_spark.scoring.signals.token_likeness import Match
from dedupe_spark.values.tokens import Tokens

_MOST_OF_A_TEXT, _NEARLY_ALL = 0.6, 0.9
_SAME_CODE, _ONE_SLIP = 0.85, 0.55  # just under the similarities of such codes


class Facts:
    """Gives `FIELD_differs` for `fields` and for `fact_fields`, between rows of one feature table."""

    def __init__(
        self,
        records: pa.Table,
        config: Config,
        fields: Sequence[str],
        tokens: Tokens,
        traits: FieldTraits,
        frequencies: Frequencies,
        is_noise: Array,
    ) -> None:
        self._config, self._places, self._words = config, token_fields(config), tokens.vocabulary.hashes
        self._labels = {name: Labels(records, name, config, frequencies) for name in fact_fields(config)}
        self._fields = list(dict.fromkeys([*fields, *self._labels]))
        self._titles = Titles(tokens, traits, frequencies, is_noise)

    def compare(self, left: Array, right: Array, alignment: Alignment, signals: Signals) -> Signals:
        """`signals` has each field's similarity."""
        found, config = Signals(), self._config
        titles = [name for name in config.of_type(Trait.TITLE) if name in (*self._fields, config.main_title)]
        lost = self._unmatched(titles, alignment) if self._fields else {}
        has_code = signals[Signal.SHARED_CODE] >= RARE_CODE
        for name in self._fields:
            field, similarity = config.fields[name], signals[field_signal(name)]
            if field.is_of(Trait.TITLE):
                classes = np.where(np.isnan(similarity), np.nan, self._titles.compare(lost[name], has_code))
            elif name in self._labels:
                classes = self._labels[name].compare(left, right)
                if field.type == "code":  # as `RX-410` and `rx 410` are
                    classes[(similarity == 1) & (classes < Difference.OTHER)] = Difference.NONE
                if config.main_title:
                    classes[self._title_has_another(name, left, right, alignment, lost[config.main_title])] = 1
            else:
                classes = _by_similarity(field, signals[contained_signal(name)] if field.type == "text" else similarity)
            found[differs_signal(name)] = classes
        return found

    def _unmatched(self, titles: Sequence[str], alignment: Alignment) -> dict[str, list[Unmatched]]:
        sides, near = (alignment.left, alignment.right), alignment.likeness == Match.NEAR
        slips = self._titles.slips(sides, alignment.left_leftovers[near], alignment.right_leftovers[near])
        return {name: self._titles.unmatched(self._places.index(name), sides, slips) for name in titles}

    def _title_has_another(
        self, field: str, left: Array, right: Array, alignment: Alignment, lost: list[Unmatched]
    ) -> Array:
        """One record lacks the field, but its title has a value of it, and not the one that the other record has."""
        labels, found = self._labels[field], np.zeros(len(left), bool)
        for own, other, words, holder in (
            (left, right, lost[0], alignment.right),
            (right, left, lost[1], alignment.left),
        ):
            is_open = ~labels.is_filled[own] & labels.is_filled[other]
            if len(at := np.flatnonzero(is_open[words.pairs])):
                is_found = (holder.fields == self._places.index(field)) & (holder.match >= Match.PART)
                is_open[holder.pairs[is_found]] = False
                pairs = words.pairs[at[labels.are_values(self._words[words.ids[at]])]]
                found[pairs[is_open[pairs]]] = True
        return found


def are_cut_short(signals: Signals, config: Config) -> Array:
    """Whether two records have one title, and one has the other's long text but for its end."""
    found = np.zeros(len(signals[Signal.SIMILARITY]), bool)
    for name in config.of_type("text") if config.main_title else ():
        similarity, has_one_title = signals[field_signal(name)], signals[field_signal(str(config.main_title))] == 1
        found |= has_one_title & (signals[contained_signal(name)] == 1) & (similarity > _NEARLY_ALL) & (similarity < 1)
    return found


def _by_similarity(field: FieldConfig, similarity: Array) -> Array:
    if field.type == "text":
        classes = np.where(similarity < _MOST_OF_A_TEXT, Difference.OTHER.value, Difference.NONE.value)
    elif field.is_of(Trait.OWNED):
        classes = np.select([similarity > _SAME_CODE, similarity > _ONE_SLIP], [0, Difference.SLIP.value], 1)
    else:  # the next day, or another amount, is no slip
        classes = similarity < 1
    return np.where(np.isnan(similarity), np.nan, classes)
