"""How a run was configured, as its state keeps it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dedupe_spark.config.loader import load_yaml
from dedupe_spark.config.models import Config
from dedupe_spark.inference.resolve import with_threshold
from dedupe_spark.publishing.run_files import CONFIG
from dedupe_spark.publishing.state import as_stored, read_manifest, read_text, refuse_links
from dedupe_spark.scoring.model.applying import with_model_threshold
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.storage.workspace import Folder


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

    def at_threshold(self, threshold: float) -> "Recipe":
        """What a run would have made of the same, had it been given this threshold."""
        given, applied = self.given.model_copy(update={"threshold": threshold}), self.applied
        if self.is_tuned:
            applied = with_model_threshold(applied, threshold)
        resolved, applied = (with_threshold(each, given) for each in (self.resolved, applied))
        return replace(self, given=given, resolved=resolved, applied=applied)


def load_recipe(folder: Folder) -> Recipe:
    """Needs no Spark."""
    manifest = read_manifest(folder)
    refuse_links(folder, manifest)
    if "config" not in manifest:
        config = load_yaml(read_text(folder, CONFIG), f"{folder.path}/{CONFIG}")
        return Recipe(config, config, config, Model(), keep_distinct=False)
    resolved, applied = (Config.model_validate(manifest[name]) for name in ("config_before_model", "config"))
    given = Config.model_validate(manifest["config_as_given"]) if "config_as_given" in manifest else resolved
    model, keep_distinct = Model.from_json(manifest["model"], manifest["version"]), manifest.get("keep_distinct", False)
    return Recipe(given, resolved, applied, model, keep_distinct, manifest.get("comments", {}))
