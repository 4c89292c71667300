"""Decide for each field what another real value means: that it is another thing, or that copies vary in it."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.config.models import Config, Distinction
from dedupe_spark.field_types.base import Trait
from dedupe_spark.inference.boilerplate import boilerplate_of
from dedupe_spark.inference.field_traits import FieldTraits, Traits, kinds_of_difference
from dedupe_spark.inference.judge import Judge, question_about, shipped_judge
from dedupe_spark.inference.near_pairs import NearPairs
from dedupe_spark.inference.notes import Notes
from dedupe_spark.inference.references import relied_on
from dedupe_spark.inference.templates import templates_of
from dedupe_spark.scoring.model.file import TunedModel
from dedupe_spark.values.profile import Profile

ORIGIN_NOTE = "the score learns whether one of these lists a thing twice"
_IF_TIDY, _IF_NOISY, _SURE = 0.45, 0.8, 0.95  # chances
_UNSURE = 0.25, 0.85
_NOISY = 0.5
_A_HABIT = 3  # pairs. Fewer cannot show that an added word means anything
_FEW_VALUES = 0.2  # as a share of the rows


def with_distinctions(
    config: Config,
    given: Config,
    columns: Mapping[str, Profile],
    notes: Notes,
    tuned: TunedModel | None,
    judge: Judge | None,
) -> Config:
    """Fill in `distinguishing`. Of the inferred fields, drop what says nothing of the thing: columns, and words."""
    if tuned:
        kept = tuple(each for each in tuned.distinguishing if each.field in config.compared)
        kept = tuple(each for each in kept if config.origin or not each.same_origin)
        notes.explain("distinguishing", "as the model has it")
        return config.model_copy(update={"distinguishing": kept})
    judge, near = judge or shipped_judge(), NearPairs(config, columns)
    (chosen, unsure), order = _judged(near, judge), list(config.fields)
    is_open = set(config.compared).difference(given.fields, relied_on(given, list(columns)))
    varying = is_open.difference(each.field for each in _widest(chosen, order))
    cleaned = _without_unrelated(config, near, varying, notes)
    if cleaned != config:  # which hid the pairs that agree in all else
        config, (chosen, unsure) = cleaned, _judged(near := NearPairs(cleaned, columns), judge)
    if config.main_title in is_open:
        config = _without_boilerplate(config, near, notes)
    notes.unsure_columns = [name for name in config.compared if name in unsure]
    notes.explain("distinguishing", "another real value in one of these is another thing")
    return config.model_copy(update={"distinguishing": _widest(chosen, order)})


def with_answers(config: Config, given: Config, answers: Mapping[str, bool], notes: Notes) -> Config:
    """People's word on whether fields distinguish. One that does not is ignored, unless the config relies on it."""
    fields, kinds = dict(config.fields), config.distinguishing
    is_named = {*given.fields, *relied_on(given, list(fields))}
    for name, distinguishes in answers.items():
        if name not in fields or (distinguishes and not fields[name].is_of(Trait.FACT)):
            notes.warnings.append(f"the decision on the column {name!r} has no effect: it is no field of facts.")
            continue
        others = tuple(each for each in kinds or () if each.field != name)
        kinds = (*others, Distinction(field=name)) if distinguishes else kinds and others
        if not distinguishes and name not in is_named and name != config.main_title:
            fields[name] = FieldConfig(type="ignore", columns=fields[name].columns)
        notes.explain(
            f"fields.{name}", f"a person decided that another value is {'an' if distinguishes else 'no '}other thing"
        )
    notes.unsure_columns = [name for name in notes.unsure_columns if name not in answers]
    return config.model_copy(update={"fields": fields, "distinguishing": kinds})


def with_declared(config: Config) -> Config:
    """Every column of `by` distinguishes, whatever else the config says. Only a title may take on words."""
    declared = [
        Distinction(field=name, added=config.fields[name].is_of(Trait.LABEL))
        for name in config.of_type(Trait.FACT, but=Trait.PERSONAL)
    ]
    added = (each for each in config.distinguishing or () if each.added and each.field in config.of_type(Trait.TITLE))
    return config.model_copy(update={"distinguishing": (*declared, *added)})


