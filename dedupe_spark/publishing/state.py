"""What a run leaves for the next: its private `state/`, and the published tables that the next run reads."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from dedupe_spark import schemas
from dedupe_spark.decisions.history import Decision, RecordKey, latest
from dedupe_spark.errors import InputError
from dedupe_spark.records.records import stored_schema
from dedupe_spark.spark.failures import reported_as
from dedupe_spark.storage.workspace import Folder, Stored

# Raise this when an older release would misread the state, and keep reading every earlier version.
VERSION = 1
MANIFEST = "state/manifest.json"
RECORDS, FEATURES, CANDIDATES, FREQUENCIES = "state/records", "state/features", "state/candidates", "state/frequencies"
_DEPARTED = schemas.schema(**dict.fromkeys(("left_source", "left_id", "right_source", "right_id"), T.StringType()))


@dataclass(frozen=True)
class State:
    runs: int  # this one and those before it
    identity: tuple[str | None, str | None]  # the id and source columns
    columns: T.StructType  # the input's
    record_count: int
    records: Stored
    members: Stored
    clusters: Stored
    redirects: Stored
    decisions: list[Decision]  # oldest first
    departed: list[tuple[RecordKey, RecordKey]]  # pairs that an edit parted, and that nobody has joined again


def save_state(folder: Folder, state: State, run_ids: list[str], details: dict[str, Any]) -> None:
    """The large tables are there already. `details` has what only the analysis commands read."""
    if state.departed:
        rows = [dict(zip(_DEPARTED.names, (*one, *other), strict=True)) for one, other in state.departed]
        folder.write_small(pa.Table.from_pylist(rows, to_arrow_schema(_DEPARTED)), "state/departed")
    manifest = {
        "version": VERSION,
        "runs": run_ids,
        "records": state.record_count,
        "departed": len(state.departed),
        "identity": state.identity,
        "columns": state.columns.jsonValue(),
        **details,
    }
    folder.storage.write_text(f"{folder.path}/{MANIFEST}", json.dumps(manifest, indent=1) + "\n")


def read_manifest(folder: Folder) -> dict[str, Any]:
    path = f"{folder.path}/{MANIFEST}"
    try:
        manifest = json.loads(folder.storage.read_text(path) if folder.storage.exists(path) else "")
        version = int(manifest["version"])
    except (ValueError, KeyError, TypeError):
        raise _damaged(folder, MANIFEST) from None
    if version > VERSION:
        raise InputError(
            f"{folder.path} was written by a newer dedupe-spark: its state has version {version}, "
            f"and this release reads up to {VERSION}. Upgrade, or choose another --output."
        )
    if not {"runs", "records", "departed", "identity", "columns"} <= manifest.keys():
        raise _damaged(folder, MANIFEST)
    return manifest


def load_state(folder: Folder) -> State:
    manifest = read_manifest(folder)
    columns = T.StructType.fromJson(manifest["columns"])
    # A run may have stored its rejected rows among the records, each with its reason.
    stored = stored_schema(columns).add("reason", T.StringType())

    def read(name: str, schema: T.StructType) -> Stored:
        if not any(file.endswith(".parquet") for file in folder.storage.list_names(f"{folder.path}/{name}")):
            raise _damaged(folder, name)
        return Stored(partial(folder.storage.read_parquet, f"{folder.path}/{name}", schema))

    def read_small(name: str) -> list[dict[str, Any]]:
        try:
            with reported_as(InputError, f"Could not read {folder.path}/{name}"):
                return folder.read_small(name).to_pylist()
        except (OSError, pa.ArrowInvalid):
            raise _damaged(folder, name) from None

    decided = sorted(read_small("decisions"), key=lambda row: row["decided_at"])
    records = read(RECORDS, stored)
    return State(
        len(manifest["runs"]),
        tuple(manifest["identity"]),
        columns,
        manifest["records"],
        Stored(lambda: records.frame.where(F.col("reason").isNull())),
        read("members", schemas.MEMBERS),
        read("clusters", schemas.CLUSTERS),
        read("redirects", schemas.REDIRECTS),
        [_decision(row) for row in decided],
        [ends_of(row) for row in read_small("state/departed")] if manifest["departed"] else [],
    )


def decisions_table(history: list[Decision]) -> pa.Table:
    newest = latest(history)
    rows = [
        {
            **dict(zip(_DEPARTED.names, (*each.left, *each.right), strict=True)),
            **{name: getattr(each, name) for name in ("verdict", "decided_by", "decided_at")},
            "signals": None if each.signals is None else list(each.signals.items()),
            "is_current": newest[each.pair] is each and each.verdict != "undecided",
        }
        for each in history
    ]
    return pa.Table.from_pylist(rows, to_arrow_schema(schemas.DECISIONS))


def ends_of(row: dict[str, Any]) -> tuple[RecordKey, RecordKey]:
    return RecordKey(row["left_source"], row["left_id"]), RecordKey(row["right_source"], row["right_id"])


def _decision(row: dict[str, Any]) -> Decision:
    signals = None if row["signals"] is None else dict(row["signals"])
    return Decision(*ends_of(row), row["verdict"], row["decided_by"], row["decided_at"], signals)


def _damaged(folder: Folder, name: str) -> InputError:
    return InputError(
        f"The previous run cannot be continued: {folder.path}/{name} is missing or damaged. Restore it, put an "
        "earlier run's id in LATEST, or start again with new cluster ids in another --output."
    )
