"""Each distinct text goes to one block, meets its cached vector there or is embedded, and the vector comes back."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import Array, contiguous, hash_strings, mix, positions_in, to_numpy
from dedupe_spark.config.models import Config
from dedupe_spark.embeddings import cache_stage as vector_cache
from dedupe_spark.embeddings.endpoint import Endpoint
from dedupe_spark.embeddings.onnx_model import OnnxModel
from dedupe_spark.errors import ConfigError, DedupeError
from dedupe_spark.features.normal_forms import normal_form, without
from dedupe_spark.features.raw import embedded_name, raw_values
from dedupe_spark.features.scope import excluded_rows
from dedupe_spark.progress import Progress
from dedupe_spark.spark.parcels import Inbox, Parcel, route
from dedupe_spark.spark.shards import Blocks
from dedupe_spark.storage.workspace import Folder
from dedupe_spark.values.vectors import VECTORS, quantised


class Embedder(Protocol):
    @property
    def identity(self) -> str:
        """Equal for embedders that give equal vectors."""

    def batches(self, texts: list[str]) -> Iterator[tuple[Array, Array]]:
        """The positions of some of the texts, and a row of numbers for each, until all are done."""


def open_embedders(config: Config, share: Callable[[Any], Any]) -> dict[str, Embedder]:
    """By field. Raises ConfigError if a package, a model or a key is missing."""
    return {
        name: Endpoint.of(name, field) if field.endpoint else OnnxModel.of(name, field, share)
        for name, field in config.compared.items()
        if field.type == "embedding"
    }


def embed(raw: Blocks, config: Config, cache: Folder | None, progress: Progress) -> Blocks:
    """Returns "raw" with a column of vectors for each embedding."""
    if not any(field.type == "embedding" for field in config.compared.values()):
        return raw
    with progress.stage("embed") as counts:
        embedders = open_embedders(config, raw.share)
        wanted = raw.step(partial(_ask, config, embedders)).deliver()
        cached = cache and vector_cache.load(cache, raw, progress)
        answered = (wanted + cached if cached else wanted).step(partial(_answer, embedders)).keep()
        notes = answered.collect("tally", "failure")
        for name in ("embedded", "cached", "dropped"):
            counts[name] = int(to_numpy(notes["tally"][name]).sum()) if "tally" in notes else 0
        # A failed run drops nothing: the next may need what this one did not.
        if cache and (counts["embedded"] or (counts["dropped"] and "failure" not in notes)):
            vector_cache.save(cache, answered.step(partial(_to_cache, "failure" in notes)))
        if "failure" in notes:
            failure = notes["failure"].sort_by("message").to_pylist()[0]
            kept = f" The {counts['embedded']:,} vectors made so far are cached." if cache else ""
            raise (ConfigError if failure["is_config"] else DedupeError)(
                failure["message"] + kept * bool(counts["embedded"])
            )
        return (raw + answered.step(_send_back).deliver()).step(partial(_attach, config, embedders))


def _texts(raw: pa.Table, config: Config, field: str) -> pa.Array:
    return normal_form(without(raw_values(raw, config, field), excluded_rows(raw, config)), config.fields[field])


def _keys(texts: pa.Array, embedder: Embedder) -> pa.Array:
    return pc.binary_join_element_wise(embedder.identity, texts, "\n")


def _hashes(keys: pa.Array | pa.ChunkedArray) -> Array:
    return mix(hash_strings(contiguous(keys))).view(np.int64)


def _ask(config: Config, embedders: Mapping[str, Embedder], inbox: Inbox) -> Iterator[Parcel]:
    keys = [_keys(_texts(inbox["raw"], config, field), embedder) for field, embedder in embedders.items()]
    wanted = pa.concat_arrays(keys).drop_null().unique()
    rows = pa.table({"key": wanted, "by_block": np.full(len(wanted), inbox.block, np.int32)})
    yield from inbox.send("wanted", rows, _hashes(wanted))


def _answer(embedders: Mapping[str, Embedder], inbox: Inbox) -> Iterator[Parcel]:
    """A failure is a parcel, not an exception: Spark would discard what was paid for, and pay for it again."""
    wanted = contiguous(inbox["wanted"]["key"]).unique().sort() if "wanted" in inbox else pa.array([], pa.string())
    known = inbox["cached"] if "cached" in inbox else vector_cache.ROWS.empty_table()
    known = known.cast(vector_cache.ROWS)
    is_used = to_numpy(pc.is_in(known["key"], wanted))
    yield from (Parcel("vectors", known.filter(is_used)), Parcel("unused", known.filter(~is_used)))
    missing, made = wanted.filter(pc.invert(pc.is_in(wanted, contiguous(known["key"])))), []
    try:
        for identity, embedder in {embedder.identity: embedder for embedder in embedders.values()}.items():
            keys = missing.filter(pc.starts_with(missing, f"{identity}\n"))
            for positions, numbers in embedder.batches(pc.utf8_slice_codeunits(keys, len(identity) + 1).to_pylist()):
                some, vectors = keys.take(positions), quantised(numbers.ravel(), np.full(*numbers.shape))
                made.append(pa.table([_hashes(some), some, vectors], schema=vector_cache.ROWS))
    except DedupeError as error:
        yield Parcel("failure", pa.table({"message": [str(error)], "is_config": [isinstance(error, ConfigError)]}))
    if made:
        yield Parcel("vectors", pa.concat_tables(made).combine_chunks())
    if "wanted" in inbox:
        yield Parcel("wanted", inbox["wanted"])
    tally = {"embedded": sum(map(len, made)), "cached": is_used.sum(), "dropped": (~is_used).sum()}
    yield Parcel("tally", pa.table({name: [int(count)] for name, count in tally.items()}))


def _to_cache(keeps_unused: bool, inbox: Inbox) -> Iterator[Parcel]:
    kinds = ("vectors", "unused") if keeps_unused else ("vectors",)
    yield from (Parcel("cached", inbox[kind]) for kind in kinds if kind in inbox)


def _send_back(inbox: Inbox) -> Iterator[Parcel]:
    if "wanted" in inbox:
        vectors, wanted = inbox["vectors"], inbox["wanted"]
        yield from route(
            "vectors", vectors.take(positions_in(vectors["key"], wanted["key"])), to_numpy(wanted["by_block"])
        )


def _attach(config: Config, embedders: Mapping[str, Embedder], inbox: Inbox) -> Iterator[Parcel]:
    raw, known = inbox["raw"], inbox["vectors"] if "vectors" in inbox else vector_cache.ROWS.empty_table()
    for field, embedder in embedders.items():
        at = pc.index_in(_keys(_texts(raw, config, field), embedder), contiguous(known["key"]))
        raw = raw.append_column(embedded_name(field), known["vector"].take(at).cast(VECTORS))
    yield Parcel("raw", raw)
