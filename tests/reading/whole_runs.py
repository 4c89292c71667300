"""Run the command, and reduce its result to what must not depend on where the input came from."""

from dedupe_spark.cli import main
from dedupe_spark.storage.files import Storage
from tests.reading.saved_tables import HEADER


def run(spark, output, *arguments):
    """The folder of the published run."""
    assert main(["run", *map(str, arguments), "--output", str(output)]) == 0
    return f"{output}/runs/{Storage(spark).read_text(f'{output}/LATEST').strip()}"


def outcome(members, merged):
    return (
        sorted(map(tuple, members.select("record_id", "cluster_id", "is_preferred").collect())),
        sorted(map(tuple, merged.select("cluster_id", "cluster_size", *HEADER).collect())),
    )


def outcome_in(spark, folder):
    return outcome(*(Storage(spark).read_parquet(f"{folder}/{name}") for name in ("members", "merged")))
