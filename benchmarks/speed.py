"""Time the job beside a peer on one labelled table, in one run, with F1 and the peak memory of all processes.

    python -m benchmarks.speed SET_FOLDER --config conf/products.yaml [--peer 'COMMAND {set} {output}']

The peer must write `members` in the job's layout. Run it on a machine that is doing nothing else.
"""

import argparse
import contextlib
import json
import shlex
import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import pandas as pd
import psutil

from benchmarks.labelled_sets import pairwise, read_set

_SAMPLING_SECONDS = 0.5


def timed(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak of resident gigabytes summed over the process and its descendants."""
    start, peak = time.monotonic(), 0
    process = psutil.Popen(command, stdout=DEVNULL, stderr=DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(_SAMPLING_SECONDS)
    if process.returncode:
        sys.exit(f"{shlex.join(command)} failed with status {process.returncode}")
    return time.monotonic() - start, peak / 1e9


def measure(name: str, command: list[str], output: Path, truth: pd.DataFrame) -> tuple[float, pd.DataFrame]:
    """Print one command's figures, and return its seconds and its `members`."""
    seconds, memory = timed(command)
    run = output / "runs" / (output / "LATEST").read_text().strip()
    members = pd.read_parquet(run / "members", columns=["record_id", "cluster_id"])
    found = truth.merge(members, left_on="id", right_on="record_id")
    print(
        f"{name}: {seconds:.0f} s, {memory:.1f} GB, F1 {pairwise(found.cluster_id, found.entity)['f1']:.4f}", flush=True
    )
    if (report := run / "report.json").exists():
        stages = json.loads(report.read_text())["stages"]
        print(" ", ", ".join(f"{stage} {counts['seconds']:.0f}" for stage, counts in stages.items()), flush=True)
    return seconds, members


def next_night(records: pd.DataFrame) -> pd.DataFrame:
    """A hundredth of the rows change: a third of those are withdrawn, a third edited, and a third added."""
    lot = np.random.default_rng(0).integers(0, 300, len(records))
    edited = records.assign(title=records.title.where(lot != 1, records.title + " second edition"))
    return pd.concat([edited[lot != 0], records[lot == 2].assign(id=lambda added: added.id + "-new")])


def unchanged_clusters(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Both nights' ids of each cluster whose members are the same."""
    both = before.merge(after, on="record_id", how="outer", suffixes=("_before", "_after"))
    ids = ["cluster_id_before", "cluster_id_after"]
    shared = both.groupby(ids).record_id.transform("size")
    return both.loc[
        np.all([shared == both.groupby(night).record_id.transform("size") for night in ids], axis=0), ids
    ].drop_duplicates()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds records.parquet and truth.parquet")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--peer", help="a command in which {set} and {output} stand for the two folders")
    parser.add_argument("--csv", action="store_true", help="also time the table as one CSV file")
    parser.add_argument("--next-night", action="store_true", help="also time a second run, with some titles changed")
    arguments = parser.parse_args()
    labelled = read_set(arguments.folder)
    truth = labelled.rows[["id", "entity"]]

    def job(name: str, source: Path, output: Path) -> tuple[float, pd.DataFrame]:
        command = [sys.executable, "-m", "dedupe_spark", "run", str(source), "--output", str(output)]
        return measure(name, command + (["--config", str(arguments.config)] if arguments.config else []), output, truth)

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        first, members = job("dedupe-spark", arguments.folder / "records.parquet", scratch / "first")
        if arguments.peer:
            peer = [word.format(set=arguments.folder, output=scratch / "peer") for word in shlex.split(arguments.peer)]
            print(f"ratio to the peer: {first / measure('peer', peer, scratch / 'peer', truth)[0]:.2f}", flush=True)
        if arguments.next_night:
            next_night(labelled.records).to_parquet(scratch / "next.parquet", index=False, row_group_size=250_000)
            seconds, later = job("next night", scratch / "next.parquet", scratch / "first")
            same = unchanged_clusters(members, later)
            kept = int((same.cluster_id_before == same.cluster_id_after).sum())
            print(
                f"ratio to the first: {seconds / first:.2f}; {kept} of {len(same)} unchanged clusters kept their id",
                flush=True,
            )
        if arguments.csv:
            labelled.records.to_csv(scratch / "records.csv", index=False)
            print(f"ratio to Parquet: {job('CSV', scratch / 'records.csv', scratch / 'csv')[0] / first:.2f}")


if __name__ == "__main__":
    main()
