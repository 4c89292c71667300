"""The rules that a config gets if it gives none: those that suit what its records are."""

from collections.abc import Iterator, Mapping, Set
from itertools import product

import numpy as np

from dedupe_spark.arrays import to_numpy
from dedupe_spark.config.models import Bound, Config, Rule
from dedupe_spark.features.table import details_of
from dedupe_spark.field_types.base import Trait
from dedupe_spark.inference.roles import is_sloppy
from dedupe_spark.inference.sample_pairs import SamplePairs
from dedupe_spark.scoring.signals.declared import Signal, contained_signal
from dedupe_spark.scoring.signals.keys import details_differ
from dedupe_spark.values.profile import Profile

_NONE, _NOT_EVEN_NEARLY = Bound(below=1), Bound(below=0.5)
_AS_BY_CHANCE = Bound(below=1.75)  # of evidence; at 2, one pair of the whole table shares as much by chance
_WITHIN_A_TOWN_KM = 20


def _veto(signal: Signal, reason: str, at_least: float = 1) -> Rule:
    return Rule(distinct={signal.value: Bound(at_least=at_least)}, reason=reason)


def _review(bounds: Mapping[Signal, Bound | float], reason: str) -> Rule:
    """Only of a pair that the score would merge or leave to review."""
    tested = {signal.value: bound for signal, bound in (*bounds.items(), (Signal.SCORE, 0.2))}
    return Rule.model_validate({"review": tested, "reason": reason})


TITLE_VETOES = {
    Signal.SIZE_CONFLICT: "the titles give different sizes",
    Signal.NUMBER_CONFLICT: "the titles give different numbers",
    Signal.CODE_CONFLICT: "the titles give different model codes",
    Signal.VARIANT_CONFLICT: "the titles name different variants",
}
# Soft, as among many titles of one thing some are wrong.
_OF_TITLES = tuple(_veto(*each).model_copy(update={"soft": True}) for each in TITLE_VETOES.items())
_IDENTIFIERS = _veto(Signal.IDENTIFIER_CONFLICT, "they differ in a field that identifies them", 0.5)
_GENERATIONS = _veto(Signal.GENERATION_CONFLICT, "the names are of different generations")
_GIVEN_NAMES = _veto(Signal.GIVEN_NAME_CONFLICT, "the given names differ")
_ORGANISATIONS = _veto(Signal.ORGANISATION_CONFLICT, "the names are of different organisations")
_DOORS = _veto(Signal.ADDRESS_CONFLICT, "the addresses give another house, unit or street")
_DISTANCE = _veto(Signal.DISTANCE_CONFLICT, "they lie too far apart")
_SLOPPY_GIVEN_NAMES = _review(
    {Signal.GIVEN_NAME_CONFLICT: 1, Signal.SHARED_IDENTIFIERS: _NOT_EVEN_NEARLY},
    "the given names differ, and nothing personal is equal",
)
_FAMILY_NAMES = _review(
    {Signal.FAMILY_NAME_CONFLICT: 1, Signal.SHARED_IDENTIFIERS: _NOT_EVEN_NEARLY},
    "the family names differ, and nothing personal is equal",
)
_MISTYPED = _review(
    {Signal.SHARED_IDENTIFIERS: Bound(at_least=0.5, below=1), Signal.EVIDENCE: _AS_BY_CHANCE},
    "a date or a number is one slip off, and the rest could agree by chance",
)
_RENAMED = _review(
    {Signal.FAMILY_NAME_CONFLICT: 1, Signal.EVIDENCE: _AS_BY_CHANCE},
    "the family names differ, and the rest could agree by chance",
)
_SLOPPY_IDENTIFIERS = _review(
    {Signal.IDENTIFIER_CONFLICT: 1, Signal.SHARED_IDENTIFIERS: _NONE}, "a field that identifies them is quite different"
)
_OTHER_NAMES = _review({Signal.REPLACED: 0.6}, "each title has a rare word that the other lacks")
_ONE_UNIT = _review({Signal.ADDRESS_CONFLICT: 0.5}, "just one address gives a unit or a number")
_BRANCHES = _review({Signal.ADDRESS_CONFLICT: 1, Signal.SHARED_IDENTIFIERS: _NONE}, "one name, at different addresses")
_NEIGHBOURS = _review({Signal.PLAINLY_UNLIKE: 1}, "the names are unlike, and neighbours share the rest")
_SHORT_TITLES = _review(
    {Signal.EVIDENCE: _NONE, Signal.REPLACED: 0.01}, "the titles differ in a word, and too little else is shared"
)
INFERRED_RULES = (
    *(*_OF_TITLES, _IDENTIFIERS, _GENERATIONS, _GIVEN_NAMES, _ORGANISATIONS, _DOORS, _DISTANCE),
    *(
        _SLOPPY_IDENTIFIERS,
        _SLOPPY_GIVEN_NAMES,
        _FAMILY_NAMES,
        _RENAMED,
        _MISTYPED,
        _ONE_UNIT,
        _BRANCHES,
        _NEIGHBOURS,
        _OTHER_NAMES,
        _SHORT_TITLES,
    ),
)


