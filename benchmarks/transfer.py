"""Measure how the score carries over: fit it with each fold of the sets left out, and score the sets left out.

    python -m benchmarks.transfer SETS_FOLDER [--write]

The folder's `sets.csv` gives each `set` its `fold`. The compared pairs are cached; delete the cache after a change
to anything but the networks, their inputs, the table's fit or clustering.
"""

import argparse
import os
import pickle
from collections.abc import Callable, Sequence
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import pandas as pd

from benchmarks.accuracy import print_table
from benchmarks.cases import Case, cache_cases
from benchmarks.fit_model import fit_networks, write_networks
from benchmarks.variants import CLEAN, WHOLE, invented_sets
from dedupe_spark.datasets.labelled_sets import read_sets
from dedupe_spark.scoring.model.networks import Networks
from dedupe_spark.scoring.model.score import Model

T = TypeVar("T")
_TASKS: list[Callable[[], object]] = []  # forked workers inherit these, and so the cases, without a copy
_COLUMNS = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "estimated_precision": "Estimated precision",
    "estimated_recall": "Estimated recall",
    "true_near_0.9": "True near 0.9",
    "rows_merged": "Clean list merged",
}


def in_parallel(tasks: Sequence[Callable[[], T]]) -> list[T]:
    _TASKS[:] = tasks
    with get_context("fork").Pool(min(os.cpu_count() or 1, 4)) as pool:
        return pool.map(_run_task, range(len(tasks)), 1)  # type: ignore[arg-type]


def _run_task(number: int) -> object:
    return _TASKS[number]()


def load_cases(folder: Path, cache: Path) -> list[Case]:
    sets = sorted([*read_sets(folder), *invented_sets()], key=lambda each: -len(each.rows))
    paths = in_parallel([lambda each=each: cache_cases(each, cache) for each in sets])
    return [case for path in sorted(paths) for case in pickle.loads(path.read_bytes())]


def measure(cases: Sequence[Case], networks: dict[str, Networks]) -> pd.DataFrame:
    """A row for each of the sets that `networks` names."""
    scored = [case for case in cases if case.name in networks and case.variant in (WHOLE, CLEAN)]
    found = in_parallel([lambda case=case: case.evaluate(Model(networks[case.name])) for case in scored])
    results = pd.DataFrame(found, pd.MultiIndex.from_tuples([(case.variant, case.name) for case in scored]))
    return results.loc[WHOLE].assign(rows_merged=results.loc[CLEAN].rows_merged)


def report(results: pd.DataFrame) -> None:
    shown = pd.concat([results, results.agg(["mean", "median"]).rename(index=str.title)])
    print_table(shown[list(_COLUMNS)].rename(columns=_COLUMNS).map("{:.3f}".format).to_dict("index"))
    is_close = (results.estimated_precision - results.precision).abs() <= 0.1
    print(f"\nThe estimate of precision is within 0.1 on {is_close.sum()} of {len(results)} sets.")
    print(
        f"From 80% to 97% of the pairs scored near 0.9 are true on {results['true_near_0.9'].between(0.8, 0.97).sum()}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("build/transfer"))
    parser.add_argument("--write", action="store_true", help="also fit on every set, and replace the shipped networks")
    arguments = parser.parse_args()
    if not (index := arguments.folder / "sets.csv").exists():
        parser.error(f"{index} is missing; docs/benchmarks.md says what it holds")
    folds, cases = pd.read_csv(index, index_col="set").fold.to_dict(), load_cases(arguments.folder, arguments.cache)
    left_out = [*sorted(set(folds.values())), *["none"] * arguments.write]
    fitted = in_parallel(
        [lambda fold=fold: fit_networks([case for case in cases if folds.get(case.name) != fold]) for fold in left_out]
    )
    report(measure(cases, {name: fitted[left_out.index(fold)] for name, fold in folds.items()}))
    if arguments.write:
        write_networks(fitted[-1])


if __name__ == "__main__":
    main()
