"""What a run leaves for the next: its private `state/`, and the published tables that the next run reads."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema

from dedupe_spark import schemas
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import Decision, latest
from dedupe_spark.errors import InputError, is_outage
from dedupe_spark.publishing.run_files import MANIFEST, REPORT, RunFiles
from dedupe_spark.publishing.stored_shards import stored_records_schema
from dedupe_spark.records.key import RecordKey, ends_of
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.verdicts import Verdict, outcomes_of
from dedupe_spark.spark.failures import reported_as
from dedupe_spark.storage.stored import Stored
from dedupe_spark.storage.workspace import Folder

# Raise this when an older release would misread the state, and keep reading every earlier version.
VERSION = 4
RECORDS_TABLE, FREQUENCIES_TABLE = "state/records", "state/frequencies"
WORDS_TABLE = "state/words"  # from version 2
_DEPARTED = schemas.text_columns(("left_source", "left_id", "right_source", "right_id"))


@dataclass(frozen=True)
class State:
    """A finished run, as the next one continues it."""

    runs: int  # this one and those before it
    identity: tuple[str | None, str | None]  # the id and source columns
    columns: T.StructType  # the input's
    hashed_columns: list[str]  # as in `Records`
    has_float_keys: bool
    record_count: int
    records: Stored
    members: Stored
    clusters: Stored
    redirects: Stored
    decisions: list[Decision]  # oldest first
    departed: list[tuple[RecordKey, RecordKey]]  # pairs that an edit parted, and that nobody has joined again


def matcher_tables(matcher: Matcher) -> dict[str, pa.Table]:
    """What `explain`, `audit`, `label`, `tune` and an update need of a matcher's counts."""
    frequencies = matcher.frequencies
    slots = np.flatnonzero(frequencies.log_counts).astype(np.int32)
    return {
        FREQUENCIES_TABLE: pa.table({"slot": slots, "log_count": frequencies.log_counts[slots]}),
        WORDS_TABLE: matcher.habits.as_table(),
    }


def matching_details(matcher: Matcher, untuned: Config, shards: int) -> dict[str, Any]:
    """What those commands need in the manifest."""
    return {
        "config": as_stored(matcher.config),
        "config_before_model": as_stored(untuned),
        "model": matcher.model.as_json(),
        "fit": asdict(matcher.fit),
        "outcomes": list(map(asdict, outcomes_of(matcher.config))),  # by name, as SCORED has only their positions
        "contradicted": matcher.contradicted,
        "blocks": shards,
    }


def as_stored(config: Config) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude_defaults=True, exclude={"input": {"paths"}})


def save_state(folder: Folder, state: State, run_ids: list[str], details: dict[str, Any]) -> None:
    """Write the manifest and the small tables; the large ones are there already. `details` goes in the manifest."""
    if state.departed:
        rows = [dict(zip(_DEPARTED.names, (*one, *other), strict=True)) for one, other in state.departed]
        folder.write_small(pa.Table.from_pylist(rows, to_arrow_schema(_DEPARTED)), "state/departed")
    manifest = {
        "version": VERSION,
        "runs": run_ids,
        "run_count": state.runs,  # with those that were made in Python and not saved
        "records": state.record_count,
        "departed": len(state.departed),
        "identity": state.identity,
        "columns": state.columns.jsonValue(),
        "hashed_columns": state.hashed_columns,
        "has_float_keys": state.has_float_keys,
        **details,
    }
    folder.storage.write_text(f"{folder.path}/{MANIFEST}", json.dumps(manifest, indent=1) + "\n")


def read_manifest(folder: Folder) -> dict[str, Any]:
    """Read a run's manifest. Raises InputError if it is damaged, or of a newer release."""
    path = f"{folder.path}/{MANIFEST}"
    try:
        manifest = json.loads(folder.storage.read_text(path) if folder.storage.exists(path) else "")
        version = int(manifest["version"])
    except (ValueError, KeyError, TypeError):
        raise damaged(folder, MANIFEST) from None
    if version > VERSION:
        raise InputError(
            f"{folder.path} was written by a newer dedupe-spark: its state has version {version}, "
            f"and this release reads up to {VERSION}. Upgrade, or choose another --output."
        )
    if (
        not {"runs", *(() if manifest.get("is_link") else ("records", "departed", "identity", "columns"))}
        <= manifest.keys()
    ):
        raise damaged(folder, MANIFEST)
    return manifest


def read_text(folder: Folder, name: str) -> str:
    if not folder.storage.exists(path := f"{folder.path}/{name}"):
        raise damaged(folder, name)
    return folder.storage.read_text(path)


