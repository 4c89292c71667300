"""What lies in an output folder beside the runs' own files: work files, people's labels, and the rest."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from dedupe_spark.decisions.label_sheet import with_exact_ids
from dedupe_spark.decisions.sheets import without_rows
from dedupe_spark.erasure.finding import Erased
from dedupe_spark.errors import InputError
from dedupe_spark.publishing.output import Output
from dedupe_spark.publishing.run_files import RunFiles
from dedupe_spark.records.key import RecordKey
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.workspace import WORK_AREA

_BOOKKEEPING = (".lock", ".claims")
_IN_A_WORK_AREA = re.compile(rf"(?:.*/)?{WORK_AREA.pattern}/(?:\d{{3,}}-\w+|checkpoints)/")
_HEAD_BYTES, _MOST_BYTES = 1 << 16, 256 << 20  # of a sheet or a model


def other_files(output: Output, storage: Storage) -> dict[str, int]:
    """The size of each file that no run wrote, or that someone has edited, by its path in the folder."""
    sizes = storage.sizes_in(output.path)
    own = [*(place.removeprefix(f"{output.path}/") for place in output.places()), *_BOOKKEEPING]
    found = {name for name in sizes if not any(name == each or name.startswith(f"{each}/") for each in own)}
    for folder in output.marked_folders():
        found |= {f"{folder.path}/{name}".removeprefix(f"{output.path}/") for name in RunFiles(folder).foreign_files()}
    return {name: sizes[name] for name in sorted(found) if name in sizes and not name.endswith(".crc")}


def without_work_areas(output: Output, storage: Storage, files: Mapping[str, int]) -> dict[str, int]:
    """Delete the kept tables of any work folder that lies inside the output folder. Returns the other files."""
    tables = {name: found[0] for name in files if (found := _IN_A_WORK_AREA.match(name))}
    for table in set(tables.values()):
        storage.delete(f"{output.path}/{table}")
    return {name: size for name, size in files.items() if name not in tables}


def erase_from_labels(output: Output, storage: Storage, files: Mapping[str, int], is_erased: Erased) -> dict[str, int]:
    """Drop the pairs that name the records from each sheet of pairs and each model. Returns how many, for every one."""
    dropped = {}
    for name in (name for name, size in files.items() if size <= _MOST_BYTES):
        if (local := storage.local_path(path := f"{output.path}/{name}")) and not local.is_file():
            continue
        if (found := _without_pairs(path, storage, is_erased)) is not None:
            text, dropped[name] = found
            if dropped[name] and local:
                storage.write_text(str(local.resolve()), text)  # through any link
            elif dropped[name]:
                storage.write_text(path, text)
    return dropped


def _without_pairs(path: str, storage: Storage, is_erased: Erased) -> tuple[str, int] | None:
    """None if the file is neither a sheet of pairs nor a model."""

    def names_one(pair: Mapping[str, str]) -> bool:
        ends = (RecordKey(pair.get(f"{side}_source") or None, pair[f"{side}_id"]) for side in ("left", "right"))
        return bool(list(filter(is_erased, ends)))

    with storage.open(path) as stream:
        head = stream.read(_HEAD_BYTES).replace(b"\0", b"").lower()
    with suppress(InputError, ValueError, KeyError, TypeError, AttributeError):
        if path.endswith(".json") and b'"threshold"' in head:
            model = json.loads(storage.read_text(path))
            pairs = [each for each in model["labelled_pairs"] if not names_one(each)]
            text = json.dumps(model | {"labelled_pairs": pairs}, indent=1, ensure_ascii=False) + "\n"
            return text, len(model["labelled_pairs"]) - len(pairs)
        if b"left_id" in head and b"right_id" in head:
            text, count = without_rows(path, storage, "left_id", lambda cells: names_one(with_exact_ids(cells)))
            return "\ufeff" + text, count  # without the mark Excel takes UTF-8 for the local code page
    return None
