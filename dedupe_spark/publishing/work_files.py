"""A run's working files. They hold records, so its folder says where they are until they are gone."""

from collections.abc import Iterator
from contextlib import contextmanager

from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.folder import Folder
from dedupe_spark.storage.workspace import WORK_AREA, work_area

WORK = "_work"
_ELSEWHERE = f"{WORK}/elsewhere"


@contextmanager
def work_area_of(run: Folder, work_folder: str | None) -> Iterator[WorkArea]:
    """One in the run's folder, unless the user has named another place."""
    with work_area(run.storage, work_folder or f"{run.path}/{WORK}") as work:
        if work_folder:
            run.storage.write_text(f"{run.path}/{_ELSEWHERE}", str(work.folder))
        yield work
    run.storage.delete(f"{run.path}/{WORK}")


def clear_work_files(run: Folder) -> None:
    """Delete those that a killed run has left in another place."""
    if run.storage.exists(note := f"{run.path}/{_ELSEWHERE}"):
        area = run.storage.read_text(note)
        if WORK_AREA.fullmatch(area.rpartition("/")[2]) and run.storage.reaches(area):
            run.storage.delete(area)
