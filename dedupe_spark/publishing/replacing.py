"""Put a rewritten run in the place of the one that it was made from, so that no kill leaves a mixture published.

The new run is first written whole as a stand-in, in a folder of its own. Object stores cannot swap two folders, so its
files are then copied over, while LATEST names the stand-in. Whoever next holds the lock finishes an interrupted copy.
"""

import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor

from dedupe_spark.publishing.output import Output
from dedupe_spark.publishing.run_files import LISTING, REPORT, RunFiles
from dedupe_spark.publishing.work_files import clear_work_files
from dedupe_spark.storage.folder import Folder

_STAND_IN = re.compile("stand-in-[0-9a-f]{32}")
_PLAN = ".replaces.json"  # written last, so a stand-in without one is unfinished
_AT_ONCE = 16  # files


def stand_in_for(output: Output, run: Folder) -> Folder:
    """An empty folder for the run's new files."""
    stand_in = output.run(f"stand-in-{hashlib.sha256(_place_of(output, run).encode()).hexdigest()[:32]}")
    RunFiles(stand_in).begin()
    return stand_in


def replace_run(output: Output, run: Folder, stand_in: Folder) -> None:
    """The stand-in must be finished. A file that someone has added to the run, or edited, stays."""
    files = RunFiles(run)
    plan = {
        "run": _place_of(output, run),
        "old": sorted(files.own_files()),
        "new": sorted(RunFiles(stand_in).own_files() - files.foreign_files()),
    }
    run.storage.write_text(f"{stand_in.path}/{_PLAN}", json.dumps(plan))
    finish_replacing(output)


def finish_replacing(output: Output) -> None:
    """Put each finished stand-in in its run's place, and clear away the others."""
    for name in filter(_STAND_IN.fullmatch, output.run_folders()):
        stand_in = output.run(name)
        if stand_in.storage.exists(plan := f"{stand_in.path}/{_PLAN}"):
            _copy_over(output, name, **json.loads(stand_in.storage.read_text(plan)))
            stand_in.storage.delete(plan)
        clear_work_files(stand_in)
        stand_in.storage.delete(stand_in.path)


def _copy_over(output: Output, stand_in: str, run: str, old: list[str], new: list[str]) -> None:
    source, target = output.run(stand_in), f"{output.path}/{run}"
    storage, latest, run_id = source.storage, output.latest(), run.removeprefix("runs/")
    is_published = latest == stand_in or (latest is not None and output.run(latest).path == target)
    if is_published:
        output.point_at(stand_in)

    def copy(name: str) -> None:
        storage.copy(f"{source.path}/{name}", f"{target}/{name}")

    storage.delete(f"{target}/{REPORT}")  # a run's folder is whole only while it has one
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(storage.delete, (f"{target}/{name}" for name in old)))
        list(pool.map(copy, (name for name in new if name != REPORT)))
    copy(LISTING)
    copy(REPORT)
    if is_published:
        output.point_at(run_id)


def _place_of(output: Output, run: Folder) -> str:
    return run.path.removeprefix(f"{output.path}/")
