"""Show that a long stage is moving: as a bar on a terminal, and as a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from tqdm import tqdm

from dedupe_spark.progress import log

Tasks = Callable[[], tuple[int, int]]  # how many of the running jobs' tasks are done, and how many there are
TICK_SECONDS = 0.5
FIRST_LINE_SECONDS, _LONGEST_SILENCE = 10.0, 300.0


class AboveTheBar(logging.StreamHandler):
    """Logs to standard error without tearing a bar."""

    def emit(self, record: logging.LogRecord) -> None:
        with tqdm.external_write_mode(sys.stderr):
            super().emit(record)


@contextmanager
def displayed(name: str, tasks: Tasks) -> Iterator[None]:
    ended = Event()
    watcher = Thread(target=_draw_bar if sys.stderr.isatty() else _log_lines, args=(name, tasks, ended), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join(TICK_SECONDS)


def _draw_bar(name: str, tasks: Tasks, ended: Event) -> None:
    """A stage is several Spark jobs, whose number is not known ahead, so the bar fills once for each."""
    started = time.monotonic()
    if ended.wait(2 * TICK_SECONDS):
        return
    with tqdm(desc=name, total=1, leave=False, dynamic_ncols=True, file=sys.stderr, bar_format="{desc}") as bar:
        while not ended.is_set():
            bar.n, total = tasks()
            bar.total, bar.bar_format = total or 1, "{desc}" + " |{bar}| {n} of {total} tasks" * bool(total)
            bar.set_description_str(f"{name:12} {time.monotonic() - started:4.0f}   s ")
            ended.wait(TICK_SECONDS)


def _log_lines(name: str, tasks: Tasks, ended: Event) -> None:
    started, silence = time.monotonic(), FIRST_LINE_SECONDS
    while not ended.wait(silence):
        done, total = tasks()
        detail = f", {done:,} of this step's {total:,} tasks done" if total else ""
        log.info("%s is still running after %.0f s%s", name, time.monotonic() - started, detail)
        silence = min(2 * silence, _LONGEST_SILENCE)
