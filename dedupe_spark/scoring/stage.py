"""Compare the candidate pairs, fit the score to a sample of them, and give each its verdict."""

import math
from functools import partial

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from dedupe_spark.arrays import to_numpy
from dedupe_spark.arrow_types import restored
from dedupe_spark.candidates.sources import CANDIDATES
from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError
from dedupe_spark.features.table import key_name
from dedupe_spark.schemas import SIGNALS
from dedupe_spark.scoring import pair_rows
from dedupe_spark.scoring import pairs as core
from dedupe_spark.scoring.key_checks import Doubt, checked_keys, doubt_name
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.table_fit import TableFit
from dedupe_spark.scoring.pair_counts import TALLY, PairCounts, count_verdicts, tally_pairs
from dedupe_spark.scoring.pair_rows import all_outcomes
from dedupe_spark.scoring.pairs import JUDGED, NEIGHBOURS, WORD_TALLIES, Comparison
from dedupe_spark.scoring.sampling import LOTS, PLAUSIBLE, SAMPLED_PAIRS, lots_drawn
from dedupe_spark.scoring.signals.habits import COUNTS, WordHabits
from dedupe_spark.scoring.verdicts import Verdict
from dedupe_spark.spark.arrow import PARTITION, Core, Schema, cogroup, map_batches, partitioned
from dedupe_spark.spark.carried_types import arrow_schema_of
from dedupe_spark.spark.columns import ends_of_pairs, from_both_ends
from dedupe_spark.spark.driver import collect
from dedupe_spark.spark.work_area import WorkArea

MOST_CONTRADICTED = 1_000_000  # values of one key; the driver holds them, and every task is sent them
_EXAMPLES = 3


def on_pairs(function: Core, gives: Schema, partitions: int, pairs: DataFrame, records: DataFrame) -> DataFrame:
    """Call a core with some `pairs` and the `records` at their ends. Each goes once to a partition that needs it."""
    pairs = partitioned(pairs, "left", partitions)
    ends = ends_of_pairs(pairs, PARTITION).repartition("record_hash").distinct()
    return cogroup(function, gives, partitions, pairs=pairs, records=ends.join(records, "record_hash"))


def compared_part(features: DataFrame, neighbours: DataFrame | None = None) -> DataFrame:
    """The columns that comparing reads, and with them any neighbourhoods."""
    records = features.select(*filter(core.is_compared, features.columns))
    return records if neighbours is None else records.join(neighbours.drop("unique_source"), "record_hash")


def learn_habits(work: WorkArea, features: DataFrame, candidates: DataFrame, matcher: Matcher) -> WordHabits:
    """Learn how the table's words behave from a sample of its candidates, before any pair is scored."""
    pairs = candidates.where(_is_drawn(count := candidates.count()))
    records = _ends_among(compared_part(features), pairs)
    partitions = min(work.partitions, 2 * math.ceil(work.partitions * SAMPLED_PAIRS / max(count, 1)))
    tallies = on_pairs(partial(core.tally_words, matcher), WORD_TALLIES, partitions, pairs, records)
    totals = tallies.groupBy("word", "word_class").agg(*(F.sum(name).alias(name) for name in COUNTS))
    return WordHabits.from_tallies(restored(collect(totals), WORD_TALLIES))


def comparison_of(matcher: Matcher, features: DataFrame, *, keep_distinct: bool) -> Comparison:
    return Comparison.of(matcher, arrow_schema_of(features.schema).empty_table(), keep_distinct=keep_distinct)


def compare(work: WorkArea, features: DataFrame, candidates: DataFrame, comparison: Comparison) -> DataFrame:
    """The candidates with their signals."""
    function, records = partial(core.compare, comparison), compared_part(features).drop("id")
    schema = next(function(CANDIDATES.empty_table(), arrow_schema_of(records.schema).empty_table())).schema
    return work.keep(on_pairs(function, schema, work.partitions, candidates, records), "compared")


