"""Merge each cluster into one row, field by field, keeping every value as it was written."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.config.models import Config, Preference
from dedupe_spark.kernels.lexicon import PLACEHOLDERS
from dedupe_spark.records import Records
from dedupe_spark.tables import merged_names

_RANK_BITS = 30  # a claim on a field is the record's rank, with a higher bit set if its value is blank
_PUNCTUATION = " \t\r\n\u00a0-–—_.?!*/"


def merge(records: Records, membership: DataFrame, config: Config, set_aside: Mapping[str, Sequence[str]]) -> DataFrame:
    """`membership` has the `number` and `cluster` of records not alone. `source_ids` is in order of preference."""
    names = records.columns.names
    seen = (
        [records.time(config.merge.seen_at, day_first=config.input.day_first).alias("seen")]
        if config.merge.seen_at
        else []
    )
    blanks = [_is_blank(records, name, config, set_aside).alias(f"blank{at}") for at, name in enumerate(names)]
    rows = records.frame.select("*", *seen, *blanks).join(membership, "number", "left")
    preferences = [key for preference in config.merge.prefer or () for key in _sort_keys(preference, records, config)]
    preferences += [(key, False) for key in _id_order(records, config)]
    has_rivals = F.col("cluster").isNotNull()
    rows = rows.select("*", *(F.when(has_rivals, key).alias(f"prefer{at}") for at, (key, _) in enumerate(preferences)))
    rows = rows.withColumn("cluster", F.coalesce("cluster", "number"))

    order = [
        F.desc_nulls_last(f"prefer{at}") if descending else F.asc_nulls_last(f"prefer{at}")
        for at, (_, descending) in enumerate(preferences)
    ]
    rows = rows.withColumn(
        "rank", F.row_number().over(Window.partitionBy("cluster").orderBy(*order, "id", "source")) - 1
    )
    claims = [
        F.shiftleft(F.col(f"blank{at}").cast("int"), _RANK_BITS).bitwiseOR(F.col("rank")) for at in range(len(names))
    ]
    grouped = rows.groupBy("cluster").agg(
        F.sort_array(F.collect_list(F.struct("rank", F.struct("source", "id").alias("record")))).alias("ranked"),
        *(F.min_by(f"c{at}", claim).alias(f"c{at}") for at, claim in enumerate(claims)),
        *(F.min(claim).bitwiseAND((1 << _RANK_BITS) - 1).alias(f"giver{at}") for at, claim in enumerate(claims)),
        *([F.min("seen").alias("first_seen"), F.max("seen").alias("last_seen")] if seen else []),
    )

    published = merged_names(names)
    givers = (
        F.when(
            F.col(f"c{at}").isNotNull(),
            F.struct(F.lit(name), F.col("ranked")[F.col(f"giver{at}")]["record"].alias("record")),
        )
        for at, name in enumerate(published)
    )
    return grouped.select(
        cluster_id(F.col("cluster")).alias("cluster_id"),
        *(F.col(f"c{at}").alias(name) for at, name in enumerate(published)),
        F.col("ranked.record").alias("source_ids"),
        F.size("ranked").alias("cluster_size"),
        F.map_from_entries(F.array_compact(F.array(*givers))).alias("field_source"),
        *(["first_seen", "last_seen"] if seen else []),
    )


def cluster_id(cluster: Column) -> Column:
    return F.concat(F.lit("c"), F.lower(F.lpad(F.hex(cluster), 16, "0")))


def members_of(merged: DataFrame) -> DataFrame:
    ranked = merged.select("cluster_id", F.posexplode("source_ids").alias("rank", "record"))
    return ranked.select(
        "record.source", F.col("record.id").alias("record_id"), "cluster_id", (F.col("rank") == 0).alias("is_preferred")
    )


def provenance_of(merged: DataFrame) -> DataFrame:
    fields = merged.select(
        "cluster_id", F.col("source_ids")[0].alias("preferred"), F.explode("field_source").alias("field", "record")
    )
    rule = F.when(F.col("record").eqNullSafe(F.col("preferred")), "preferred").otherwise("filled_blank")
    return fields.select(
        "cluster_id", "field", "record.source", F.col("record.id").alias("record_id"), rule.alias("rule")
    )


def clusters_of(merged: DataFrame, weakest: DataFrame, decided_at: Column) -> DataFrame:
    preferred = F.col("source_ids")[0]
    leaders = merged.where(F.col("cluster_size") > 1).select(
        "cluster_id",
        preferred["source"].alias("preferred_source"),
        preferred["id"].alias("preferred_id"),
        "cluster_size",
    )
    links = weakest.withColumn("cluster_id", cluster_id(F.col("cluster"))).drop("cluster")
    return leaders.join(links, "cluster_id", "inner").withColumn("decided_at", decided_at)


def _is_blank(records: Records, name: str, config: Config, set_aside: Mapping[str, Sequence[str]]) -> Column:
    value, kind = records.value(name), records.columns[name].dataType
    if name in (config.id, config.source):  # together they name the preferred record
        return F.lit(False)
    if isinstance(kind, T.FloatType | T.DoubleType):
        return value.isNull() | F.isnan(value)
    if isinstance(kind, T.ArrayType | T.MapType):
        return value.isNull() | (F.size(value) == 0)
    if not isinstance(kind, T.StringType):
        return value.isNull()
    fields = {field: settings for field, settings in config.fields.items() if config.columns_of(field) == (name,)}
    own = [text for field, settings in fields.items() for text in (*settings.placeholders, *set_aside.get(field, ()))]
    empty_looking = _PUNCTUATION + "0" * any(settings.type in ("code", "phone") for settings in fields.values())
    listed = [*PLACEHOLDERS, *(text.strip().lower() for text in own)]
    # The cheap tests come first: they settle nearly every value, and Spark then skips the costly ones.
    is_listed = (F.length(F.trim(value)) <= max(map(len, listed))) & F.lower(F.trim(value)).isin(listed)
    starts_empty = F.ascii(value).isin(0, *map(ord, empty_looking))
    return value.isNull() | is_listed | (starts_empty & (F.btrim(value, F.lit(empty_looking)) == ""))


def _id_order(records: Records, config: Config) -> list[Column]:
    """What puts id 2 before id 10."""
    if config.id and isinstance(records.columns[config.id].dataType, T.NumericType):
        return [records.value(config.id)]
    return [F.when(F.col("id").rlike("^[0-9]+$"), F.length("id"))]


def _sort_keys(preference: Preference, records: Records, config: Config) -> list[tuple[Column, bool]]:
    """Each key, and whether it sorts descending. A blank value sorts last."""
    if (name := preference.column) is None:
        blanks = F.array(*(f"blank{at}" for at in range(len(records.columns))))
        return [(F.size(F.array_remove(blanks, False)), False)]
    text = F.when(~F.col(f"blank{records.columns.names.index(name)}"), records.text(name))
    if preference.least_capitals:
        # A capital that starts a word is no shouting, so "Desk Lamp" does not lose to "desk lamp".
        return [(F.regexp_count(text, F.lit(r"\p{Lu}(?<=\p{L}.)")) / F.length(text), False)]
    if preference.longest:
        return [(F.length(text), True)]
    keys = records.orderable(name, day_first=config.input.day_first)
    return [(key, bool(preference.newest or preference.greatest)) for key in keys]
