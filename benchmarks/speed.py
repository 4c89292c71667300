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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds records.parquet and truth.parquet")
    parser.add_argument("--config", type=Path)
    parser.add_argument("--peer", help="a command in which {set} and {output} stand for the two folders")
    arguments = parser.parse_args()
    truth = read_set(arguments.folder).rows[["id", "entity"]]
    job = [sys.executable, "-m", "dedupe_spark", "run", "{set}/records.parquet", "--output", "{output}"]
    commands = {"dedupe-spark": [*job, *(["--config", str(arguments.config)] if arguments.config else [])]}
    commands |= {"peer": shlex.split(arguments.peer)} if arguments.peer else {}
    times = {}
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as output:
            times[name], memory = timed([word.format(set=arguments.folder, output=output) for word in command])
            run = Path(output, "runs", Path(output, "LATEST").read_text().strip())
            found = truth.merge(pd.read_parquet(run / "members"), left_on="id", right_on="record_id")
            f1 = pairwise(found.cluster_id, found.entity)["f1"]
            print(f"{name}: {times[name]:.0f} s, {memory:.1f} GB, F1 {f1:.4f}", flush=True)
            if (report := run / "report.json").exists():
                print(
                    " ",
                    ", ".join(
                        f"{stage} {counts['seconds']:.0f}"
                        for stage, counts in json.loads(report.read_text())["stages"].items()
                    ),
                )
    if "peer" in times:
        print(f"ratio to the peer: {times['dedupe-spark'] / times['peer']:.2f}")


if __name__ == "__main__":
    main()