def find_neighbours(
    work: WorkArea, features: DataFrame, compared: DataFrame, earlier: DataFrame | None = None
) -> DataFrame:
    """Each record's NEIGHBOURS. `earlier` STRENGTHS count too, where their pair has not been compared again."""
    strengths = from_both_ends(compared.dropna(subset="strength"), "strength", of_partner=["source"])
    if earlier is not None:
        strengths = strengths.unionByName(earlier.join(strengths, ["record", "partner"], "anti"))
    records = partitioned(features.select("record_hash", "unique_source"), "record_hash", work.partitions)
    strengths = partitioned(strengths, "record", work.partitions)
    return cogroup(core.neighbourhoods, NEIGHBOURS, work.partitions, records=records, strengths=strengths)


def strengths_in(neighbours: DataFrame) -> DataFrame:
    """NEIGHBOURS as the STRENGTHS that they were made of."""
    places = neighbours.select("record_hash", F.inline(F.arrays_zip("partners", "strengths", "partner_sources")))
    return places.toDF(*core.STRENGTHS.names)


def fit_to_table(compared: DataFrame, neighbours: DataFrame, comparison: Comparison) -> TableFit:
    plausible = compared.where(F.isnull("strength") | (F.col("strength") > PLAUSIBLE))
    pairs = plausible.where(_is_drawn(plausible.count())).select("left", "right", "signals")
    return core.fit_to_sample(comparison, collect(pairs), collect(_ends_among(neighbours, pairs)))


def _is_drawn(pairs: int) -> Column:
    return F.pmod("left", F.lit(LOTS)) < lots_drawn(pairs)


def _ends_among(records: DataFrame, sample: DataFrame) -> DataFrame:
    return records.join(ends_of_pairs(sample).hint("broadcast"), "record_hash", "semi")


def doubts_of_keys(compared: DataFrame, config: Config) -> list[Doubt]:
    """The keys that some of their own records speak against."""
    if not (keys := checked_keys(config)):
        return []
    doubts, counts = [], compared.agg(*(F.count(doubt_name(key)) for key in keys)).collect()[0]
    for key, pairs in ((key, pairs) for key, pairs in zip(keys, counts, strict=True) if pairs):
        doubted = compared.dropna(subset=doubt_name(key))
        examples = doubted.select(doubt_name(key)).distinct().orderBy(doubt_name(key)).limit(_EXAMPLES).collect()
        values = doubted.select(key_name(key)).distinct().orderBy(key_name(key)).limit(MOST_CONTRADICTED + 1)
        set_aside = np.sort(to_numpy(collect(values)[0]).view(np.uint64)).tolist() if key.unless else []
        if len(set_aside) > MOST_CONTRADICTED:
            raise ConfigError(
                f"Over {MOST_CONTRADICTED:,} values of the {key} join records that contradict each other. "
                "Take it out of `keys`."
            )
        doubts.append(Doubt(key, pairs, [text for (text,) in examples], set_aside))
    return doubts


def judge(
    work: WorkArea, compared: DataFrame, neighbours: DataFrame, comparison: Comparison, matcher: Matcher
) -> DataFrame:
    """Score each pair with the fitted matcher, and give it its verdict, as JUDGED."""
    shared = map(key_name, matcher.config.keys or ()) if matcher.contradicted else ()
    pairs = compared.select(*CANDIDATES.names, "signals", *shared)
    function = partial(core.judge_pairs, comparison._replace(matcher=matcher))
    return on_pairs(function, JUDGED, work.partitions, pairs, neighbours)


def count_pairs(judged: DataFrame, config: Config) -> PairCounts:
    tallies = map_batches(judged.select("rung", "outcome", "score"), partial(tally_pairs, config=config), TALLY)
    return count_verdicts(
        collect(tallies.groupBy("rung", "outcome", "bin").sum("count_all", "chance_sum").toDF(*TALLY.names)), config
    )


def with_signal_names(rows: DataFrame, config: Config) -> DataFrame:
    """With `signals` as the map that is published. Spark moves a map slowly, so this comes last."""
    fields = [T.StructField(each.name, SIGNALS) if each.name == "signals" else each for each in rows.schema]
    return map_batches(rows, partial(pair_rows.with_signal_names, config=config), T.StructType(fields))


def has_verdict(config: Config, *verdicts: Verdict) -> Column:
    return F.col("outcome").isin([at for at, each in enumerate(all_outcomes(config)) if each.verdict in verdicts])
