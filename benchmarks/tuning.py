"""Print what rounds of labels, answered from the truth, do for each of a folder of labelled sets.

    python -m benchmarks.tuning SETS_FOLDER

Each round runs the commands `label` and `tune`. The runs before and after are the pipeline's matching stages, in
this process.
"""

import argparse
import contextlib
import io
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.accuracy import print_table
from dedupe_spark.cli import main as dedupe_spark
from dedupe_spark.datasets.labelled_sets import LabelledSet, pairwise, read_set, read_sets
from dedupe_spark.pipeline.in_memory_run import run_in_memory


def answer(sheet: Path, entities: pd.Series) -> None:
    """`entities` is by id."""
    pairs = pd.read_csv(sheet, dtype=str, keep_default_na=False)
    is_match = pairs.left_id.map(entities) == pairs.right_id.map(entities)
    pairs.assign(verdict=is_match.map({True: "duplicate", False: "distinct"})).to_csv(sheet, index=False)


def label_and_tune(run: Path, entities: pd.Series, counts: Sequence[int]) -> Path:
    model, earlier = run / "model.json", list[str]()
    for number, count in enumerate(counts):
        sheet = run / f"round{number}.csv"
        _command("label", run, "--count", count, "--output", sheet, *earlier, *(["--model", model] if earlier else []))
        answer(sheet, entities)
        earlier += ["--labels", str(sheet)]
        _command("tune", run, *earlier, "--output", model)
    return model


def measure(labelled: LabelledSet, counts: Sequence[int]) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "untuned"), Path(folder, "tuned")
        before = pairwise(run_in_memory(labelled.records, first, labelled.config).clusters, labelled.rows.entity)
        model = label_and_tune(first, labelled.rows.set_index("id").entity, counts)
        after = pairwise(run_in_memory(labelled.records, second, labelled.config, model).clusters, labelled.rows.entity)
        stored = json.loads(model.read_text())
    return {
        "F1, no labels": f"{before['f1']:.3f}",
        "F1, tuned": f"{after['f1']:.3f}",
        "Precision": f"{after['precision']:.3f}",
        "Recall": f"{after['recall']:.3f}",
        "Threshold": f"{stored['threshold']:g}",
    }


def _command(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if status := dedupe_spark(list(map(str, arguments))):
            raise SystemExit(status)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, help="labelled sets, or folders of them")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--count", type=int, default=100, help="labels in each round")
    arguments = parser.parse_args()
    if absent := [folder for folder in arguments.folders if not folder.is_dir()]:
        parser.error(f"{absent[0]} is not a folder")
    sets = [each for folder in arguments.folders for each in read_sets(folder) or [read_set(folder)]]
    print_table({labelled.name: measure(labelled, [arguments.count] * arguments.rounds) for labelled in sets})


if __name__ == "__main__":
    main()
