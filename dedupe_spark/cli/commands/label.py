"""`label`: write the pairs that are most worth a person's verdict."""

import argparse
from pathlib import Path

from dedupe_spark.cli.analysing import labels_in, output_file, run_on_driver, save, show
from dedupe_spark.decisions.file import read_labels
from dedupe_spark.decisions.history import Decision
from dedupe_spark.decisions.label_sheet import sheet_text
from dedupe_spark.errors import ConfigError, InputError
from dedupe_spark.scoring.model.file import read_model
from dedupe_spark.tuning.labels import labels_of
from dedupe_spark.tuning.questions import questions


def label(arguments: argparse.Namespace) -> None:
    output = output_file(arguments.output, [*(arguments.labels or ()), arguments.model])
    given, model = labels_in(arguments.labels), read_model(arguments.model)
    _spare_verdicts(output, given)
    with run_on_driver(arguments.folder) as run:
        rows = questions(run, labels_of(run, given), model, arguments.count)
    save(output, sheet_text(rows))
    if not rows:
        show(f"Every pair that the run compared has a label already, so {arguments.output} holds none.")
        return
    all_there_are = ", all that have no label yet," if len(rows) < arguments.count else ""
    show(
        f"Wrote {len(rows):,} pairs{all_there_are} to {arguments.output}. Put duplicate or distinct in the column "
        "`verdict`, or leave it empty, and give the file to `tune` as --labels."
    )


def _spare_verdicts(output: Path, given: list[Decision]) -> None:
    """A person's work is not overwritten, unless the labels hold it too."""
    try:
        held = {decision.pair for decision in read_labels(str(output))}
    except InputError:
        return
    if lost := {frozenset(key.id for key in pair) for pair in held} - {
        frozenset(key.id for key in decision.pair) for decision in given
    }:
        raise ConfigError(f"{output} holds {len(lost):,} verdicts that would be lost. Name another --output.")
