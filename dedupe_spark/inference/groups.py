"""Fill in the section `groups`: which kind of group a table has, what its members share, and what they differ in."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, combine, hash_strings, mix, ratio, to_numpy
from dedupe_spark.config.groups import Groups, Kind
from dedupe_spark.config.loader import suggestion
from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError
from dedupe_spark.field_types.base import Trait
from dedupe_spark.grouping.stems import without_known_variants
from dedupe_spark.inference.notes import Notes
from dedupe_spark.inference.references import find_column
from dedupe_spark.inference.sample_pairs import SamplePairs, neighbours_in_groups
from dedupe_spark.values.headers import Hint, hints_of
from dedupe_spark.values.lexicon import load_lexicon
from dedupe_spark.values.profile import Profile
from dedupe_spark.values.word_sets import without_words_of
from dedupe_spark.values.words import words_of

_OF_A_DOOR = (Hint.HOUSE_NUMBER, Hint.SECOND_LINE, Hint.UNIT)
_SHARED_HINTS = (Hint.MAKER, Hint.ORGANISATION, Hint.PEOPLE, Hint.TOWN, Hint.LOCATION, Hint.VENUE)
_NEARLY_ALWAYS = 0.9
_FEWEST_HOLDERS, _LEAST_SWAPPED, _SHORTEST_STEM, _MOST_WORDS = 3, 0.6, 2, 200


def with_groups(config: Config, columns: Mapping[str, Profile], sample: SamplePairs, notes: Notes) -> Config:
    if config.groups == "off":
        return config
    given = config.groups or Groups()
    kind = given.kind or _kind_of(config) or ("family" if given.by else None)
    by = tuple(_bound(name, config, columns) for name in given.by) or (kind and _shared(kind, config, columns, sample))
    if not by:
        if config.groups:
            raise ConfigError("groups: nothing in the table shows what a group would share. Name its columns in `by`.")
        return config
    varying, words = given.varying, given.variant_words
    if varying is None:
        # Columns that a user names make a group whatever else its members have.
        is_declared = given.by and kind == "family" and config.main_title not in by
        varying = () if is_declared else _varying(str(kind), by, config)
    groups = Groups(kind=kind, by=by, varying=tuple(_bound(name, config, columns) for name in varying))
    if words is None and kind == "family" and config.main_title in by:
        words = _variant_words(groups, config, sample)
    notes.explain("groups", "clusters that share `by`, and differ in the rest, are one group; `off` makes none")
    return config.model_copy(update={"groups": groups.model_copy(update={"variant_words": words})})


def _bound(name: str, config: Config, columns: Mapping[str, Profile]) -> str:
    if found := find_column(name, list(config.compared)) or find_column(name, list(columns)):
        return found
    raise ConfigError(f"groups: the input has no column {name!r}. {suggestion(name, columns)}")


def _kind_of(config: Config) -> Kind | None:
    if config.of_type(Trait.PERSONAL):
        return "household" if config.of_type("address") and config.people == "persons" else None
    if not config.main_title or config.of_type("time"):
        return None
    if config.of_type("address", "coordinates"):
        # Villages and peaks share names too. Only a business has a street, a site or a phone.
        return "chain" if config.of_type("address", "url", "host", "phone") else None
    return None if config.of_type("organisation") else "family"


def _shared(kind: Kind, config: Config, columns: Mapping[str, Profile], sample: SamplePairs) -> tuple[str, ...]:
    def filled(name: str) -> float:
        return columns[config.columns_of(name)[0]].filled

    def hinting(*hints: Hint) -> list[str]:
        return [name for name in config.compared if not hints_of(name).isdisjoint(hints)]

    if kind == "household":
        streets = [name for name in config.of_type("address") if name not in hinting(*_OF_A_DOOR)]
        places = [name for name in (*hinting(Hint.POSTCODE), *hinting(Hint.TOWN)) if name not in hinting(Hint.BIRTH)]
        places = places or [
            name for name in config.with_role("shared") if config.fields[name].is_of("code", "category")
        ]
        # A state or a country has too few values to tell two towns apart.
        place = max(
            places,
            key=lambda name: filled(name) * np.log1p(min(columns[config.columns_of(name)[0]].distinct, 5)),
            default=None,
        )
        doors = hinting(*_OF_A_DOOR)
        return (max(streets, key=filled), *doors, *filter(None, [place])) if streets else ()
    if not (title := config.main_title) or kind == "chain":
        return (title,) if title else ()
    labels = [
        name for name in config.of_type("category", "name", "organisation") if name != title and filled(name) > 0.5
    ]
    hinted = hinting(*_SHARED_HINTS)
    makers = [name for name in labels if name in hinted or config.fields[name].type != "category"]
    unsettled = set(config.parting_fields) - {*makers, *hinting(Hint.VARIANT)}
    if others := [name for name in labels if name in unsettled]:
        left, right = neighbours_in_groups(sample.hashes([title]), np.inf, np.arange(len(sample.records)))
        makers += (name for name in others if _never_varies(sample.hashes([name]), left, right, sample.values(name)))
    return title, *(name for name in config.compared if name in makers)


def _never_varies(hashes: Array, left: Array, right: Array, values: pa.Array) -> bool:
    """Whether namesakes agree on a label that is words, and no size."""
    known = (hashes[left] != 0) & (hashes[right] != 0)
    is_worded = pc.mean(pc.match_substring_regex(values, r"\d").cast(pa.int8())).as_py() or 0
    return is_worded < 0.5 and known.any() and np.mean((hashes[left] == hashes[right])[known]) >= _NEARLY_ALWAYS


def _varying(kind: str, by: Sequence[str], config: Config) -> tuple[str, ...]:
    if kind == "household":
        names = [*config.of_type(Trait.NAME), *config.parting_fields, *config.with_role("identifies")]
    elif kind == "chain":
        names = config.of_type("address", "coordinates")
    else:
        # Another day or another price makes another event or offer, and no variant.
        facts = config.of_type("category", "code", "gtin", "number", "period")
        is_open = config.distinguishing is None
        telling = {*config.parting_fields, *config.with_role("identifies"), *config.of_type("period")}
        names = [name for name in facts if name in telling or (is_open and Hint.VARIANT in hints_of(name))]
    return tuple(name for name in config.compared if name in names and name not in by)


def _variant_words(groups: Groups, config: Config, sample: SamplePairs) -> tuple[str, ...]:
    """The words that siblings swap for each other, as they do flavours, while all else stays the same.

    A product line is swapped as a flavour is. But it has its own price, or else its own range of sizes.
    """
    title, rows = str(config.main_title), len(sample.records)
    stems = without_known_variants(sample.values(title), load_lexicon(config.word_lists))
    words, owners = words_of(stems)
    encoded = words.dictionary_encode()
    ids, sums = to_numpy(encoded.indices), np.zeros(rows, np.uint64)
    hashes = mix(hash_strings(encoded.dictionary))[ids]
    np.add.at(sums, owners, hashes)
    facts = sample.hashes(
        [
            name
            for name in (*groups.by, *(groups.varying or ()))
            if name != title and name in config.of_type("category")
        ],
        or_blank=True,
    )
    prices = sample.hashes(config.of_type("price"), or_blank=True)
    measures = _hash_of_rest(sample.values(title), stems)
    slots = combine(combine(sums[owners] - hashes, facts[owners]), combine(prices, measures)[owners])
    is_swapped = _kinds_within(slots, hashes) > 1
    is_swapped &= np.bincount(owners, minlength=rows)[owners] > _SHORTEST_STEM
    if not config.of_type("price"):
        every_fact = combine(
            sample.hashes([name for name in groups.varying or () if name in config.compared], or_blank=True), measures
        )
        is_swapped &= (_kinds_within(sums, every_fact) == 1)[owners]
    # A name counts once for each word, however many copies and sizes it has.
    _, firsts, names = np.unique(combine(sums[owners], hashes), return_index=True, return_inverse=True)
    holders = np.bincount(ids[firsts], minlength=len(encoded.dictionary))
    swapped = np.bincount(ids[firsts], np.bincount(names, is_swapped, len(firsts)) > 0, len(holders))
    is_variant = (swapped >= _FEWEST_HOLDERS) & (ratio(swapped, holders, 0) >= _LEAST_SWAPPED)
    is_variant &= to_numpy(pc.utf8_is_alpha(encoded.dictionary)) & (to_numpy(pc.utf8_length(encoded.dictionary)) > 2)
    # A title has one flavour. Of two such words in it, the commoner is its brand or its kind.
    for row in np.flatnonzero(np.bincount(owners, is_variant[ids], rows) > 1):
        own = np.unique(ids[np.searchsorted(owners, row) : np.searchsorted(owners, row, "right")])
        own = own[is_variant[own]]
        is_variant[own[holders[own] > holders[own].min(initial=rows)]] = False
    found = np.flatnonzero(is_variant)
    return tuple(sorted(encoded.dictionary.take(found).to_pylist())) if len(found) <= _MOST_WORDS else ()


def _hash_of_rest(titles: pa.Array, stems: pa.Array) -> Array:
    return hash_strings(without_words_of(titles, stems))


def _kinds_within(groups: Array, values: Array) -> Array:
    """For each row, how many different values its group has."""
    _, firsts = np.unique(combine(groups, values), return_index=True)
    known, numbers = np.unique(groups, return_inverse=True)
    return np.bincount(numbers[firsts], minlength=len(known))[numbers]
