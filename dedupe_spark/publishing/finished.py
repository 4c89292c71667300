"""A finished run, whole, as an update or a link takes it up: from its folder, or from the session that made it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from dedupe_spark import schemas
from dedupe_spark.config.loader import load_yaml
from dedupe_spark.config.models import Config
from dedupe_spark.publishing.index import INDEX_KINDS, IndexLayout
from dedupe_spark.publishing.run_files import CONFIG, REPORT
from dedupe_spark.publishing.state import (
    State,
    as_stored,
    damaged,
    load_state,
    matching_details,
    read_manifest,
    refuse_links,
    require_whole,
    save_state,
)
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.publishing.stored_shards import sealed_table
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.storage.stored import Stored
from dedupe_spark.storage.workspace import Folder


@dataclass(frozen=True)
class Recipe:
    """What a full run was told and what it made of that, so that another can be made alike."""

    given: Config
    resolved: Config
    applied: Config  # under any tuned model
    model: Model
    keep_distinct: bool

    @property
    def is_tuned(self) -> bool:
        return self.model.correction is not None or as_stored(self.applied) != as_stored(self.resolved)


@dataclass(frozen=True)
class Snapshot:
    """What the last full run learnt of the table, and how much has changed since."""

    matcher: Matcher
    index: IndexLayout
    limits: list[float]  # as in `Keyed`
    salt: int  # as in `Records`
    updates: int = 0
    changed: int = 0  # records inserted, deleted, or edited in a column that matching reads

    @property
    def records(self) -> int:
        return self.matcher.frequencies.records

    def after_update(self, matcher: Matcher, index: IndexLayout, changed: int) -> "Snapshot":
        return replace(self, matcher=matcher, index=index, updates=self.updates + 1, changed=self.changed + changed)


@dataclass(frozen=True)
class FinishedRun:
    state: State
    tables: Mapping[str, Stored]  # the published ones, and with a snapshot those of its index
    report: dict[str, Any]
    config_text: str
    recipe: Recipe
    snapshot: Snapshot | None  # the first release stored none


def under_own_names(records: DataFrame, columns: StructType) -> DataFrame:
    """Stored records, as the input had them."""
    return records.select(*(f"c{at}" for at in range(len(columns)))).toDF(*columns.names)


def save_run(folder: Folder, run: FinishedRun, run_ids: list[str], trend: list[dict[str, Any]]) -> None:
    """Write what is not a table."""
    assert run.snapshot
    snapshot, recipe = run.snapshot, run.recipe
    figures = {name: getattr(snapshot, name) for name in ("records", "salt", "updates", "changed")}
    details = matching_details(snapshot.matcher, recipe.resolved, snapshot.index.shards) | {
        "config_as_given": as_stored(recipe.given),
        "keep_distinct": recipe.keep_distinct,
        "snapshot": figures | {"limits": [None if limit == inf else limit for limit in snapshot.limits]},
        "trend": trend,
    }
    folder.storage.write_text(f"{folder.path}/{CONFIG}", run.config_text)
    save_state(folder, run.state, run_ids, details)


def load_recipe(folder: Folder) -> Recipe:
    """Needs no Spark."""
    manifest = read_manifest(folder)
    refuse_links(folder, manifest)
    if "config" not in manifest:
        config = load_yaml(_text(folder, CONFIG), f"{folder.path}/{CONFIG}")
        return Recipe(config, config, config, Model(), keep_distinct=False)
    resolved, applied = (Config.model_validate(manifest[name]) for name in ("config_before_model", "config"))
    given = Config.model_validate(manifest["config_as_given"]) if "config_as_given" in manifest else resolved
    return Recipe(given, resolved, applied, Model.from_json(manifest["model"]), manifest.get("keep_distinct", False))


def load_run(folder: Folder) -> FinishedRun:
    """Raises InputError if a part is missing."""
    state, recipe, manifest = load_state(folder), load_recipe(folder), read_manifest(folder)
    published = schemas.published(state.columns, has_times=bool(recipe.applied.merge.seen_at))
    tables, snapshot = {name: folder.table(name, schema) for name, schema in published.items()}, None
    if stored := manifest.get("snapshot"):
        run = StoredRun(folder)
        tables |= {name: sealed_table(folder, name) for name, _ in run.index.tables_of(*INDEX_KINDS)}
        limits = [inf if limit is None else limit for limit in stored["limits"]]
        figures = {name: stored[name] for name in ("salt", "updates", "changed")}
        snapshot = Snapshot(run.matcher, run.index, limits, **figures)
    for name in tables if snapshot else ["rejected"]:
        require_whole(folder, name)
    return FinishedRun(state, tables, json.loads(_text(folder, REPORT)), _text(folder, CONFIG), recipe, snapshot)


def _text(folder: Folder, name: str) -> str:
    if not folder.storage.exists(path := f"{folder.path}/{name}"):
        raise damaged(folder, name)
    return folder.storage.read_text(path)
