"""Print F1 and CPU time with no config, and with an embedding of the title added, for some labelled sets.

    python -m benchmarks.embeddings SET_FOLDER... [--model NAME]

It runs the pipeline's own matching stages in this process, with no cache.
"""

import argparse
import time
from pathlib import Path

from benchmarks.accuracy import print_table
from dedupe_spark.config.loader import load_config
from dedupe_spark.datasets.labelled_sets import LabelledSet, read_set
from dedupe_spark.pipeline.in_memory import load_table


def with_and_without(labelled: LabelledSet, model: str) -> dict[str, str]:
    inferred = load_table(labelled.records, labelled.config).config
    embedding = {"type": "embedding", "columns": inferred.columns_of(str(inferred.main_title)), "model": model}
    row = {}
    for name, fields in {"without": {}, "with": {"meaning": embedding}}.items():
        start = time.process_time()
        result = labelled.measure(load_config(labelled.config | {"fields": fields}))
        row[f"F1 {name}"] = f"{result['f1']:.3f} ({result['precision']:.3f}, {result['recall']:.3f})"
        row[f"CPU seconds {name}"] = f"{time.process_time() - start:.0f}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", help="each holds `records` and `truth` (id, entity)")
    parser.add_argument("--model", default="Xenova/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    print_table({folder.name: with_and_without(read_set(folder), arguments.model) for folder in arguments.folders})


if __name__ == "__main__":
    main()
