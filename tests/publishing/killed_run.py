"""`python -m tests.publishing.killed_run POINT COMMAND ARGS`: it dies, with its JVM, after a stage or a write."""

import os
import signal
import sys
from contextlib import contextmanager

from dedupe_spark.cli import main
from dedupe_spark.progress import Progress
from dedupe_spark.storage.files import Storage


def run_until(point, arguments):
    stage, write_text = Progress.stage, Storage.write_text

    def reach(name):
        if name == point:
            os.killpg(os.getpid(), signal.SIGKILL)  # the test makes this process the leader of a group of its own

    @contextmanager
    def fatal_stage(progress, name):
        with stage(progress, name) as counts:
            yield counts
        reach(name)

    def fatal_write(storage, path, text):
        write_text(storage, path, text)
        reach(path.rpartition("/")[2])

    Progress.stage, Storage.write_text = fatal_stage, fatal_write
    return main(arguments)


if __name__ == "__main__":
    sys.exit(run_until(sys.argv[1], sys.argv[2:]))