def questions_of(near: NearPairs) -> Iterator[tuple[Distinction, str, Traits]]:
    """Each way in which a field could distinguish. A role has settled that, and people change their contacts."""
    config, measured = near.config, FieldTraits(near)
    contacts = config.of_type(Trait.CONTACT) if config.of_type(Trait.PERSONAL) else []
    for name in (name for name in near.fields if config.fields[name].role is None and name not in contacts):
        for kind in kinds_of_difference(near, name):
            if not kind.added or measured.pairs_showing(kind) >= _A_HABIT:
                yield kind, question_about(is_name=name in near.naming, added=kind.added), measured.of(kind)


def _judged(near: NearPairs, judge: Judge) -> tuple[list[Distinction], set[str]]:
    """Also the fields that could go either way.

    Among many titles of one thing some are always wrong, so those entries are soft, like the doubtful ones.
    """
    chosen, unsure, measured = [], set(), FieldTraits(near)
    for kind, question, traits in questions_of(near):
        chance, is_title = judge.chance(question, traits), near.config.fields[kind.field].is_of(Trait.TITLE)
        # In a tidy table the doubt goes against a merge. In a noisy one, the losses of many doubtful vetoes add up.
        noise = min(traits["noisy_table"] / _NOISY, 1) * traits["has_copies"]
        bar = np.interp(noise, (0, 1), (0.5 if kind.added else _IF_TIDY, _IF_NOISY))
        if chance > bar and (chance >= _UNSURE[1] or not measured.parts_only_copies(kind)):
            chosen.append(kind.model_copy(update={"soft": is_title or chance < _SURE}))
        if _UNSURE[0] < chance < _UNSURE[1] and not (kind.added or kind.same_origin or kind.field in near.naming):
            unsure.add(kind.field)
    return chosen, unsure


def _without_unrelated(config: Config, near: NearPairs, varying: set[str], notes: Notes) -> Config:
    """Ignore the fields that are about the row, such as when it was written. One may prove to be the origin."""
    fields, measured, origin = dict(config.fields), FieldTraits(near), config.origin
    for name in sorted(varying.intersection(config.of_type(Trait.STEADY), config.with_role(None))):
        column, kind = near.profile(name), config.fields[name].type
        is_stamp = kind == "time" and measured.of_values(name)["instants"] > 0.5
        is_short = kind != "category" or column.variety < _FEW_VALUES or column.is_json
        if name not in near.naming and (is_stamp or (is_short and measured.is_unrelated(name))):
            fields[name] = FieldConfig(type="ignore", columns=config.fields[name].columns)
            notes.explain(f"fields.{name}", "differs between true copies, so it is about the row and not the thing")
            notes.recording_times |= {name} if is_stamp else set()
            notes.varying_dates |= {name} if config.fields[name].is_of(Trait.MOMENT) else set()
            may_be_origin = kind in ("category", "code") and column.variety < _FEW_VALUES and name == column.name
            if may_be_origin and not (origin or config.one_per_source is True) and measured.is_shunned(name):
                origin = name
                notes.explain("origin", ORIGIN_NOTE)
    cleaned = config.model_copy(update={"fields": fields, "origin": origin})
    return cleaned if cleaned.compared else config


def _without_boilerplate(config: Config, near: NearPairs, notes: Notes) -> Config:
    if not (words := tuple(sorted({*boilerplate_of(near), *templates_of(near)}))):
        return config
    title = str(config.main_title)
    notes.explain(f"fields.{title}", f"{notes.comments[f'fields.{title}']}; copies add the stop words to many of them")
    cleaned = config.fields[title].model_copy(update={"stop_words": words})
    return config.model_copy(update={"fields": config.fields | {title: cleaned}})


def _widest(chosen: Sequence[Distinction], order: Sequence[str]) -> tuple[Distinction, ...]:
    """An added word distinguishes only where another value does. No entry is kept that a wider one covers."""

    def covers(wider: Distinction, kind: Distinction) -> bool:
        return wider.field == kind.field and wider.added >= kind.added and wider.same_origin <= kind.same_origin

    def replaces(wider: Distinction, kind: Distinction) -> bool:
        return wider != kind and covers(wider, kind) and wider.soft <= kind.soft

    plain = [each for each in chosen if not each.added]
    held = [kind for kind in chosen if any(covers(each, kind.model_copy(update={"added": False})) for each in plain)]
    widest = (kind for kind in held if not any(replaces(each, kind) for each in held))
    return tuple(sorted(widest, key=lambda each: order.index(each.field)))
