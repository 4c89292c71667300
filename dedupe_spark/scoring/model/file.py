"""The JSON file that `tune` writes and `run --model` reads, and what it changes in a config."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import Field, FiniteFloat, ValidationError

from dedupe_spark.config.base import Section
from dedupe_spark.config.models import Bound, Config, Probability, Rule
from dedupe_spark.errors import ConfigError
from dedupe_spark.features.tags import tag_signal
from dedupe_spark.scoring.model.correction import Correction, Term
from dedupe_spark.scoring.model.score import Model, default_model, input_names

# Raise this when an older release would misread the file, and keep reading every earlier version.
VERSION = 1


class Weight(Section):
    weight: FiniteFloat
    centre: FiniteFloat
    spread: Annotated[FiniteFloat, Field(gt=0)]


class TunedModel(Section):
    version: int
    fields: dict[str, str]  # the type of each field that was compared
    threshold: Probability
    bias: FiniteFloat
    weights: dict[str, Weight]
    tags: tuple[str, ...] = ()
    never_same: tuple[str, ...] = ()  # the tags whose value two duplicates do not share
    lifted: tuple[Rule, ...] = ()  # inferred rules that the labels contradict
    # For the reader; a run does not use these.
    labels: int = 0
    sweep: tuple[dict[str, float], ...] = ()

    @property
    def model(self) -> Model:
        terms = {name: Term(**weight.model_dump()) for name, weight in self.weights.items()}
        return replace(default_model(), correction=Correction(self.bias, terms))

    def as_text(self) -> str:
        return json.dumps(self.model_dump(mode="json", exclude_defaults=True), indent=1, ensure_ascii=False) + "\n"


ModelSource: TypeAlias = TunedModel | Mapping[str, Any] | str | os.PathLike[str] | None


def read_model(source: ModelSource) -> TunedModel | None:
    if source is None or isinstance(source, TunedModel):
        return source
    origin, stored = ("The model", source) if isinstance(source, Mapping) else (str(source), _read_json(Path(source)))
    if not isinstance(stored, Mapping) or not isinstance(version := stored.get("version"), int):
        raise ConfigError(f"{origin} is not a model that `dedupe-spark tune` wrote.")
    if version > VERSION:
        raise ConfigError(f"{origin} has version {version}, and this release reads models up to {VERSION}. Upgrade.")
    try:
        return TunedModel.model_validate(stored)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise ConfigError(f"{origin} is a damaged model: {place}: {problem['msg'].lower()}.") from None


def apply_model(config: Config, tuned: TunedModel | None, *, threshold: float | None = None) -> Config:
    """From a resolved config. `threshold` is one that the user gave for this run, which outranks the model's."""
    if tuned is None:
        return config
    _check_fields(config, tuned)
    threshold = tuned.threshold if threshold is None else threshold
    config = config.model_copy(
        update={
            "tags": tuple(dict.fromkeys((*config.tags, *tuned.tags, *tuned.never_same))),
            "rules": _rules_under(tuned, config.rules or (), threshold),
            "threshold": threshold,
        }
    )
    if unknown := sorted(tuned.weights.keys() - input_names(config)):
        raise ConfigError(f"The model weighs {unknown[0]!r}, which is no input of the score. Tune it again.")
    return config


def field_types(config: Config) -> dict[str, str]:
    return {name: field.type for name, field in config.compared.items()}


def _rules_under(tuned: TunedModel, rules: tuple[Rule, ...], threshold: float) -> tuple[Rule, ...]:
    learned = [
        Rule(distinct={tag_signal(tag): Bound(at_least=1)}, reason=f"the same {tag}, which duplicates never share")
        for tag in tuned.never_same
    ]
    kept = [rule for rule in rules if rule not in (*tuned.lifted, *learned)]
    opening = len(list(takewhile(lambda rule: rule.distinct, kept)))
    kept[opening:opening] = learned
    if not any(rule.duplicate for rule in kept):
        return tuple(kept)
    # The threshold is a floor under `duplicate` rules. It must also take what they leave, before the review band does.
    end = 1 + max(number for number, rule in enumerate(kept) if rule.duplicate)
    vetoes = [rule for rule in kept[end:] if not rule.review and set(rule.bounds) != {"score"}]
    by_score = Rule(duplicate={"score": Bound(at_least=threshold)})
    return (*kept[:end], *vetoes, by_score, *(rule for rule in kept[end:] if rule not in vetoes))


def _check_fields(config: Config, tuned: TunedModel) -> None:
    if (found := field_types(config)) != tuned.fields:
        theirs, ours = (
            ", ".join(f"{name} ({kind})" for name, kind in one.items() if other.get(name) != kind) or "nothing else"
            for one, other in ((tuned.fields, found), (found, tuned.fields))
        )
        raise ConfigError(
            f"The model was tuned for other columns: it compares {theirs}, where this run compares {ours}. "
            "Use the config of the run that it was tuned on, or tune a model for this table."
        )


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"cannot read the model {path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise ConfigError(f"{path} is not JSON, so it is not a model that `dedupe-spark tune` wrote.") from None
