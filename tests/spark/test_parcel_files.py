"""On a mounted disk, shards pass through files and write their own parts. The results are those of Spark's own ways."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from dedupe_spark.spark.kinds import RECORD, declare
from dedupe_spark.spark.parcels import Parcel, to_owners
from dedupe_spark.spark.shards import Shards, ShardTable
from dedupe_spark.spark.work_area import PARCEL_FILES_VARIABLE
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.workspace import Folder, work_area

NUMBERS = declare("numbers", record_hash=RECORD)
ROWS = pa.table(
    {
        "record_hash": [1, 2, 3],
        "day": [date(1000, 1, 1), None, date(2026, 1, 2)],
        "instant": [datetime(1500, 1, 1, tzinfo=UTC), None, datetime(2026, 1, 1, 1, 1, 1, 7, UTC)],
        "clock": [datetime(2026, 3, 29, 2, 30), None, None],
        "amount": [Decimal("1.50"), None, Decimal("-2.25")],
        "nested": [[{"a": b"x", "b": [1.5]}], [], None],
        "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
    }
)


@pytest.mark.parametrize("rows", [ROWS, ROWS[:0]], ids=["typed", "empty"])
def test_the_parts_that_shards_write_read_as_those_that_spark_writes(spark, tmp_path, monkeypatch, rows):
    storage, found, schema = Storage(spark), [], from_arrow_schema(ROWS.schema, prefer_timestamp_ntz=True)
    for has_files in "10":
        monkeypatch.setenv(PARCEL_FILES_VARIABLE, has_files)
        with work_area(storage, str(tmp_path / "work")) as work:
            shards = Shards.from_parcels(work, [Parcel(NUMBERS, rows)], 2).step(to_owners({NUMBERS: "record_hash"}))
            Folder(storage, str(tmp_path)).store({has_files: ShardTable(shards.deliver(), NUMBERS, schema)})
        read = spark.read.parquet(str(tmp_path / has_files))
        found.append((read.schema, sorted(read.select(F.to_json(F.struct("*"))).collect())))
    assert (tmp_path / "1/part-00000.parquet").exists()
    assert found[0] == found[1]
    assert len(found[0][1]) == len(rows)


@pytest.mark.parametrize(("count", "jobs"), [(1, 0), (3, 2)])
def test_an_exchange_takes_a_job_a_step_and_none_for_one_small_shard(spark, tmp_path, count, jobs):
    send = to_owners({NUMBERS: "record_hash"})
    with work_area(Storage(spark), str(tmp_path)) as work:
        shards = Shards.from_parcels(work, [Parcel(NUMBERS, ROWS)], count)
        spark.sparkContext.setJobGroup(group := f"exchange of {count}", group)
        found = shards.step(send).deliver().step(send).collect(NUMBERS)[NUMBERS]
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
        spark.sparkContext.setJobDescription(None)
        assert not list(tmp_path.glob("*/*-passing"))
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    assert found.sort_by("record_hash").to_pylist() == ROWS.to_pylist()
    assert len(spark.sparkContext.statusTracker().getJobIdsForGroup(group)) == jobs
