"""Give each record its stem: what it would share with the rest of its family, household or chain.

A cluster has one stem, and a group is the clusters that have the same. So no loose link can join two groups.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import (
    Array,
    combine,
    contiguous,
    hash_strings,
    listed,
    matches,
    mix,
    to_numpy,
)
from dedupe_spark.arrow_types import HASH, RECORD
from dedupe_spark.config.groups import Groups
from dedupe_spark.config.models import Config
from dedupe_spark.features.normal_forms import normal_form
from dedupe_spark.features.raw import raw_name
from dedupe_spark.features.table import value_name
from dedupe_spark.field_types.base import Trait
from dedupe_spark.field_types.words import Category
from dedupe_spark.values.headers import Hint, hints_of
from dedupe_spark.values.lexicon import Lexicon, load_lexicon
from dedupe_spark.values.normalise import Settings
from dedupe_spark.values.quantities import BASE_UNITS, NUMBER
from dedupe_spark.values.word_sets import Words, without_listed, without_words_of
from dedupe_spark.values.words import UNSPACED

# `facts` has a hash, or 0, for each of `varying_fields`. `bond` is a chain's web site, or the employer of a
# household's member, and `mark` a chain's phone, or that member's family name.
STEMS = pa.schema(
    {
        "record_hash": RECORD,
        "stem": HASH,
        "shares": pa.string(),
        "facts": pa.list_(pa.int32()),
        "bond": HASH,
        "mark": HASH,
    }
)
MOST_FACTS = 20
PLAIN = 1  # the fact of a title that names no variant. That of a version is below 0
_MEASURE_OR_YEAR = rf"^(?:{NUMBER}(?:{'|'.join(BASE_UNITS)})|(?:19|20)\d\d|v\d[\d.]*)$"
_MOST_CHARACTERS = 200
_SITE = r"^(?:[a-z]+://)?(?:[^/,\s]*?\.)??(?P<site>[^./,\s]+\.(?:(?:co|com|org|gov|ac)\.)?[a-z]+)(?:[/,:?\s]|$)"


class _Stem(NamedTuple):
    words: pa.Array  # null if the record has none
    hashes: Array  # of their set
    variant: Array  # a hash of what was taken out of the title


def varying_fields(groups: Groups, config: Config) -> list[str]:
    """What the members may differ in. A family's title is first."""
    title = [config.main_title] if groups.kind == "family" and config.main_title in groups.by else []
    return list(dict.fromkeys([*map(str, title), *(groups.varying or ())]))[:MOST_FACTS]


def read_columns(groups: Groups, config: Config) -> tuple[list[str], list[str]]:
    """The features, and the input's columns, that `stems_of` reads."""
    named = dict.fromkeys([*_stem_fields(groups, config), *filter(None, _witnesses(groups, config))])
    places = config.of_type("category") if groups.kind == "chain" else []
    features = (value_name(name) for name in dict.fromkeys([*named, *places]) if name in config.compared)
    return ["record_hash", "generic", *features], [name for name in named if name not in config.compared]


def stems_of(groups: Groups, config: Config, records: pa.Table) -> pa.Table:
    """STEMS, for those of these records that have one."""
    lexicon, title = load_lexicon(config.word_lists), config.main_title
    values = {name: _values(records, name, config) for name in _stem_fields(groups, config)}
    shared, stem = [values[name] for name in groups.by], None
    if groups.kind == "family" and title in groups.by:
        stem = _of_a_family(records, values, groups, config)
        shared = [stem.words]
    elif groups.kind == "chain" and title in groups.by:
        shared[groups.by.index(str(title))] = _of_a_chain(records, values[str(title)], config)
    elif groups.kind == "household":
        shared = _of_a_home(shared, groups, config, lexicon)
    words = pc.binary_join_element_wise(*shared, " | ")
    facts = [_short(hash_strings(values[name])) for name in varying_fields(groups, config)]
    if stem:
        is_version = matches(values[str(title)], lexicon.of_a_version)
        facts[0] = np.where(stem.variant == 0, PLAIN, (_short(stem.variant) | 2) * np.where(is_version, -1, 1))
    lists = pa.ListArray.from_arrays(
        (np.arange(len(records) + 1) * len(facts)).astype(np.int32),
        np.array(facts, np.int32).reshape(len(facts), len(records)).T.ravel(),
    )
    hashes = stem.hashes if stem else mix(hash_strings(words))
    bond, mark = (_witness(records, name, config) for name in _witnesses(groups, config))
    columns = [records["record_hash"], hashes, pc.utf8_slice_codeunits(words, 0, _MOST_CHARACTERS), lists, bond, mark]
    return pa.table(columns, schema=STEMS).filter(words.is_valid())


def without_known_variants(titles: pa.Array, lexicon: Lexicon) -> pa.Array:
    """Less quantities, years, colours, sizes and versions. A model code or a bare number is part of the name."""
    words = Words.of(titles)
    return words.only(~_are_known_variants(words.spellings, lexicon)[words.ids]).text


