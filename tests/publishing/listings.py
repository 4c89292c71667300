"""A small shop whose matching is plain to see: listings are duplicates if they share a SKU or a title."""

import csv
import json
from pathlib import Path

import pandas as pd

from dedupe_spark.cli import main

CONFIG = {
    "id": "id",
    "fields": {"sku": "code", "title": "title"},
    "other_columns": "ignore",
    "keys": [{"exact": ["sku"]}, {"normalised": ["title"]}],
    "candidates": {"similar": ["title"]},
    "rules": [{"duplicate": {"title": 0.99}}, {"review": {"title": 0.6}}],
    "merge": {"prefer": [{"greatest": "rank"}]},
}
KETTLE, DRILL, LAMP = "Alder steel kettle", "Corvid cordless drill", "Lumen reading lamp"
TENT, HOSE, SOFA = "Tundra trail tent", "Verdant garden hose", "Osprey corner sofa"


def listings(**by_id):
    """Each listing is a title, or a title with its SKU and rank."""
    rows = [(name, *((row, "", "0") if isinstance(row, str) else row)) for name, row in by_id.items()]
    return pd.DataFrame(rows, columns=["id", "title", "sku", "rank"], dtype=str)


def arguments_for(folder, records, *, decisions=(), publish=None):
    """Writes the night's files, and returns the arguments of `run`."""
    records.to_csv(folder / "listings.csv", index=False)
    (folder / "config.yaml").write_text(json.dumps(CONFIG | {"publish": publish or {}}))
    arguments = [folder / "listings.csv", "--config", folder / "config.yaml", "--output", folder / "out"]
    if decisions:
        with (folder / "decisions.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("left_id", "right_id", "verdict", "decided_by"), *decisions])
        arguments += ["--decisions", folder / "decisions.csv"]
    return list(map(str, arguments))


def run(folder, records, *flags, **settings):
    return main(["run", *arguments_for(folder, records, **settings), *flags])


class Published:
    """The run that LATEST names, read without Spark."""

    def __init__(self, output):
        self.run_id = Path(output, "LATEST").read_text().strip()
        self.path = Path(output, "runs", self.run_id)
        self.ids = dict(self.rows("members", "record_id", "cluster_id"))

    def rows(self, table, *columns):
        frame = pd.read_parquet(self.path / table, columns=list(columns)).astype(object)
        return sorted(map(tuple, frame.where(frame.notna(), None).to_numpy()), key=str)

    @property
    def clusters(self):
        return clusters_in(self.ids)

    @property
    def changes(self):
        return set(self.rows("changes", "change", "cluster_id", "previous_cluster_id"))

    @property
    def redirects(self):
        return dict(self.rows("redirects", "previous_cluster_id", "cluster_id"))

    @property
    def review(self):
        return {"".join(sorted(pair)) for pair in self.rows("review", "left_id", "right_id")}


def clusters_in(ids):
    """Each cluster as the ids of its members, run together."""
    return {"".join(sorted(name for name in ids if ids[name] == cluster)) for cluster in ids.values()}
