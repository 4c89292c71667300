"""The feed and the master, each as identified records, whether it is a table or a run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.clustering.kinds import MEMBERSHIP
from dedupe_spark.config.models import Config
from dedupe_spark.features.kinds import RAW
from dedupe_spark.features.raw import raw_name
from dedupe_spark.inference.references import bind_to_columns, find_column
from dedupe_spark.inference.resolve import sample_size
from dedupe_spark.lineage.stage import cluster_number
from dedupe_spark.linking.settings import Sample
from dedupe_spark.pipeline.continuity import hashes_of
from dedupe_spark.pipeline.preparation import rejected_of, require_unique_names, shards_for_rows
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.finished import FinishedRun
from dedupe_spark.publishing.stored_shards import records_to_store, stored_name
from dedupe_spark.reading import ORIGIN, Loaded
from dedupe_spark.reading.names import rename
from dedupe_spark.records.distribute_stage import distribute, highest_drawn, sample_of
from dedupe_spark.records.identify_stage import identify, refuse_repeated_ids, row_columns
from dedupe_spark.records.key import RecordKey
from dedupe_spark.records.kinds import ROWS
from dedupe_spark.records.records import Records, text_names
from dedupe_spark.spark.columns import record_hash_of
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.selections import resharded
from dedupe_spark.spark.shards import Shards
from dedupe_spark.spark.work_area import WorkArea


@dataclass(frozen=True)
class Side:
    records: Records  # whose ROWS may be anywhere
    frame: DataFrame  # the same, as a run stores them
    sample: Sample
    rejected: DataFrame | None = None
    rejected_count: int = 0
    size: int = 0  # in bytes, if it is known

    def raw(self, columns: Mapping[str, str | None], count: int) -> Shards:
        """RAW in that many shards. `columns` has this side's header, if it has one, for each that matching reads."""
        places = text_names(self.records.columns)
        wanted = {raw_name(name): header and places[header] for name, header in columns.items()}
        return resharded(self.records.shards, partial(_send_raw, wanted), count)

    def find(self, ids: set[str]) -> dict[RecordKey, int]:
        return hashes_of(self.records, ids)[0]


def table_side(work: WorkArea, source: Loaded | DataFrame, config: Config, name: str, progress: Progress) -> Side:
    """The config's `id` and `source` hold if this side has such a column, and a new name holds if it has not."""
    rows, origin = (source.rows, ORIGIN) if isinstance(source, Loaded) else (source, None)
    if renames := {new: headers for new, headers in config.input.columns.items() if not find_column(new, rows.columns)}:
        rows = rows.toDF(*rename(rows.columns, renames))
    names = [each for each in rows.columns if each != origin]
    require_unique_names(names)
    own = {
        key: find_column(column, names) for key in ("id", "source", "newest_copy") if (column := getattr(config, key))
    }
    bound = bind_to_columns(Config(input=config.input, **own), names)
    identified = identify(work, rows, origin, bound, 0, ())
    if distribute(identified.records, shards_for_rows(identified.records.count)) is None:
        refuse_repeated_ids(identified, bound)
    if identified.rejected_count and not bound.newest_copy:
        progress.warn(f"{identified.rejected_count:,} rows of the {name} have no id; they are in the table `rejected`.")
    records, (rejected, count) = identified.records, rejected_of(source, identified)
    sample = Sample(sample_of(records, sample_size(len(names))), records.count, (bound.id, bound.source))
    return Side(records, records_to_store(records), sample, rejected if count else None, count, identified.size)


def run_side(work: WorkArea, run: FinishedRun) -> Side:
    """Its records are read only if they are wanted."""
    state, salt, size = run.state, run.snapshot.salt if run.snapshot else 0, sample_size(len(run.state.columns))

    def records_of(frame: DataFrame) -> Records:
        shards = Shards.scan_as(
            work, frame.select(*row_columns(state.columns, salt)), ROWS, shards_for_rows(state.record_count)
        )
        return Records(shards, state.columns, state.record_count, salt, state.hashed_columns, state.has_float_keys)

    stored = state.records.frame
    drawn = records_of(stored.where(F.col(stored_name("record_hash")) <= highest_drawn(size, state.record_count)))
    sample = sample_of(replace(drawn, shards=replace(drawn.shards, count=1)), size)
    return Side(records_of(stored), stored, Sample(sample, state.record_count, state.identity))


def membership_of(work: WorkArea, run: FinishedRun, salt: int, count: int) -> Shards:
    """Each of the run's records, with its published cluster id."""
    members = run.state.members.frame.withColumnRenamed("record_id", "id")
    rows = members.select(record_hash_of(salt).alias("record_hash"), cluster_number().alias("cluster"))
    return Shards.from_frame(work, rows, MEMBERSHIP, "record_hash", count)


def _send_raw(places: Mapping[str, str | None], inbox: Inbox) -> Iterator[Parcel]:
    rows = inbox.chunked(ROWS)
    texts = {name: rows[place] if place else pa.nulls(len(rows), pa.string()) for name, place in places.items()}
    raw = pa.table({name: rows[name] for name in RAW.schema.names} | texts)
    return inbox.send(RAW, raw, inbox.column(ROWS, "record_hash"))
