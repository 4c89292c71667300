"""A finished run, whole, as an update or a link takes it up: from its folder, or from the session that made it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from dedupe_spark import schemas
from dedupe_spark.publishing.index import INDEX_KINDS, IndexLayout
from dedupe_spark.publishing.recipe import Recipe, load_recipe
from dedupe_spark.publishing.run_files import CONFIG, REPORT
from dedupe_spark.publishing.state import (
    VERSION,
    State,
    as_stored,
    load_state,
    matching_details,
    read_manifest,
    read_text,
    require_whole,
    save_state,
)
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.publishing.stored_shards import sealed_table
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.spark.shards import Shards
from dedupe_spark.storage.stored import Stored
from dedupe_spark.storage.workspace import Folder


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
    snapshot: Snapshot | None  # none of an earlier release, whose features were made otherwise
    previous: State | None  # whose ids a run like this one would continue
    shards: Shards | None = None  # ROWS, JUDGED and the index, if they are still in a work area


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
        "comments": recipe.comments,
        "snapshot": figures
        | {
            "is_revised": snapshot.index.superseded is not None,
            "limits": [None if limit == inf else limit for limit in snapshot.limits],
        },
        "trend": trend,
    }
    folder.storage.write_text(f"{folder.path}/{CONFIG}", run.config_text)
    save_state(folder, run.state, run_ids, details)


def load_run(folder: Folder) -> FinishedRun:
    """Raises InputError if a part is missing."""
    state, recipe, manifest = load_state(folder), load_recipe(folder), read_manifest(folder)
    published = schemas.published(state.columns, has_times=bool(recipe.applied.merge.seen_at))
    tables, snapshot = {name: folder.table(name, schema) for name, schema in published.items()}, None
    if manifest["version"] == VERSION and (stored := manifest.get("snapshot")):
        run = StoredRun(folder)
        tables |= {name: sealed_table(folder, name) for name, _ in run.index.tables_of(*INDEX_KINDS)}
        limits = [inf if limit is None else limit for limit in stored["limits"]]
        figures = {name: stored[name] for name in ("salt", "updates", "changed")}
        snapshot = Snapshot(run.matcher, run.index, limits, **figures)
    for name in tables if snapshot else ["rejected"]:
        require_whole(folder, name)
    report, config_text = json.loads(read_text(folder, REPORT)), read_text(folder, CONFIG)
    return FinishedRun(state, tables, report, config_text, recipe, snapshot, state if state.runs > 1 else None)
