"""The `dedupe-spark` command."""

import argparse
import importlib
import logging
import os
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version

from dedupe_spark.commands import analyst_flags
from dedupe_spark.errors import ConfigError, DedupeError, describe
from dedupe_spark.progress import log

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0 done, 2 bad config or input, 3 a gate refused to publish, 1 anything else."""
    arguments = _parser().parse_args(argv)
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        # Imported only now, so that --help and a mistyped flag answer at once.
        getattr(importlib.import_module(f"dedupe_spark.commands.{arguments.module}"), arguments.command)(arguments)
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


def _probability(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"must be from 0 to 1, not {text}")
    return value


def _memory_size(text: str) -> str:
    if not re.fullmatch(r"\d+[kmgt]", size := text.lower().removesuffix("b")):
        raise argparse.ArgumentTypeError(f"must be a whole number and a unit, such as 8g, not {text}")
    return size


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="dedupe-spark", description="Find and merge duplicate records.")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", required=True)

    def plain(name: str, purpose: str, module: str | None = None) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        command.set_defaults(module=module or name)
        return command

    def reading(name: str, module: str, purpose: str) -> argparse.ArgumentParser:
        command = plain(name, purpose, module)
        add = command.add_argument
        add("inputs", nargs="*", metavar="INPUT", help="files, folders or globs; by default, the config's input")
        add("--config", metavar="FILE", help="YAML; whatever it leaves out is inferred")
        add("--id", metavar="COLUMN", help="by default `id` or `record_id`, or else a hash of the row")
        add("--source", metavar="COLUMN", help="where each record came from; ids need be unique only within a source")
        add("--one-per-source", action="store_true", default=None, help="no cluster holds two records of one source")
        add(
            "--threshold",
            type=_probability,
            metavar="P",
            help="the least probability of a match; raise it for fewer wrong merges",
        )
        add("--master", metavar="URL", help="Spark master; by default, all the cores of this machine")
        add(
            "--driver-memory",
            type=_memory_size,
            metavar="SIZE",
            help="such as 8g; by default, a sixth of this machine's memory",
        )
        return command

    add = reading("run", "run", "deduplicate a table and publish the result").add_argument
    add("--output", required=True, metavar="DIR")
    add("--decisions", metavar="FILE", help="CSV of people's verdicts: left_id, right_id, verdict; they last")
    add("--model", metavar="FILE", help="a model that `tune` wrote; it brings its own threshold")
    add("--force", action="store_true", help="publish even if a gate refuses")
    add("--keep-pairs", choices=["all"], help="keep the pairs judged distinct too")
    add("--export", choices=["csv"], help="also write each table as one CSV file")
    add("--run-id", metavar="ID", help="names the run's folder; by default, the time")
    add(
        "--components",
        choices=["auto", "graphframes", "driver"],
        default="auto",
        help="how to find connected components",
    )
    reading("init", "preview", "print the config that `run` would infer")
    reading("check", "preview", "validate a config and estimate the pairs, without running")
    add = plain("explain", "say why a record is in its cluster, or why two are or are not together").add_argument
    add("output", metavar="DIR", help="the --output of a run")
    add("ids", nargs="+", metavar="ID", help="one record's id, or two")
    add("--source", action="append", metavar="NAME", help="picks between equal ids; give it once, or once for each id")
    analyst_flags.audit_flags(plain("audit", "estimate the share of matches that blocking reached"))
    analyst_flags.label_flags(plain("label", "write the pairs that are most worth a person's verdict"))
    analyst_flags.tune_flags(plain("tune", "fit a model and a threshold to labelled pairs"))
    notify = plain("notify", "post how a run ended to the webhook in DEDUPE_SPARK_WEBHOOK_URL")
    notify.add_argument("output", metavar="DIR")
    notify.add_argument("--run-id", required=True, metavar="ID")
    return parser


class _Version(argparse.Action):
    """Looks the version up only when asked: under spark-submit the package may be on the path without metadata."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(f"dedupe-spark {version('dedupe-spark')}")
        parser.exit()
