"""Time each stage, and tell the user how the run is going."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

log = logging.getLogger("dedupe_spark")


class Progress:
    def __init__(self) -> None:
        self.stages: dict[str, dict[str, Any]] = {}
        self.warnings: list[str] = []
        self.around_stage: Callable[[str], AbstractContextManager[Any]] = nullcontext  # given the stage's name
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """How long the run has taken so far."""
        return round(time.monotonic() - self._started, 2)

    @contextmanager
    def stage(self, name: str) -> Iterator[dict[str, Any]]:
        """Time a stage, and log it when it ends. Yields a dict for the counts that the report shows."""
        counts: dict[str, Any] = {}
        start = time.monotonic()
        with self.around_stage(name):
            yield counts
        seconds = round(time.monotonic() - start, 2)
        self.stages[name] = {"seconds": seconds, **counts}
        shown = [
            f"{key.replace('_', ' ')} {value:,}" if isinstance(value, int) else f"{key} {value}"
            for key, value in counts.items()
            if isinstance(value, int | str)
        ]
        log.info("%-12s %6.1f s  %s", name, seconds, ", ".join(shown))

    def warn(self, *messages: str) -> None:
        for message in (each for each in messages if each not in self.warnings):
            self.warnings.append(message)
            log.warning("warning: %s", message)
