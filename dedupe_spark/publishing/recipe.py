"""How a run was configured, as its state keeps it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dedupe_spark.config.models import Config
from dedupe_spark.inference.resolve import with_threshold
from dedupe_spark.publishing.run_folder import RunFolder
from dedupe_spark.scoring.model.applying import with_model_threshold
from dedupe_spark.scoring.model.score import Model

_CONFIGS = ("config_as_given", "config_before_model", "config")  # in the manifest


@dataclass(frozen=True)
class Recipe:
    """What a full run was told and what it made of that, so that another can be made alike."""

    given: Config
    resolved: Config
    applied: Config  # under any tuned model
    model: Model
    keep_distinct: bool
    comments: Mapping[str, str] = field(default_factory=dict)  # as in `Notes`

    @property
    def is_tuned(self) -> bool:
        return self.model.correction is not None or as_stored(self.applied) != as_stored(self.resolved)

    def configs_as_stored(self) -> dict[str, Any]:
        return dict(zip(_CONFIGS, map(as_stored, (self.given, self.resolved, self.applied)), strict=True))

    def at_threshold(self, threshold: float) -> "Recipe":
        """What a run would have made of the same, had it been given this threshold."""
        given, applied = self.given.model_copy(update={"threshold": threshold}), self.applied
        if self.is_tuned:
            applied = with_model_threshold(applied, threshold)
        resolved, applied = (with_threshold(each, given) for each in (self.resolved, applied))
        return replace(self, given=given, resolved=resolved, applied=applied)


def recipe_in(folder: RunFolder) -> Recipe:
    """Needs no Spark."""
    manifest = folder.manifest
    given, resolved, applied = (Config.model_validate(manifest[name]) for name in _CONFIGS)
    return Recipe(
        given, resolved, applied, Model.from_json(manifest["model"]), manifest["keep_distinct"], manifest["comments"]
    )


def as_stored(config: Config) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude_defaults=True, exclude={"input": {"paths"}})