def is_inferred(rule: Rule) -> bool:
    """Whether or not its veto is soft."""
    return any(rule.is_like(each) for each in INFERRED_RULES)


def infer_rules(config: Config, columns: Mapping[str, Profile], declared: Set[str]) -> tuple[Rule, ...]:
    """The vetoes come first. The `declared` fields are the user's, whose word no allowance for slips overrules."""
    chosen = list(_suitable_rules(config, SamplePairs(config, columns), declared))
    return tuple(rule for rule in INFERRED_RULES if rule in chosen)


def _suitable_rules(config: Config, sample: SamplePairs, declared: Set[str]) -> Iterator[Rule]:
    has_points, has_streets = config.of_type("coordinates"), config.of_type("address")
    scales = [far_km for name in has_points if (far_km := config.fields[name].far_km)]
    lie_close = any(far_km <= _WITHIN_A_TOWN_KM for far_km in scales)
    is_lenient = bool(config.of_type(Trait.PERSONAL)) and not config.main_title and is_sloppy(sample)
    if identifying := config.with_role("identifies"):
        yield _SLOPPY_IDENTIFIERS if is_lenient and declared.isdisjoint(identifying) else _IDENTIFIERS
    if config.of_type("organisation", "person") and not _has_trading_names(sample):
        yield _ORGANISATIONS
    if scales:
        yield _DISTANCE
    if config.main_title:
        yield from _OF_TITLES
        if not has_points:  # where coordinates can bear a short name out, the score is left to weigh them
            yield _SHORT_TITLES
        if lie_close or (has_streets and _has_neighbours(has_streets[0], sample)):
            yield _NEIGHBOURS
        if lie_close or set(config.of_type("time")).intersection(
            (*config.with_role("identifies"), *config.parting_fields)
        ):
            yield _OTHER_NAMES
        if has_streets and not has_points:
            yield _BRANCHES
    elif config.people == "households":
        yield _DOORS
    elif config.of_type(Trait.PERSONAL):
        yield from (_GENERATIONS, _SLOPPY_GIVEN_NAMES if is_lenient else _GIVEN_NAMES, _FAMILY_NAMES)
        yield from () if is_lenient else (_RENAMED, _MISTYPED)
    elif has_streets and not config.of_type("name"):
        yield from (_DOORS, _ONE_UNIT)


def _has_trading_names(sample: SamplePairs) -> bool:
    """Whether legal forms come and go between many records of one phone or address. Then no name is the legal one."""
    config = sample.config
    for name, anchor in product(config.of_type("organisation")[:1], config.of_type("phone", "address")):
        pairs = sample.sharing([anchor])
        pairs = pairs.only(pairs.signals[contained_signal(name)] > 0.9)
        has_form = to_numpy(details_of(sample.records, name).is_valid())
        is_optional = has_form[pairs.left] != has_form[pairs.right]
        differ = details_differ(details_of(sample.records, name), pairs.left, pairs.right)
        if min(is_optional.sum(), differ.sum()) >= max(0.1 * len(pairs), 20):
            return True
    return False


def _has_neighbours(address: str, sample: SamplePairs) -> bool:
    """Unless many pairs show that one address is nearly always one thing, under whatever name."""
    pairs = sample.sharing([address])
    return len(pairs) < 200 or bool(np.mean(pairs.are_unlike) > 0.2)
