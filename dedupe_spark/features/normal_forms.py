"""Each field's normal form under its settings, and the other forms that some signals need."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, to_numpy
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.config.models import Config
from dedupe_spark.field_types.base import Trait
from dedupe_spark.field_types.words import Category
from dedupe_spark.values import word_sets
from dedupe_spark.values.lexicon import load_lexicon
from dedupe_spark.values.normalise import Settings
from dedupe_spark.values.scripts import romanised
from dedupe_spark.values.words import drop_phrases


def without(values: pa.Array, rows: Array) -> pa.Array:
    return values.take(pa.array(np.arange(len(values)), mask=rows)) if rows.any() else values


def settings_of(name: str, config: Config) -> Settings:
    field = config.fields[name]
    return Settings(
        load_lexicon(config.word_lists),
        field.stop_words,
        field.placeholders,
        field.decimal or ".",
        field.day_first is not False,
        field.synonyms,
        field.far_km,
        households=config.people == "households",
        keeps_script=bool(field.language),
    )


def normal_form(texts: pa.Array, name: str, config: Config) -> pa.Array:
    """The texts as the field `name` normalises them."""
    return config.fields[name].kind.normalise(texts, settings_of(name, config))


def code_as_words(texts: pa.Array, codes: pa.Array, name: str, config: Config) -> pa.Array:
    """Codes that are figures and units, as those; any other as it is."""
    settings = Settings(load_lexicon(config.word_lists), placeholders=config.fields[name].placeholders)
    words = Category().normalise(pc.if_else(pc.match_substring_regex(texts, r"^\W*\d"), texts, None), settings)
    return pc.if_else(codes.is_valid(), pc.coalesce(words, codes), None)


def in_context(forms: Mapping[str, pa.Array], config: Config) -> dict[str, pa.Array]:
    """The normal forms, less what the other fields show to say nothing, and then stemmed."""
    forms = {**forms, **_without_dummy_names(forms, config)}
    for name, field in config.compared.items():
        if field.is_of(Trait.TITLE) and name not in config.within:
            for place in config.within:  # among the tours of Porto, the word "Porto" says nothing
                forms[name] = word_sets.without_words_of(forms[name], forms[place])
        if field.language:
            forms[name] = romanised(word_sets.stemmed(forms[name], field.language))
    return forms


def _without_dummy_names(forms: Mapping[str, pa.Array], config: Config) -> dict[str, pa.Array]:
    found, dummies = dict[str, pa.Array](), pa.array(load_lexicon(config.word_lists).dummy_names, pa.string())
    in_parts = [*config.of_type("given_name"), *config.of_type("family_name")]
    for fields in filter(None, (in_parts, *([name] for name in config.of_type("person")))):
        is_dummy = to_numpy(pc.is_in(pc.binary_join_element_wise(*(forms[name] for name in fields), " "), dummies))
        found |= {name: without(forms[name], is_dummy) for name in fields}
    return found


def stems(texts: pa.Array, forms: pa.Array, field: FieldConfig) -> pa.Array:
    prose = word_sets.stems_of_prose(pc.if_else(forms.is_valid(), texts, None), field.language)
    phrases = word_sets.stems_of_prose(pa.array(field.stop_words, pa.string()), field.language)
    return drop_phrases(prose, phrases.drop_null().to_pylist())


def without_words(forms: pa.Array, words: Sequence[str], name: str, config: Config) -> pa.Array:
    """A field's normal forms less some words, which are as the config spells them."""
    listed, language = normal_form(pa.array(words, pa.string()), name, config), config.fields[name].language
    return word_sets.without_listed(forms, romanised(word_sets.stemmed(listed, language)) if language else listed)


def has_only_generic_words(forms: pa.Array, name: str, config: Config) -> Array:
    rest = without_words(forms, config.fields[name].generic_words, name, config)
    return to_numpy(forms.is_valid()) & to_numpy(rest.is_null())
