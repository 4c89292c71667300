"""The order of the steps in an erasure. Each can be repeated, and the ids are noted until the last is done."""

import json
from collections.abc import Callable, Sequence

import pyarrow as pa

from dedupe_spark.config.models import Config
from dedupe_spark.embeddings import cache_stage
from dedupe_spark.embeddings.stage import embedded_texts
from dedupe_spark.erasure import beside_runs
from dedupe_spark.erasure.finding import Erased, Found, KeptRun, find_records
from dedupe_spark.erasure.outcome import Erasure, listed, out_of_reach
from dedupe_spark.erasure.rewriting import Rewriter
from dedupe_spark.errors import DedupeError, InputError
from dedupe_spark.progress import Progress
from dedupe_spark.publishing.locking import locked
from dedupe_spark.publishing.output import Output
from dedupe_spark.publishing.replacing import finish_replacing
from dedupe_spark.publishing.run_files import MANIFEST, RunFiles
from dedupe_spark.publishing.run_folder import read_manifest
from dedupe_spark.records.key import RecordKey
from dedupe_spark.spark.columns import stacked
from dedupe_spark.spark.driver import empty_frame
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.folder import Folder

Request = Callable[[Config], list[RecordKey]]  # the records to erase, given the config of the published run
_UNKNOWN = "unknown, or gone without a trace"


def require_runs(output: Output, storage: Storage) -> None:
    """Raise InputError unless this is an output folder of `run`. A local one needs no Spark."""
    if storage.exists(f"{output.path}/{MANIFEST}"):
        raise InputError(
            f"{output.path} is one run's folder. Give the --output above it, so that every run is reached."
        )
    if not output.marked_folders():
        raise InputError(f"There is no run in {output.path}. Give the folder that was the --output of `run`.")
    if (latest := output.latest()) and read_manifest(output.run(latest)).get("is_link"):
        raise InputError(
            f"{output.path} holds what `link` wrote, which `erase` cannot rewrite. Link again without the records, "
            "with `publish: {keep_runs: 1}` in a config."
        )


def erase_records(
    output: Output, storage: Storage, request: Request, work_folder: str | None, progress: Progress
) -> Erasure:
    require_runs(output, storage)
    with locked(storage, output.path) as confirm_lock:
        finish_replacing(output)
        progress.warn(*output.recover())
        with progress.stage("find"), WorkArea(storage.spark).in_use():
            runs = _kept_runs(output, storage)
            today = runs[0].config if runs else Config()
            unfinished = _noted(output, storage)
            asked = list(dict.fromkeys([*unfinished, *request(today)]))
            found = find_records(runs, asked, today)
        is_erased = Erased([*asked, *(key for keys in found.in_runs for key in keys)])
        beside_runs.clear_work_areas(output, storage, beside_runs.other_files(output, storage))
        others = beside_runs.other_files(output, storage)
        labels = beside_runs.erase_from_labels(output, storage, others, is_erased)
        lacking = set(found.unknown) - set(unfinished) - is_erased.met
        erased, unknown = ([key for key in asked if (key in lacking) == wanted] for wanted in (False, True))
        if not erased:
            _erase_from_cache(output, runs)  # where a deleted record may have left its text, though not its id
            raise _nothing_to_erase(output, unknown, today)
        if unknown:
            progress.warn(f"no run holds {listed(unknown)}: {_UNKNOWN}.")
        storage.write_text(output.erasing, json.dumps(erased))

        ids = {key.id for key in erased}
        rewriter, rewritten = Rewriter(output, work_folder, progress, confirm_lock), {}
        for run, keys in zip(runs, found.in_runs, strict=True):
            if keys or run.ids_quoted(ids) or run.folder.leftovers() is not None:
                with progress.stage("rewrite") as counts:
                    name = run.folder.path.removeprefix(f"{output.path}/")
                    rewritten[name] = rewriter.rewrite(run, keys, ids | {key.id for key in keys})
                    counts |= {"folder": name, **rewritten[name]}

        with progress.stage("verify"), WorkArea(storage.spark).in_use():
            runs = _kept_runs(output, storage)
            vectors = _erase_from_cache(output, runs)
            _verify(runs, found, ids)
            if any(beside_runs.erase_from_labels(output, storage, others, is_erased).values()):
                raise DedupeError("A file of labels was changed during the erasure. Run it again.")
            beyond = out_of_reach(output, storage, runs, [name for name in others if name not in labels])
        storage.delete(output.erasing)
    return Erasure(
        output.path, erased, unknown, rewritten, vectors, {name: n for name, n in labels.items() if n}, beyond
    )


def _kept_runs(output: Output, storage: Storage) -> list[KeptRun]:
    """Every run and copy of one, published or refused. The published one is first, as it has the most readers."""
    published = (latest := output.latest()) and output.run(latest).path
    by_place: dict[object, Folder] = {}
    for folder in sorted(output.marked_folders(), key=lambda each: each.path != published):
        local = storage.local_path(folder.path)
        if (place := local.resolve() if local else folder.path) not in by_place or not (local and local.is_symlink()):
            by_place[place] = folder
    return [_opened(folder) for folder in by_place.values() if RunFiles(folder).own_files()]


def _opened(folder: Folder) -> KeptRun:
    try:
        return KeptRun.of(folder)
    except InputError as error:
        cause = str(error).removeprefix("The run cannot be used: ").partition(". ")[0]
        raise InputError(
            f"A run cannot be searched: {cause}. Restore it, or delete {folder.path}, and erase again."
        ) from None


def _noted(output: Output, storage: Storage) -> list[RecordKey]:
    """The records of an erasure that was interrupted."""
    return (
        [RecordKey(*key) for key in json.loads(storage.read_text(output.erasing))]
        if storage.exists(output.erasing)
        else []
    )


def _nothing_to_erase(output: Output, unknown: Sequence[RecordKey], today: Config) -> InputError:
    if not unknown:
        return InputError("There are no ids to erase. Give them after the folder, or in a file with --ids.")
    origin = f"the column {today.id!r}" if today.id else "a hash of each row, which `members` lists"
    return InputError(f"No run in {output.path} holds {listed(unknown)}: {_UNKNOWN}. Its ids are {origin}.")


def _erase_from_cache(output: Output, runs: Sequence[KeptRun]) -> int:
    """Keep only the vectors of texts that some run still has. A deleted record's text is known nowhere else."""
    texts = [empty_frame(output.cache.storage.spark, pa.schema({"text": pa.string()}))]
    for run in runs:
        if run.config.of_type("embedding") and (features := run.features) is not None:
            texts.append(embedded_texts(features, run.config))
    return cache_stage.keep_only(output.cache, stacked(texts))


def _verify(runs: Sequence[KeptRun], found: Found, ids: set[str]) -> None:
    """Read every table again. Exports and pages are made from those, and each is as its run has listed it."""
    for run, keys in zip(runs, found.in_runs, strict=True):
        left = keys & run.keys_named({key.id for key in keys}) if keys else set()
        if named := [*sorted(map(str, left)), *map(repr, sorted(run.ids_quoted(ids)))]:
            raise DedupeError(f"{run.folder.path} still names {named[0]} after the erasure. Run it again.")
