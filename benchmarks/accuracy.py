"""Print the accuracy of the shipped score, with no config, on a folder of labelled sets.

    python -m benchmarks.accuracy SETS_FOLDER [--in-depth]

It runs the pipeline's own matching stages in this process. Ties go by a hash that differs from Spark's, so a
figure can differ from a published run's in the third decimal.
"""

import argparse
from pathlib import Path

import pandas as pd

from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.config.loader import load_config
from dedupe_spark.datasets.labelled_sets import LabelledSet, read_sets
from dedupe_spark.pipeline.in_memory import load_table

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
    results.loc["Mean"] = results.mean()
    columns = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
    print_table(results[list(columns)].rename(columns=columns).map("{:.3f}".format).to_dict("index"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds a folder for each set, with `records` and `truth`")
    parser.add_argument("--in-depth", action="store_true", help="also the textbook recipe, and with no headers")
    arguments = parser.parse_args()
    if not (sets := read_sets(arguments.folder) if arguments.folder.is_dir() else []):
        parser.error(f"{arguments.folder} holds no folder with `records` and `truth` files")
    print_accuracy(sets)
    if arguments.in_depth:
        print_table({each.name: in_depth(each) for each in sets})


if __name__ == "__main__":
    main()
