"""A table whose clusters hang on single records, hold copies, and have links and doubts between them."""

import json
from random import Random

import pandas as pd

from dedupe_spark.cli import main

CONFIG = {
    "fields": {"title": "title", "sku": "code", "ean": "code"},
    "other_columns": "ignore",
    "keys": [{"exact": ["sku"]}, {"exact": ["ean"]}],
    "rules": [{"duplicate": {"title_shared_words": 5}}, {"review": {"title_shared_words": 4}}],
}
_FAMILIES, _LISTINGS, _SHOPS = 8, 9, 7


def tangled_records(seed):
    """The listings of a family draw their words and identifiers from a few, so that they match in chains."""
    random, rows = Random(seed), []
    for family in range(_FAMILIES):
        words = ["".join(random.choice(letters) for letters in ("bdfgklmnprstvz", "aeiou") * 3) for _ in range(9)]
        for _ in range(_LISTINGS):
            codes = [
                f"{kind}-{family}{random.randrange(2)}7" if random.random() < 0.3 else None for kind in ("SK", "EA")
            ]
            title = " ".join(words[at] for at in sorted(random.sample(range(9), 6)))
            rows += [(title, *codes)] * random.choice((1, 1, 1, 1, 2, 3))
    table = pd.DataFrame(rows, columns=["title", "sku", "ean"])
    return table.assign(id=[f"r{at}" for at in table.index], shop=[f"s{random.randrange(_SHOPS)}" for _ in rows])


def after_edits(table):
    """Some records are gone, and some match nothing any more."""
    edited = table.copy()
    edited.loc[3::12, ["sku", "ean"]] = None
    edited.loc[3::12, "title"] = "withdrawn " + table.id
    return edited.drop(table.index[::8])


def run_tangled(output, table, settings, *flags):
    records, config = output.parent / "records.parquet", output.parent / "config.yaml"
    table.to_parquet(records)
    config.write_text(json.dumps(CONFIG | settings))
    assert main(list(map(str, ("run", records, "--config", config, "--output", output, *flags)))) == 0
