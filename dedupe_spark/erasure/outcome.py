"""What an erasure removed, and what it could not reach."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import functions as F

from dedupe_spark.config.outputs import OutputConfig
from dedupe_spark.erasure.kept_run import KeptRun
from dedupe_spark.publishing.output import Output
from dedupe_spark.records.key import RecordKey
from dedupe_spark.storage.files import Storage

_NAMED = 10


@dataclass(frozen=True, repr=False)
class Erasure:
    """Printed, it is the command's text."""

    output: str
    erased: list[RecordKey]
    unknown: list[RecordKey]
    runs: dict[str, dict[str, int]]  # by folder: the `records` removed, and the `clusters_merged_again`
    vectors: int  # dropped from the cache
    labels: dict[str, int]  # by file, the pairs dropped
    out_of_reach: list[str]

    def __repr__(self) -> str:
        lines = [f"Erased from {self.output}: {_count(len(self.erased), 'record')}, {listed(self.erased)}."]
        for name, done in self.runs.items():
            removed = f"{_count(done['records'], 'record')} removed" if done["records"] else "other traces removed"
            merged = done["clusters_merged_again"]
            lines.append(f"  {name}: {removed}" + f", {_count(merged, 'cluster')} merged again" * bool(merged))
        lines += [f"  cache: {_count(self.vectors, 'vector')} removed"] * bool(self.vectors)
        lines += [f"  {name}: {_count(count, 'pair')} removed" for name, count in self.labels.items()]
        lines += [f"Unknown, and so not erased: {listed(self.unknown)}."] * bool(self.unknown)
        lines.append(
            "Verified: the folder was read again, and no run names them. Every other record keeps its cluster id."
        )
        return "\n".join([*lines, "It cannot reach:", *(f"  {each}" for each in self.out_of_reach)])


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:_NAMED])) + f" and {len(items) - _NAMED:,} more" * (len(items) > _NAMED)


def out_of_reach(
    output: Output, storage: Storage, runs: Sequence[KeptRun], other_files: Sequence[str], spared: Sequence[str]
) -> list[str]:
    found = ["The input. Remove the records there too, or the next `run` brings them back."]
    found += dict.fromkeys(line for run in runs for each in run.config.outputs for line in _copies(each))
    if spared:
        found.append(f"What has one of the ids, but seems to be another record, and was left: {listed(spared)}.")
    if other_files:
        found.append(f"Files in the folder that no run wrote, or that were edited: {listed(other_files)}.")
    if any(not run.run.tables["rejected"].where(F.isnull("record_id")).isEmpty() for run in runs):
        found.append("Rows of `rejected` in which no id can be told. They may be anyone's.")
    if storage.local_path(output.path) is None:
        found.append("Earlier versions and snapshots of the files, if the store keeps them.")
    return [*found, "Copies elsewhere: backups, the output of `link`, and pages or sheets that were sent on."]


def _copies(output: OutputConfig) -> Iterator[str]:
    tables = ", ".join(output.prefix + name for name in dict.fromkeys(output.tables))
    if output.jdbc:
        yield f"The JDBC copy of {tables} at {output.jdbc.url}. Delete the rows of every run there."
    elif output.delta:
        yield f"The Delta tables {tables} in {output.delta}, and their history. DELETE the rows, and then VACUUM."
    else:
        yield f"The catalog's tables {tables} in {output.catalog}, and any history of them."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