def refuse_links(folder: Folder, manifest: dict[str, Any]) -> None:
    if manifest.get("is_link"):
        raise InputError(f"{folder.path} holds what `link` wrote, not a deduplicated table. Give another folder.")


def load_state(folder: Folder) -> State:
    """Open a run in order to continue it. Raises InputError if a part is missing."""
    manifest = read_manifest(folder)
    refuse_links(folder, manifest)
    columns = T.StructType.fromJson(manifest["columns"])
    # A run of the first release may have stored its rejected rows among the records, each with its reason.
    stored = stored_records_schema(columns)
    stored = stored if "snapshot" in manifest else stored.add("reason", T.StringType())

    def read(name: str, schema: T.StructType) -> Stored:
        require_whole(folder, name)
        return folder.table(name, schema)

    records = read(RECORDS_TABLE, stored)
    return State(
        manifest.get("run_count", len(manifest["runs"])),
        tuple(manifest["identity"]),
        columns,
        manifest.get("hashed_columns", columns.names),
        manifest.get("has_float_keys", True),  # the first release did not say
        manifest["records"],
        records if "snapshot" in manifest else Stored(lambda: records.frame.where(F.isnull("reason")).drop("reason")),
        read("members", schemas.MEMBERS),
        read("clusters", schemas.CLUSTERS),
        read("redirects", schemas.REDIRECTS),
        stored_decisions(folder),
        [ends_of(row) for row in _small_rows(folder, "state/departed")] if manifest["departed"] else [],
    )


def save_link_state(folder: Folder, run_ids: list[str]) -> None:
    """Of a link, only its decisions carry on."""
    manifest = {"version": VERSION, "runs": run_ids, "is_link": True}
    folder.storage.write_text(f"{folder.path}/{MANIFEST}", json.dumps(manifest, indent=1) + "\n")


def stored_decisions(folder: Folder) -> list[Decision]:
    """All that a run or a link has been given, oldest first."""
    return list(map(decision_of, sorted(_small_rows(folder, "decisions"), key=lambda row: row["decided_at"])))


def _small_rows(folder: Folder, name: str) -> list[dict[str, Any]]:
    try:
        with reported_as(InputError, f"Could not read {folder.path}/{name}"):
            return folder.read_small(name).to_pylist()
    except (OSError, pa.ArrowInvalid) as error:
        if is_outage(error):
            raise
        raise damaged(folder, name) from None


def require_whole(folder: Folder, table: str) -> None:
    """Raise InputError if a stored table has lost a part file, or some of one."""
    if not any(file.endswith(".parquet") for file in folder.storage.list_names(f"{folder.path}/{table}")):
        raise damaged(folder, table)
    if parts := RunFiles(folder).damaged_parts(table):
        raise damaged(folder, parts[0])
    if parts is None:
        try:
            rows = folder.row_count(table)
        except InputError as error:
            raise damaged(folder, f"{table}: a part") from error
        if rows < _fewest_rows(folder, table):
            raise damaged(folder, f"{table}: a part")


def _fewest_rows(folder: Folder, table: str) -> int:
    """For a run that did not list its files, what its own figures say."""
    if table in ("members", RECORDS_TABLE):
        return read_manifest(folder)["records"]
    if table == "clusters" and folder.storage.exists(report := f"{folder.path}/{REPORT}"):
        with suppress(ValueError, KeyError):
            return json.loads(folder.storage.read_text(report))["clusters"]
    return 0


def decisions_table(history: list[Decision]) -> pa.Table:
    """The published table `decisions`."""
    newest = latest(history)
    rows = [
        {
            **dict(zip(_DEPARTED.names, (*each.left, *each.right), strict=True)),
            **{name: getattr(each, name) for name in ("verdict", "decided_by", "decided_at")},
            "signals": None if each.signals is None else list(each.signals.items()),
            "is_current": newest[each.pair] is each and each.verdict != Verdict.UNDECIDED,
        }
        for each in history
    ]
    return pa.Table.from_pylist(rows, to_arrow_schema(schemas.DECISIONS))


def decision_of(row: dict[str, Any]) -> Decision:
    """The decision in a row of that table."""
    signals = None if row["signals"] is None else dict(row["signals"])
    return Decision(*ends_of(row), Verdict(row["verdict"]), row["decided_by"], row["decided_at"], signals)


def damaged(folder: Folder, name: str) -> InputError:
    return InputError(
        f"The run cannot be used: {folder.path}/{name} is missing or damaged. Restore it, put an "
        "earlier run's id in LATEST, or start again with new cluster ids in another --output."
    )
