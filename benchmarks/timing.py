"""Time a command, and print it with its peak memory, its F1 and its stages."""

import contextlib
import json
import re
import shlex
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil

from dedupe_spark.datasets.labelled_sets import pairwise

_SAMPLING_SECONDS = 0.5


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float  # the peak of resident memory, summed over the process and its descendants
    worker_gigabytes: float  # the most that one of Spark's Python workers has held
    driver_gigabytes: float  # the same for the driver's JVM and Python together
    disk_gigabytes: float  # the most that the temporary folder's disk has filled by


def timed(command: list[str]) -> Timed:
    with tempfile.TemporaryFile() as log:
        start, peak, worker_peak = time.monotonic(), 0, 0
        drivers: dict[int, int] = {}
        free = least_free = shutil.disk_usage(tempfile.gettempdir()).free
        process = psutil.Popen(command, stdout=log, stderr=log)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, OSError):
                children = process.children(recursive=True)
                peak = max(peak, sum(each.memory_info().rss for each in (process, *children)))
                worker_peak = max([worker_peak, *(_high_water(each) for each in children if "python" in each.name())])
                drivers |= {each.pid: _high_water(each) for each in (process, *process.children()) if _drives(each)}
            least_free = min(least_free, shutil.disk_usage(tempfile.gettempdir()).free)
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(_SAMPLING_SECONDS)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{log.read().decode(errors='replace')[-3000:]}")
    return Timed(
        time.monotonic() - start, peak / 1e9, worker_peak / 1e9, sum(drivers.values()) / 1e9, (free - least_free) / 1e9
    )


def _drives(process: psutil.Process) -> bool:
    """Of a command and its children. A local cluster's executors are children too."""
    return not any("CoarseGrainedExecutorBackend" in word for word in process.cmdline())


def _high_water(process: psutil.Process) -> int:
    """The kernel's own record, which sampling cannot miss."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def published(output: Path) -> Path:
    return output / "runs" / (output / "LATEST").read_text().strip()


def members_of(output: Path) -> pd.DataFrame:
    return pd.read_parquet(published(output) / "members", columns=["record_id", "cluster_id"], dtype_backend="pyarrow")


def describe(name: str, run: Timed, output: Path, folder: Path) -> None:
    """`folder` has the truth."""
    truth = pd.read_parquet(folder / "truth.parquet", dtype_backend="pyarrow")
    found = truth.merge(members_of(output), left_on="id", right_on="record_id")
    f1 = pairwise(found.cluster_id.factorize()[0], found.entity.factorize()[0])["f1"]
    path = published(output) / "report.json"
    report = json.loads(path.read_text()) if path.exists() else {}
    shuffled = f", {report['shuffle_bytes'] / 1e9:.2f} GB shuffled" if report.get("shuffle_bytes") else ""
    memory = f"{run.gigabytes:.1f} GB resident, {run.worker_gigabytes:.2f} GB in a worker"
    memory += f", {run.driver_gigabytes:.1f} GB in the driver"
    print(f"{name}: {run.seconds:.0f} s, F1 {f1:.4f}, {memory}{shuffled}, {run.disk_gigabytes:.1f} GB of disk")
    if stages := report.get("stages"):
        print(" ", ", ".join(f"{stage} {counts['seconds']:.0f}" for stage, counts in stages.items()))
    for hot in report.get("hot_values", ()):
        print(f"  hot in {hot['source']}: {hot['value']!r}, in {hot['records']:,} records")
    for sentence in report.get("capped", ()):
        print(f"  capped: {sentence}")
    sys.stdout.flush()
