"""What a work area sets in the session, and what it leaves on disk."""

import shutil

import pytest

from dedupe_spark.spark.work_area import WorkArea


@pytest.mark.jvm
@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_a_scan_takes_few_rows_until_they_are_known_to_be_short(spark, kind):
    """A scan's batch has no limit in bytes, so 4,096 long texts in one would fill the heap."""

    def rows_at_once():
        return int(spark.conf.get(f"spark.sql.{kind}.columnarReaderBatchSize"))

    usual, work = rows_at_once(), WorkArea(spark)
    with work.in_use():
        assert rows_at_once() * 100_000 < 16 << 20
        work.sized(1, row_bytes=1_000_000)
        assert rows_at_once() * 1_000_000 < 16 << 20
        work.sized(1, row_bytes=100)
        assert rows_at_once() == 4096
    assert rows_at_once() == usual


@pytest.mark.jvm
def test_the_steps_towards_a_kept_table_are_freed(spark, tmp_path):
    work = WorkArea(spark, str(tmp_path), shutil.rmtree)
    with work.interim() as interim:
        step = interim.keep(spark.range(5), "step")
        result = work.keep(step.where("id > 2"), "result")
    assert [path.name.split("-")[1] for path in tmp_path.iterdir()] == ["result"]
    assert sorted(row.id for row in result.collect()) == [3, 4]
