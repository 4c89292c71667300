"""What `review.html` holds: as much of the head of the review queue as fits."""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from jinja2.utils import htmlsafe_json_dumps

from dedupe_spark.config.models import Config
from dedupe_spark.display import as_texts, compared_columns, vector_columns
from dedupe_spark.storage.workspace import Folder
from dedupe_spark.values.text import clipped

_MOST_PAIRS = 2_000
_MOST_BYTES = 4_500_000
_MOST_COLUMNS = 100
_MOST_CHARACTERS = 2_000
_PAIRS_AT_ONCE = 250
_ENDS = ("left_id", "right_id", "left_source", "right_source")


def review_view(folder: Folder, config: Config, names: Sequence[str], report: dict[str, Any]) -> dict[str, Any]:
    """`names` are the columns of the queue's records."""
    compared = [name for name in compared_columns(config) if name in names]
    others = [name for name in names if name not in (*compared, config.id, config.source)]
    columns = [name for name in (*compared, *others) if name not in vector_columns(config)][:_MOST_COLUMNS]
    pairs, size = [], 0
    for pair in islice(_pairs(folder, columns), min(report["review_pairs"], _MOST_PAIRS)):
        written = htmlsafe_json_dumps(pair, ensure_ascii=False, separators=(",", ":"))
        if (size := size + len(written.encode())) > _MOST_BYTES:
            break
        pairs.append(written)
    # Browsers give all local files one store, so the page's progress goes under a key that no other page has.
    fingerprint = hashlib.sha256(f"{folder.path!a} {report['run_id']} {''.join(pairs)}".encode())
    settings = {
        "key": f"dedupe-spark review {fingerprint.hexdigest()[:32]}",
        "isLink": "pairing" in report,
        "runId": report["run_id"],
        "columns": [{"name": clipped(name, 100), "isCompared": name in compared} for name in columns],
        "mostCharacters": _MOST_CHARACTERS,
    }
    left_out = len(compared) + len(others) - len(columns)
    return {"report": report, "settings": settings, "pairs": pairs, "columns_left_out": left_out}


def _pairs(folder: Folder, columns: list[str]) -> Iterator[dict[str, Any]]:
    for batch in folder.batches("review"):
        for start in range(0, len(batch), _PAIRS_AT_ONCE):
            rows = batch.slice(start, _PAIRS_AT_ONCE)
            sides = (_values(rows[f"{side}_record"], columns) for side in ("left", "right"))
            facts = rows.select([*_ENDS, "score", "reason", "signals"]).to_pylist()
            for row, left, right in zip(facts, *sides, strict=True):
                yield {
                    "ends": [row[name] for name in _ENDS],
                    "score": row["score"],
                    "reason": clipped(row["reason"], 300),
                    "signals": [(name, f"{value:.2f}") for name, value in row["signals"]],
                    "left": left,
                    "right": right,
                }


def _values(records: pa.ChunkedArray, columns: list[str]) -> list[list[str | None]]:
    fields = (pc.struct_field(records, records.type.get_field_index(name)) for name in columns)
    texts = [as_texts(field, _MOST_CHARACTERS) for field in fields]
    return [[column[row] for column in texts] for row in range(len(records))]
