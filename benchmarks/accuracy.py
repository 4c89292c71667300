"""Print accuracy with no config for a folder of labelled sets, with the textbook recipe beside it.

    python -m benchmarks.accuracy SETS_FOLDER

It runs the pipeline's own matching stages in this process. Ties go by a hash that differs from Spark's, so a
figure can differ from a published run's in the third decimal.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.config.loader import load_config
from dedupe_spark.config.models import Config
from dedupe_spark.datasets.labelled_sets import LabelledSet, pairwise, read_sets
from dedupe_spark.pipeline.in_memory import cluster_of_each_row, load_table, match_table

_TEXTBOOK = Path(__file__).parents[1] / "conf/textbook.yaml"
_SCORE_BANDS = {"0.5": (0.4, 0.6), "0.9": (0.85, 0.95), "0.99": (0.98, 0.995)}


def measure(labelled: LabelledSet, config: Config | None = None) -> dict[str, float]:
    table = load_table(labelled.records, config or labelled.config)
    return pairwise(cluster_of_each_row(table, match_table(table)), labelled.rows.entity)


def accuracy_rows(labelled: LabelledSet) -> tuple[dict[str, str], dict[str, str]]:
    table = load_table(labelled.records, labelled.config)
    matched = match_table(table, keep_distinct=True)
    result = pairwise(cluster_of_each_row(table, matched), labelled.rows.entity)
    title = tuple(column for name in table.config.candidates.similar or () for column in table.config.columns_of(name))
    textbook = load_config(_TEXTBOOK).model_copy(update={"fields": {"title": FieldConfig(type="title", columns=title)}})
    pairs = matched.clustered.tables.collect("pairs")["pairs"].select(["left_id", "right_id", "score"]).to_pandas()
    entities = labelled.rows.set_index("id").entity
    is_true = pairs.left_id.map(entities) == pairs.right_id.map(entities)
    accuracy = {
        "Precision": f"{result['precision']:.3f}",
        "Recall": f"{result['recall']:.3f}",
        "F1": f"{result['f1']:.3f}",
        "Textbook F1": f"{measure(labelled, textbook)['f1']:.3f}",
        "F1, columns renamed": f"{measure(labelled.renamed())['f1']:.3f}",
        "Rows merged, no duplicates": f"{measure(labelled.thinned(0))['rows_merged']:.1%}",
    }
    return accuracy, {
        f"Scored near {name}": _share(is_true[pairs.score.between(*band)]) for name, band in _SCORE_BANDS.items()
    }


def _share(is_true: pd.Series) -> str:
    return f"{np.mean(is_true):.1%} of {len(is_true):,}" if len(is_true) else "none"


def print_table(rows: dict[str, dict[str, str]]) -> None:
    headings = list(next(iter(rows.values())))
    print("| Set |", " | ".join(headings), "|\n" + "|---" * (len(headings) + 1) + "|")
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(row.values()), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "folder", type=Path, help="holds a folder for each set, with `records` and `truth` (id, entity)"
    )
    folder = parser.parse_args().folder
    if not (sets := read_sets(folder) if folder.is_dir() else []):
        parser.error(f"{folder} holds no folder with `records` and `truth` files")
    rows = {labelled.name: accuracy_rows(labelled) for labelled in sets}
    print_table({name: accuracy for name, (accuracy, _) in rows.items()})
    print("\nThe share of candidate pairs that are true:\n")
    print_table({name: calibration for name, (_, calibration) in rows.items()})


if __name__ == "__main__":
    main()