def _stem_fields(groups: Groups, config: Config) -> list[str]:
    return list(dict.fromkeys([*groups.by, *varying_fields(groups, config)]))


def _are_known_variants(spellings: pa.Array, lexicon: Lexicon) -> Array:
    return matches(spellings, _MEASURE_OR_YEAR) | to_numpy(pc.is_in(spellings, listed(lexicon.of_variants)))


def _of_a_family(records: pa.Table, values: dict[str, pa.Array], groups: Groups, config: Config) -> _Stem:
    """Its words are a set, so a brand counts the same in the title and in its column."""
    title = str(config.main_title)
    whole = Words.of(values[title])
    is_variant = _are_known_variants(whole.spellings, load_lexicon(config.word_lists))[whole.ids]
    if groups.variant_words:
        is_variant |= whole.are_listed(normal_form(pa.array(groups.variant_words, pa.string()), title, config))
    words = whole.only(~is_variant)
    for name in (name for name in varying_fields(groups, config) if name in config.of_type("category")):
        words = words.only(~words.are_among(Words.of(values[name])))
    hashes, stems = words.hashes(), words.text
    variants = whole.hashes() - hashes
    for name in (name for name in groups.by if name != title):
        more = Words.of(values[name])
        more = more.only(~more.are_among(words))
        stems, hashes = pc.coalesce(pc.binary_join_element_wise(stems, more.text, " "), stems), hashes + more.hashes()
        words = words if name == groups.by[-1] else Words.of(stems)
    # One word that is left of several is a brand or a kind of thing, and so is one that many records have.
    is_telling = matches(stems, f" |[{UNSPACED}]{{3}}") | ((variants == 0) & ~to_numpy(records["generic"]))
    return _Stem(pc.if_else(pa.array(is_telling), stems, None), hashes, variants)


def _of_a_chain(records: pa.Table, names: pa.Array, config: Config) -> pa.Array:
    """A branch may add its number, or its town, which another column has too."""
    stems = pc.replace_substring_regex(names, r" (?:(?:store|no|nr|filiale) )?\d+$", "")
    for field in (name for name in config.of_type("category") if Hint.TOWN in hints_of(name)):
        stems = pc.coalesce(without_words_of(stems, contiguous(records[value_name(field)])), stems)
    own_words = without_listed(stems, listed(load_lexicon(config.word_lists).place_words))
    # A name that has nothing of its own but its town's, such as "Whitby Pharmacy" in Whitby, keeps that.
    is_named = without_listed(names, listed(load_lexicon(config.word_lists).place_words)).is_valid()
    return pc.if_else(own_words.is_valid(), stems, pc.if_else(is_named, names, None))


def _of_a_home(shared: list[pa.Array], groups: Groups, config: Config, lexicon: Lexicon) -> list[pa.Array]:
    """The lines of an address are one text, in which it does not matter what a flat is called. It needs a number."""
    is_line = [
        name in config.of_type("address")
        or not hints_of(name).isdisjoint((Hint.HOUSE_NUMBER, Hint.SECOND_LINE, Hint.UNIT))
        for name in groups.by
    ]
    if not any(is_line):
        return shared
    lines = (each.fill_null("") for each, wanted in zip(shared, is_line, strict=True) if wanted)
    address = without_listed(pc.binary_join_element_wise(*lines, " "), listed(tuple(sorted(lexicon.unit_words))))
    is_a_door = matches(address, r"\d") & matches(address, r"\pL") & ~matches(address, lexicon.of_an_office)
    others = (each for each, wanted in zip(shared, is_line, strict=True) if not wanted)
    return [pc.if_else(pa.array(is_a_door), address, None), *others]


def _witnesses(groups: Groups, config: Config) -> tuple[str | None, str | None]:
    """The fields of `bond` and `mark`."""
    if groups.kind == "chain":
        return next(iter(config.of_type("url", "host")), None), next(iter(config.of_type("phone")), None)
    if groups.kind == "household":
        employers = (name for name in config.of_type("category", Trait.TITLE) if Hint.ORGANISATION in hints_of(name))
        return next(employers, None), next(iter(config.of_type("family_name") or config.of_type("person")), None)
    return None, None


def _witness(records: pa.Table, field: str | None, config: Config) -> Array:
    if field is None:
        return np.zeros(len(records), np.uint64)
    values, lexicon = contiguous(records[value_name(field)]), load_lexicon(config.word_lists)
    if config.fields[field].is_of("url", "host"):
        values = pc.struct_field(pc.extract_regex(values, _SITE), "site")
    elif config.fields[field].is_of(Trait.PERSONAL):
        values = pc.replace_substring_regex(without_listed(values, listed(tuple(lexicon.generations))), "^.* ", "")
    return hash_strings(values)


def _values(records: pa.Table, name: str, config: Config) -> pa.Array:
    if name in config.compared:
        return contiguous(records[value_name(name)])
    return Category().normalise(contiguous(records[raw_name(name)]), Settings(load_lexicon(config.word_lists)))


def _short(hashes: Array) -> Array:
    return (combine(hashes, 0) >> np.uint64(33)).astype(np.int32) * (hashes != 0)
