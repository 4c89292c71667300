import pytest

from dedupe_spark.storage.files import Storage, packages_for


@pytest.mark.parametrize("is_remote", [False, True])
def test_files_and_tables_under_an_awkward_name(spark, tmp_path, remote, is_remote):
    storage, folder = Storage(spark), f"{remote if is_remote else tmp_path}/a [b] 5%20*"
    assert (storage.exists(folder), storage.list_names(folder)) == (False, [])
    storage.make_folder(folder)
    storage.write_text(f"{folder}/LATEST", "old")
    storage.write_text(f"{folder}/LATEST", "née")
    assert storage.read_text(f"{folder}/LATEST") == "née"
    spark.range(3, numPartitions=1).write.parquet(storage.absolute(f"{folder}/table"))
    assert storage.read_parquet(f"{folder}/table", "id long").count() == 3
    assert storage.list_names(folder) == ["LATEST", "table"]
    assert storage.local_path(folder) == (None if is_remote else tmp_path / "a [b] 5%20*")
    storage.delete(folder)
    assert list(tmp_path.iterdir()) == []


def test_only_s3_needs_a_package():
    assert packages_for("/data/s3a") == packages_for("hdfs://cluster/data") == []
    assert packages_for("s3a://bucket/data")[0].startswith("org.apache.hadoop:hadoop-aws:3.")
