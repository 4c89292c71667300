"""A table whose ids trouble a CSV file and whose text troubles a page. Each of its pairs goes to review."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from dedupe_spark.cli import main

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- {{ 7*7 }}"
PAIRS = [
    (("north", "a,b"), ("south", 'say "x"'), "Alder stand mixer"),
    (("north", "007"), ("north", "7"), "Corvid cordless drill"),
    (("north", "=1+1"), ("south", "'=1+1"), "Lumen reading lamp"),
    (("north", "été 日本"), ('süd, "west"', " padded\nid "), "Tundra trail tent"),
    (("north", "same"), ("south", "same"), "Osprey waffle iron"),
    (("north", "</script><b>"), ("south", "-5"), "Quill fountain pen"),
]
TYPED = {
    "tags": ["a", "b"],
    "price.net": Decimal("1.50"),
    "seen": datetime(2026, 3, 2, 8, 10, tzinfo=UTC),
    "raw": b"\xff",
}
CONFIG = {
    "source": "source",
    "fields": {"title": "title", "sku": "code"},
    "other_columns": "ignore",
    "keys": [{"exact": ["sku"]}],
    "rules": [{"duplicate": {"title": 1}}, {"review": {"title_shared_words": 3}, "reason": f"alike {MARKUP}"}],
}


def run_awkward(output, run_id, *flags):
    rows = [
        (*key, f"{title} {colour}", None)
        for *keys, title in PAIRS
        for key, colour in zip(keys, ("crimson", "turquoise"), strict=True)
    ]
    rows += [("north", f"twin {copy}", f"Twin {MARKUP}", "T-1") for copy in range(2)]
    rows += [("north", "broken", "Product not found", None)]
    table = pa.table(dict(zip(("source", "id", "title", "sku"), zip(*rows, strict=True), strict=True)))
    table = table.append_column(f"note {MARKUP[:13]}", [[MARKUP] * len(rows)])
    for name, value in TYPED.items():
        table = table.append_column(name, [[value] * len(rows)])
    records, config = output.parent / "records.parquet", output.parent / "config.yaml"
    pq.write_table(table, records)
    config.write_text(json.dumps(CONFIG))
    arguments = ("run", records, "--config", config, "--output", output, "--run-id", run_id, *flags)
    assert main(list(map(str, arguments))) == 0
