"""Stand in for a person who labels pairs, by answering from a set's truth."""

import contextlib
import io
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from dedupe_spark.cli import main as dedupe_spark


def answer(sheet: Path, entities: pd.Series) -> None:
    """Fill in the verdicts of a sheet that `label` wrote. `entities` is by id."""
    pairs = pd.read_csv(sheet, dtype=str, keep_default_na=False)
    is_match = pairs.left_id.map(entities) == pairs.right_id.map(entities)
    pairs.assign(verdict=is_match.map({True: "duplicate", False: "distinct"})).to_csv(sheet, index=False)


def label_and_tune(run: Path, entities: pd.Series, counts: Sequence[int]) -> Path:
    """Run a round of `label` and `tune` for each count, and give the model's path."""
    model, earlier = run / "model.json", list[str]()
    for number, count in enumerate(counts):
        sheet = run / f"round{number}.csv"
        _command("label", run, "--count", count, "--output", sheet, *earlier, *(["--model", model] if earlier else []))
        answer(sheet, entities)
        earlier += ["--labels", str(sheet)]
        _command("tune", run, *earlier, "--output", model)
    return model


def _command(*arguments: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if status := dedupe_spark(list(map(str, arguments))):
            raise SystemExit(status)
