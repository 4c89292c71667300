"""The order of the stages in a link."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from pyspark.sql import DataFrame

from dedupe_spark import schemas
from dedupe_spark.candidates.kinds import LONE_WORDS, SKETCHES
from dedupe_spark.candidates.search import SMALL_TABLE
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import Decision
from dedupe_spark.errors import ConfigError, DedupeError
from dedupe_spark.features.kinds import FEATURES, VOID_KEYS
from dedupe_spark.inference.notes import render
from dedupe_spark.inference.pairing import as_config
from dedupe_spark.inference.references import find_column
from dedupe_spark.linking.decisions import load_link_decisions
from dedupe_spark.linking.matching import Request, as_feed, link_to_index, link_to_records
from dedupe_spark.linking.settings import Settled, settle
from dedupe_spark.linking.sides import Side, membership_of, run_side, table_side
from dedupe_spark.linking.stage import LINK_ROWS, Linked
from dedupe_spark.linking.tables import export_of, review_of
from dedupe_spark.pipeline.matching import Job
from dedupe_spark.pipeline.pipeline import Context
from dedupe_spark.pipeline.preparation import spread_for
from dedupe_spark.progress import Progress, log
from dedupe_spark.publishing.finished import FinishedRun
from dedupe_spark.reading import Loaded
from dedupe_spark.scoring.verdicts import Verdict
from dedupe_spark.spark.shards import ShardTable
from dedupe_spark.storage.stored import Stored

_RECORDS_PER_SHARD, _BYTES_PER_SHARD = 250_000, 25_000_000
_FEED_WEIGHT = 4  # a feed record has that many times the pairs of a record in a run
_USUAL_ROW_BYTES = 200


@dataclass(frozen=True)
class FinishedLink:
    tables: dict[str, Stored]  # LINK_TABLES
    export: Stored
    report: dict[str, Any]
    settled: Settled

    @property
    def config_text(self) -> str:
        """As resolved, with the pairing."""
        config, renamed = self.settled.config, {each.column: (each.header,) for each in self.settled.pairings}
        reading = config.input.model_copy(update={"columns": config.input.columns | renamed, "paths": ()})
        return render(config.model_copy(update={"input": reading}), self.settled.notes)


def link_feed(
    feed_rows: Loaded | DataFrame,
    master_rows: Loaded | DataFrame | FinishedRun,
    config: Config,
    top: int,
    context: Context,
    earlier: Sequence[Decision] = (),
) -> FinishedLink:
    """`earlier` are the decisions that the last link stored."""
    work, progress, run = context.work, context.progress, master_rows if isinstance(master_rows, FinishedRun) else None
    with progress.stage("identify") as counts:
        feed = table_side(work, feed_rows, config, "feed", progress)
        master = (
            run_side(work, master_rows)
            if isinstance(master_rows, FinishedRun)
            else table_side(work, master_rows, config, "master", progress)
        )
        counts |= {"feed": feed.records.count, "master": master.records.count}
        _require_identity(config, feed, master)
    with progress.stage("infer") as counts:
        settled = settle(feed.sample, master.sample, config, run.recipe.resolved if run else None)
        counts["comparing"] = ", ".join(
            f"{name} ({settled.config.fields[name].type})" for name in settled.paired_fields
        )
    _tell_pairing(settled, feed, progress)
    decisions = load_link_decisions(earlier, context.decisions, feed.find, master.find, progress)
    request = Request(feed.records.shards, feed.records.count, settled.paired_fields, top, decisions.resolved)
    linked = _match(feed, master, run, settled, request, context)
    with progress.stage("store"):
        rejected = [
            side.rejected.select(*schemas.REJECTED.names) for side in (feed, master) if side.rejected is not None
        ]
        tables = context.store(
            {
                "links": ShardTable(linked.rows, LINK_ROWS, schemas.LINKS),
                "decisions": decisions.table,
                "rejected": reduce(lambda one, other: one.union(other), rejected)
                if rejected
                else schemas.empty(schemas.REJECTED),
            }
        )
        links, doubtful = tables["links"].frame, linked.verdicts.get(Verdict.REVIEW, 0)
        empty = schemas.empty(schemas.review(schemas.text_columns(list(settled.headers) or ["id"])))
        tables |= context.store({"review": review_of(links, doubtful, feed, master, settled) if doubtful else empty})
    if (found := sum(linked.verdicts.values())) != feed.records.count:
        raise DedupeError(f"Expected a link for each of {feed.records.count:,} records, but ranking gave {found:,}.")
    export = Stored(lambda: export_of(links, feed, master, has_clusters=run is not None))
    return FinishedLink(tables, export, _report(feed, master, settled, linked, progress), settled)


def _match(
    feed: Side, master: Side, run: FinishedRun | None, settled: Settled, request: Request, context: Context
) -> Linked:
    """A large run is searched through its index. Any other master is read whole, which gives surer weights."""
    work, config, records = context.work, settled.config, feed.records.count + master.records.count
    is_searched = (
        run and settled.is_the_runs and master.records.count > SMALL_TABLE and run.recipe.applied.tags == config.tags
    )
    snapshot = run.snapshot if run and is_searched else None
    count = snapshot.index.shards if snapshot else _shard_count(feed, master, config)
    with context.progress.stage("distribute"):
        raw = as_feed(feed.raw({name: settled.headers.get(name) for name in config.matched_columns}, 1), count)
        request = replace(
            request, feed=raw, membership=membership_of(work, run, master.records.salt, count) if run else None
        )
        if run and snapshot:
            stored = snapshot.index.keep(work, run.tables, (FEATURES, SKETCHES, LONE_WORDS, VOID_KEYS))
        else:
            stored = master.raw({name: name for name in config.matched_columns}, count)
    if snapshot:
        return link_to_index(
            request, stored, snapshot.matcher, Job(config, feed.records.count, context.options, context.progress)
        )
    return link_to_records(request, stored, Job(config, records, context.options, context.progress))


def _shard_count(feed: Side, master: Side, config: Config) -> int:
    rows = _FEED_WEIGHT * feed.records.count + master.records.count
    size = _FEED_WEIGHT * feed.size + (master.size or _USUAL_ROW_BYTES * master.records.count)
    needed, spread = max(rows / _RECORDS_PER_SHARD, size / _BYTES_PER_SHARD, 1) / config.room, spread_for(rows)
    return spread * math.ceil(needed / spread)


def _require_identity(config: Config, feed: Side, master: Side) -> None:
    for at, key in enumerate(("id", "source")):
        found = [side.sample.identity[at] for side in (feed, master)]
        if (name := getattr(config, key)) and not find_column(name, list(filter(None, found))):
            raise ConfigError(f"{key}: neither the feed nor the master has a column {name!r}.")


def _tell_pairing(settled: Settled, feed: Side, progress: Progress) -> None:
    lines = [f"  {each.header} -> {each.column}  ({each.why})" for each in settled.pairings]
    unpaired = [name for name in feed.sample.values.column_names if name not in settled.headers.values()]
    log.info(
        "\n".join(
            ["The feed's columns, paired with the master's:", *lines, *(f"  {name}: not paired" for name in unpaired)]
        )
    )
    if guessed := [each for each in settled.pairings if each.is_guess]:
        log.info("To pair them otherwise, change this in a config: %s", as_config(guessed))
    progress.warn(*settled.notes.warnings)


def _report(feed: Side, master: Side, settled: Settled, linked: Linked, progress: Progress) -> dict[str, Any]:
    return {
        "rows_in": feed.records.count + feed.rejected_count,
        "feed_records": feed.records.count,
        "master_records": master.records.count,
        "rejected": feed.rejected_count + master.rejected_count,
        "verdicts": linked.verdicts,
        "review_pairs": linked.verdicts.get(Verdict.REVIEW, 0),
        "pairing": [each._asdict() for each in settled.pairings],
        "stages": progress.stages,
        "warnings": progress.warnings,
    }
