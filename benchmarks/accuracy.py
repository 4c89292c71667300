"""Print the accuracy of the shipped score, with no config, on a folder of labelled sets.

    python -m benchmarks.accuracy SETS_FOLDER [--in-depth] [--other-ids N] [--padded SET... [--rows N]]

It runs the pipeline's own matching stages in this process. Samples and ties go by a hash of the ids that differs from
Spark's, so a figure can differ from a published run's. --other-ids samples that spread, and does not bound it.
"""

import argparse
from pathlib import Path

import pandas as pd

from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.config.loader import load_config
from dedupe_spark.datasets.baselines import BASELINES
from dedupe_spark.datasets.labelled_sets import LabelledSet, read_sets
from dedupe_spark.datasets.padding import padded
from dedupe_spark.field_types.base import Trait
from dedupe_spark.pipeline.in_memory import clusters_of, load_table, match_table

_COLUMNS = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
_LEEWAY = 0.02
_TEXTBOOK = Path(__file__).parents[1] / "conf/textbook.yaml"


def in_depth(labelled: LabelledSet) -> dict[str, str]:
    config = load_table(labelled.records, labelled.config).config
    title = tuple(column for name in config.candidates.similar or () for column in config.columns_of(name))
    textbook = load_config(_TEXTBOOK).model_copy(update={"fields": {"title": FieldConfig(type="title", columns=title)}})
    return {
        "Textbook F1": f"{labelled.measure(textbook)['f1']:.3f}",
        "F1, columns renamed": f"{labelled.renamed().measure()['f1']:.3f}",
    }


def print_table(rows: dict[str, dict[str, str]]) -> None:
    headings = list(next(iter(rows.values())))
    print("| Set |", " | ".join(headings), "|\n" + "|---" * (len(headings) + 1) + "|")
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(row.values()), "|")


def print_accuracy(sets: list[LabelledSet]) -> None:
    results = pd.DataFrame({each.name + "*" * each.one_per_source: each.measure() for each in sets}).T
    results = results[list(_COLUMNS)].rename(columns=_COLUMNS)
    results[list(BASELINES)] = [list(baselines_of(each).values()) for each in sets]
    beaten = results.index[results[list(BASELINES)].max(axis=1) > results["F1"] + _LEEWAY]
    results.loc["Mean"] = results.mean()
    print_table(results.map("{:.3f}".format).to_dict("index"))
    print(f"\nA plain baseline's F1 is over {_LEEWAY} higher on: {', '.join(beaten) or 'no set'}.")


def baselines_of(labelled: LabelledSet) -> dict[str, float]:
    """The F1 of each, on the columns that the job compares and those by which it names a record."""
    config = load_table(labelled.records, labelled.config).config
    naming = [config.main_title] if config.main_title else config.of_type(Trait.NAME) or list(config.compared)
    columns, values = (
        [each for name in naming for each in config.columns_of(name)],
        labelled.rows[list(config.compared_columns)],
    )
    return {name: labelled.score(baseline(values, columns))["f1"] for name, baseline in BASELINES.items()}


def when_padded(labelled: LabelledSet, rows: int) -> dict[str, str]:
    """A merge among the added rows counts as wrong, unless only some pairs of the set were labelled."""
    alone, buried = labelled.measure(), padded(labelled, rows)
    matched = match_table(load_table(buried.records, buried.config))
    found = buried.score(matched.clusters)
    estimate = matched.counts.expected.recall(matched.pair_counts.expected_matches, matched.matcher.fit)
    return {
        "F1 alone": f"{alone['f1']:.3f}",
        **{heading: f"{found[name]:.3f}" for name, heading in _COLUMNS.items()},
        "Estimated recall": f"{estimate:.2f}",
    }


def print_with_other_ids(sets: list[LabelledSet], draws: int) -> None:
    """How far the F1 rests on the luck of the samples, which the ids' hashes draw."""

    def f1_of(labelled: LabelledSet, draw: int) -> float:
        records = labelled.records.assign(id=f"{draw}/" + labelled.records.id)
        return labelled.score(clusters_of(records, labelled.config))["f1"]

    results = pd.DataFrame(
        {each.name: [each.measure()["f1"], *(f1_of(each, draw) for draw in range(draws))] for each in sets}
    )
    results["Mean"] = results.mean(axis=1)
    spread = pd.DataFrame({"F1": results.iloc[0], "Lowest": results.min(), "Highest": results.max()})
    print_table(spread.map("{:.3f}".format).to_dict("index"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds a folder for each set, with `records` and `truth`")
    parser.add_argument("--in-depth", action="store_true", help="also the textbook recipe, and with no headers")
    parser.add_argument("--other-ids", type=int, metavar="N", help="only the range of F1 over N more sets of ids")
    parser.add_argument("--padded", nargs="+", metavar="SET", help="only these, each buried in unrelated rows")
    parser.add_argument("--rows", type=int, default=1_000_000, help="how many of those")
    arguments = parser.parse_args()
    if not (sets := read_sets(arguments.folder) if arguments.folder.is_dir() else []):
        parser.error(f"{arguments.folder} holds no folder with `records` and `truth` files")
    if arguments.padded:
        if unknown := set(arguments.padded).difference(each.name for each in sets):
            parser.error(f"{arguments.folder} has no set {min(unknown)}")
        print_table({each.name: when_padded(each, arguments.rows) for each in sets if each.name in arguments.padded})
        return
    if arguments.other_ids:
        print_with_other_ids(sets, arguments.other_ids)
        return
    print_accuracy(sets)
    if arguments.in_depth:
        print_table({each.name: in_depth(each) for each in sets})


if __name__ == "__main__":
    main()
