"""Give a run a place for its working files."""

import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from pyspark.sql import DataFrame

from dedupe_spark.spark import jvm
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.files import Storage

WORK_AREA = re.compile("dedupe-spark-[0-9a-f]{12}")

Materialise = Callable[[DataFrame, str], DataFrame]  # stores a frame under a name, and returns it as read back


def work_area_in(storage: Storage, folder: str | None) -> WorkArea:
    """A work area in a new folder inside this one, or with none in Spark's checkpoints."""
    if folder is None:
        return WorkArea(storage.spark)
    is_in_reach = storage.reaches(folder)
    own = f"{storage.absolute(folder) if is_in_reach else folder.rstrip('/')}/dedupe-spark-{uuid.uuid4().hex[:12]}"
    return WorkArea(storage.spark, own, storage.delete if is_in_reach else None)


def work_areas_in(storage: Storage, folder: str) -> list[str]:
    """Those of runs that are under way, or were killed."""
    return [f"{storage.absolute(folder)}/{name}" for name in filter(WORK_AREA.fullmatch, storage.list_names(folder))]


@contextmanager
def work_area(storage: Storage, folder: str | None) -> Iterator[WorkArea]:
    """The same for a command, which leaves nothing behind.

    With no folder and Spark on this machine, it takes a temporary one.
    """
    with ExitStack() as cleanup:
        if folder is None and jvm.is_on_this_machine(storage.spark):
            folder = f"file:{cleanup.enter_context(tempfile.TemporaryDirectory(prefix='dedupe-spark-'))}"
        # `absolute` refuses a folder that this process could not clear.
        work = work_area_in(storage, folder and storage.absolute(folder))
        if work.folder:
            cleanup.callback(work.discard, work.folder)
        cleanup.enter_context(work.in_use())
        yield work
