"""Measure how the judge and the score carry over: fit both with each fold of the sets left out, and score those.

    python -m benchmarks.transfer SETS_FOLDER [--write judge|score] [--hold-out SET...]

The folder's `sets.csv` gives each `set` its `fold`. The judge's examples and the compared pairs are cached; delete the
cache after a change to anything but the two fits, the networks' inputs, the table's fit or clustering.
"""

import argparse
import os
import pickle
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import pandas as pd

from benchmarks.accuracy import print_table
from benchmarks.cases import Case
from benchmarks.fit_judge import fit_judge, write_judge
from benchmarks.fit_model import fit_networks, write_networks
from benchmarks.judge_examples import INVENTED_TABLES, of_invented_table, of_labelled_set
from benchmarks.variants import CLEAN, WHOLE, invented_sets, variants_of
from dedupe_spark.datasets.labelled_sets import LabelledSet, read_sets
from dedupe_spark.inference.judge import Judge
from dedupe_spark.scoring.model.networks import Networks
from dedupe_spark.scoring.model.score import Model

T = TypeVar("T")
_TASKS: list[Callable[[], object]] = []  # forked workers inherit these, and so the cases, without a copy
_NONE = "none"  # the fold that leaves nothing out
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


def cached(path: Path, make: Callable[[], T]) -> T:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make(), pickle.HIGHEST_PROTOCOL))
    return pickle.loads(path.read_bytes())


def load_examples(sets: Sequence[LabelledSet], cache: Path) -> pd.DataFrame:
    """The judge's."""
    makers = {each.name: partial(of_labelled_set, each) for each in sets}
    makers |= {f"invented {seed}": partial(of_invented_table, seed) for seed in range(INVENTED_TABLES)}
    found = in_parallel([partial(cached, cache / f"fields/{name}.pickle", make) for name, make in makers.items()])
    return pd.DataFrame([example for some in found for example in some]).sort_values(["set", "variant"], kind="stable")


def load_cases(sets: Sequence[LabelledSet], judge_of: Callable[[str], Judge], cache: Path) -> list[Case]:
    """Each set's fields are chosen by a judge that has not seen it."""

    def cases_of(labelled: LabelledSet) -> list[Case]:
        return [Case(each, variant, judge_of(labelled.name)) for variant, each in variants_of(labelled)]

    loaders = {
        each.name: partial(cached, cache / f"pairs/{each.name}.pickle", partial(cases_of, each)) for each in sets
    }
    in_parallel([lambda load=load: len(load()) for load in loaders.values()])
    return [case for name in sorted(loaders) for case in loaders[name]()]


def measure(cases: Sequence[Case], networks: dict[str, Networks]) -> pd.DataFrame:
    """A row for each of the sets that `networks` names."""
    scored = [case for case in cases if case.name in networks and case.variant in (WHOLE, CLEAN)]
    found = in_parallel([lambda case=case: case.evaluate(Model(networks[case.name])) for case in scored])
    results = pd.DataFrame(found, pd.MultiIndex.from_tuples([(case.variant, case.name) for case in scored]))
    return results.loc[WHOLE].assign(rows_merged=results.loc[CLEAN].rows_merged)


def report(results: pd.DataFrame) -> None:
    shown = pd.concat([results, results.agg(["mean", "median"]).rename(index=str.title)])
    print_table(shown[list(_COLUMNS)].rename(columns=_COLUMNS).map("{:.3f}".format).to_dict("index"))
    excess = results.estimated_precision - results.precision
    print(f"\nThe estimate of precision is at most 0.15 too high on {(excess <= 0.15).sum()} of {len(results)} sets,")
    print(f"and within 0.1 on {(excess.abs() <= 0.1).sum()}.")
    print(
        f"From 80% to 97% of the pairs scored near 0.9 are true on {results['true_near_0.9'].between(0.8, 0.97).sum()}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("build/transfer"))
    parser.add_argument("--write", choices=("judge", "score"), help="also fit this on every set, and ship it")
    parser.add_argument("--hold-out", nargs="*", default=(), metavar="SET", help="keep these out of every score's fit")
    arguments = parser.parse_args()
    if not (index := arguments.folder / "sets.csv").exists():
        parser.error(f"{index} is missing; docs/benchmarks.md says what it holds")
    folds, sets = pd.read_csv(index, index_col="set").fold.to_dict(), read_sets(arguments.folder)
    sets.sort(key=lambda each: -len(each.rows))
    examples = load_examples(sets, arguments.cache)
    judges = {fold: fit_judge(examples[examples.set.map(folds) != fold]) for fold in (*folds.values(), _NONE)}
    if arguments.write == "judge":
        write_judge(judges[_NONE])
    cases = load_cases([*sets, *invented_sets()], lambda name: judges[folds.get(name, _NONE)], arguments.cache)
    left_out = [*sorted(set(folds.values())), *[_NONE] * (arguments.write == "score")]
    taught = [case for case in cases if case.name not in arguments.hold_out]
    fitted = in_parallel(
        [lambda fold=fold: fit_networks([case for case in taught if folds.get(case.name) != fold]) for fold in left_out]
    )
    report(measure(cases, {name: fitted[left_out.index(fold)] for name, fold in folds.items()}))
    if arguments.write == "score":
        write_networks(fitted[-1])


if __name__ == "__main__":
    main()
