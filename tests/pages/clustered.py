"""A table with two clusters whose members all look alike, and twelve doubtful pairs of wide records."""

import json

import pandas as pd

from dedupe_spark.cli import main

CONFIG = {
    "fields": {"title": "title", "sku": "code"},
    "other_columns": "ignore",
    "keys": [{"exact": ["sku"]}],
    "rules": [{"review": {"title_shared_words": 3}}],
}
_CLUSTERS = [
    ("a1", "Harbour infant school north", "A-100"),
    ("a2", "Harbour infant school annex", "A-100"),
    ("a3", "Harbour infant school kitchen", "A-100"),
    ("b1", "Harbour infant school south", "B-200"),
    ("b2", "Harbour infant school yard", "B-200"),
]
_WORDS = """
    alder birch cedar damson elder fennel ginger hazel indigo juniper kelp laurel maple nettle olive poplar quince rowan
    sorrel thyme umber violet willow yarrow amber basalt cobalt dolomite ember flint granite heather ivory jasper
    kestrel linnet
""".split()
PAIRS = [(f"p{at}", f"q{at}") for at in range(12)]


def write_inputs(folder):
    rows = _CLUSTERS + [
        (id, f"{' '.join(_WORDS[3 * at : 3 * at + 3])} {last}", None)
        for at, ids in enumerate(PAIRS)
        for id, last in zip(ids, ("crimson", "turquoise"), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["id", "title", "sku"])
    notes = {
        f"opening_hours_of_wing_{at}": ["nine to five " * (row % 7 + 1) for row in table.index] for at in range(30)
    }
    table.assign(**notes).to_parquet(folder / "records.parquet")
    (folder / "config.yaml").write_text(json.dumps(CONFIG))


def run_clustered(output, run_id, *flags):
    write_inputs(folder := output.parent)
    arguments = ("run", folder / "records.parquet", "--config", folder / "config.yaml", "--output", output)
    assert main(list(map(str, (*arguments, "--run-id", run_id, *flags)))) == 0
