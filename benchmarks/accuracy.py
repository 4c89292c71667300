"""Print accuracy with no config for a folder of labelled sets.

    python -m benchmarks.accuracy SETS_FOLDER [--in-depth]

It runs the pipeline's own matching stages in this process. Ties go by a hash that differs from Spark's, so a
figure can differ from a published run's in the third decimal.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from dedupe_spark.clustering.kinds import PAIR_ROWS
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.config.loader import load_config
from dedupe_spark.datasets.labelled_sets import LabelledSet, read_sets
from dedupe_spark.pipeline.in_memory import load_table, match_table
from dedupe_spark.pipeline.matching import Options

# The shipped curves have seen these, so they are reported apart.
FITTED_ON = """
    abt-buy amazon-google chicago-childcare cora dblp-acm geo-settlements historical-50k musicbrainz-20k pricerunner
""".split()
_TEXTBOOK = Path(__file__).parents[1] / "conf/textbook.yaml"
_SCORE_BANDS = {"0.5": (0.4, 0.6), "0.9": (0.85, 0.95), "0.99": (0.98, 0.995)}


def in_depth(labelled: LabelledSet) -> dict[str, str]:
    """The textbook recipe, two variants of the set, and the share of the pairs near some scores that are true."""
    table = load_table(labelled.records, labelled.config)
    title = tuple(column for name in table.config.candidates.similar or () for column in table.config.columns_of(name))
    textbook = load_config(_TEXTBOOK).model_copy(update={"fields": {"title": FieldConfig(type="title", columns=title)}})
    found = match_table(table, Options(keep_distinct=True)).clustered.tables.collect(PAIR_ROWS)
    pairs = found[PAIR_ROWS].select(["left_id", "right_id", "score"]).to_pandas()
    entities = labelled.rows.set_index("id").entity
    is_true = pairs.left_id.map(entities) == pairs.right_id.map(entities)
    return {
        "Textbook F1": f"{labelled.measure(textbook)['f1']:.3f}",
        "F1, columns renamed": f"{labelled.renamed().measure()['f1']:.3f}",
        "Rows merged, no duplicates": f"{labelled.thinned(0).measure()['rows_merged']:.1%}",
        **{f"True near {name}": _share(is_true[pairs.score.between(*band)]) for name, band in _SCORE_BANDS.items()},
    }


def _share(is_true: pd.Series) -> str:
    return f"{np.mean(is_true):.1%} of {len(is_true):,}" if len(is_true) else "none"


def print_table(rows: dict[str, dict[str, str]]) -> None:
    headings = list(next(iter(rows.values())))
    print("| Set |", " | ".join(headings), "|\n" + "|---" * (len(headings) + 1) + "|")
    for name, row in rows.items():
        print(f"| {name} |", " | ".join(row.values()), "|")


def print_accuracy(heading: str, sets: list[LabelledSet]) -> None:
    results = pd.DataFrame({each.name + "*" * each.one_per_source: each.measure() for each in sets}).T
    results.loc["Mean"] = results.mean()
    columns = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
    print(f"\n{heading}:\n")
    print_table(results[list(columns)].rename(columns=columns).map("{:.3f}".format).to_dict("index"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds a folder for each set, with `records` and `truth`")
    parser.add_argument("--in-depth", action="store_true", help="calibration and variants, of the fitted sets")
    arguments = parser.parse_args()
    if not (sets := read_sets(arguments.folder) if arguments.folder.is_dir() else []):
        parser.error(f"{arguments.folder} holds no folder with `records` and `truth` files")
    if unseen := [each for each in sets if each.name not in FITTED_ON]:
        print_accuracy("Sets that the score was not fitted on", unseen)
    if fitted := [each for each in sets if each.name in FITTED_ON]:
        print_accuracy("Sets that it was fitted on", fitted)
        if arguments.in_depth:
            print_table({each.name: in_depth(each) for each in fitted})


if __name__ == "__main__":
    main()
