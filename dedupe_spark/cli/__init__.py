"""The `dedupe-spark` command."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence

from dedupe_spark.cli.parser import build_parser
from dedupe_spark.errors import ConfigError, DedupeError, describe
from dedupe_spark.progress import log

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 2 bad config or input, 3 a gate refused to publish, 1 anything else."""
    arguments = build_parser().parse_args(argv)
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        # Imported only now, so that --help and a mistyped flag answer at once.
        getattr(importlib.import_module(f"dedupe_spark.cli.commands.{arguments.module}"), arguments.command)(arguments)
    except DedupeError as error:
        log.error("error: %s", error)
        return error.exit_status
    except ModuleNotFoundError as error:
        log.error("error: the Python at %s lacks %s. Install dedupe-spark there with pip.", sys.executable, error.name)
        return ConfigError.exit_status
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return _INTERRUPTED
    except Exception as error:
        if os.environ.get("DEDUPE_SPARK_DEBUG"):
            raise
        log.error("error: the job failed: %s\nSet DEDUPE_SPARK_DEBUG=1 for the full trace.", describe(error))
        return 1
    finally:
        log.removeHandler(handler)
    return 0
