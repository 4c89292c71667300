"""The flags of `audit`, `label` and `tune`. Nothing heavy is imported, so that --help answers at once."""

import argparse


def audit_flags(parser: argparse.ArgumentParser) -> None:
    add = _reading_a_run(parser).add_argument
    add("--sample", type=_count, default=2000, metavar="N", help="how many records to compare with the whole table")
    add("--seed", type=int, default=0, metavar="N", help="another seed draws other records")
    add("--labels", action="append", metavar="FILE", help="CSV of people's verdicts, which outrank the scorer's")
    add("--json", action="store_true", help="print one JSON object")
    add("--master", metavar="URL", help="Spark master; by default, all the cores of this machine")


def label_flags(parser: argparse.ArgumentParser) -> None:
    add = _reading_a_run(parser).add_argument
    add("--count", type=_count, default=100, metavar="N", help="how many pairs to ask about")
    add("--output", required=True, metavar="FILE", help="the CSV to write; fill in its column `verdict`")
    add("--labels", action="append", metavar="FILE", help="earlier labels, which are not asked again; may be repeated")
    add("--model", metavar="FILE", help="ask where this model, from `tune`, is least sure")


def tune_flags(parser: argparse.ArgumentParser) -> None:
    add = _reading_a_run(parser).add_argument
    add("--labels", action="append", required=True, metavar="FILE", help="CSV of verdicts; may be repeated")
    add("--output", required=True, metavar="FILE", help="the model to write, as JSON, for `run --model`")
    add("--precision", type=_share, metavar="P", help="take the lowest threshold that holds this, not the best F1")


def _reading_a_run(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("folder", metavar="DIR", help="the --output of a run")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1, not {text}")
    return int(text)


def _share(text: str) -> float:
    if not 0 < (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"must be above 0 and at most 1, not {text}")
    return value
