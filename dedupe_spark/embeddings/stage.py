"""Find each distinct text in the cache or embed it, and join the vectors back to the records."""

from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from dedupe_spark.arrays import contiguous
from dedupe_spark.config.models import Config
from dedupe_spark.embeddings import cache_stage
from dedupe_spark.embeddings.embedders import EMBEDDED, Embedder, embed_keys, open_embedders, with_keys
from dedupe_spark.errors import ConfigError, DedupeError
from dedupe_spark.features.raw import embedded_name
from dedupe_spark.features.table import value_name
from dedupe_spark.progress import Progress
from dedupe_spark.spark.arrow import cogroup, map_rows, partitioned
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.folder import Folder

_MADE = pa.schema([*EMBEDDED, ("failure", pa.string()), ("is_config", pa.bool_())])


def embed(work: WorkArea, raw: DataFrame, config: Config, cache: Folder | None, progress: Progress) -> DataFrame:
    """Add to the raw records a column of vectors for each field of the type `embedding`."""
    if not config.of_type("embedding"):
        return raw
    with progress.stage("embed") as counts:
        embedders = open_embedders(config)
        identities = {name: each.identity for name, each in embedders.items()}
        columns = list(map(embedded_name, embedders))
        raw = work.keep(map_rows(raw, partial(with_keys, config=config, identities=identities))[0], "texts")
        wanted = raw.select(F.explode(F.array(*columns)).alias("key")).dropna().distinct()
        cached = cache_stage.load(work, cache, progress)
        missing = partitioned(wanted.join(cached, "key", "anti"), F.xxhash64("key"), work.partitions)
        # Kept at once, so that no task that runs again in a later stage pays for these vectors again.
        made = work.keep(cogroup(partial(_embed, embedders), _MADE, work.partitions, texts=missing), "embedded")
        failure = made.dropna(subset="failure").orderBy("failure").first()
        new, used = made.dropna(subset="key").select(*EMBEDDED.names), cached.join(wanted, "key", "semi")
        counts |= {"embedded": new.count(), "cached": used.count()}
        counts["dropped"] = cached.count() - counts["cached"]
        # A failed run drops nothing: the next may need what this one did not.
        if cache and (counts["embedded"] or (counts["dropped"] and not failure)):
            cache_stage.save(cache, new.union(cached if failure else used))
        if failure:
            kept = (
                f" The {counts['embedded']:,} vectors made so far are cached." if cache and counts["embedded"] else ""
            )
            raise (ConfigError if failure.is_config else DedupeError)(failure.failure + kept)
        for name in columns:
            raw = (
                raw.join(new.union(cached).toDF(name, "vector"), name, "left")
                .drop(name)
                .withColumnRenamed("vector", name)
            )
        return raw


def embedded_texts(features: DataFrame, config: Config) -> DataFrame:
    """The texts that these records have vectors of."""
    return features.select(F.explode(F.array(*map(value_name, config.of_type("embedding")))).alias("text"))


def _embed(embedders: Mapping[str, Embedder], texts: pa.Table) -> Iterator[pa.Table]:
    """A failure is a row, since on an exception Spark would pay for all again."""
    made = [_MADE.empty_table()]
    try:
        made.extend(embed_keys(contiguous(texts["key"]), embedders))
    except DedupeError as error:
        made.append(pa.table({"failure": [str(error)], "is_config": [isinstance(error, ConfigError)]}))
    yield pa.concat_tables(made, promote_options="default").combine_chunks()
