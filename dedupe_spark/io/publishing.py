"""The output folder: `runs/<run id>/`, and last of all `LATEST`, which names the run that readers should use."""

import os
import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from dedupe_spark.errors import ConfigError
from dedupe_spark.io.storage import Storage, as_local
from dedupe_spark.io.workspace import Folder

_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+=@-]{0,127}")
_REPORT = "report.json"


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


def check_output(output: str, run_id: str, inputs: Sequence[Path]) -> None:
    """What can be refused before Spark starts."""
    if not _RUN_ID.fullmatch(run_id):
        raise ConfigError(
            f"--run-id {run_id!r}: use up to 128 letters, digits and _ . + = @ -, starting with a letter or digit"
        )
    if not output:
        raise ConfigError("--output is empty")
    if (folder := as_local(output)) is None:
        return
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise ConfigError(f"--output {output}: {nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK):
        raise ConfigError(f"--output {output}: no permission to write in {nearest}")
    for path in inputs:
        if folder.resolve().is_relative_to(path.resolve()):
            raise ConfigError(
                f"--output {output} is inside the input {path}, which must not change. Choose another folder."
            )


class RunFolder:
    def __init__(self, storage: Storage, output: str, run_id: str) -> None:
        self._storage, self._output, self.run_id = storage, storage.absolute(output), run_id
        self.tables = Folder(storage, f"{self._output}/runs/{run_id}")
        self.work = Folder(storage, f"{self.tables.path}/_work")

    @property
    def is_finished(self) -> bool:
        return self._storage.exists(f"{self.tables.path}/{_REPORT}")

    def write_text(self, name: str, text: str) -> None:
        self._storage.write_text(f"{self.tables.path}/{name}", text)

    def publish(self, report: str) -> None:
        self._storage.delete(self.work.path)
        self.write_text(_REPORT, report)
        self._storage.write_text(f"{self._output}/LATEST", self.run_id + "\n")
        if (local := self._storage.local_path(self._output)) is not None:
            self._link_current(local)

    def discard(self) -> None:
        self._storage.delete(self.tables.path)

    def _link_current(self, output: Path) -> None:
        current, draft = output / "current", output / f".current-{self.run_id}"
        if current.is_symlink() or not current.exists():
            draft.unlink(missing_ok=True)
            draft.symlink_to(Path("runs", self.run_id))
            draft.replace(current)
