"""Compare the candidate pairs, fit the score to a sample of them, and give each its verdict."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, from_matrix, mix, order_by, positions_in, run_starts, to_numpy
from dedupe_spark.candidates.search import RUNGS
from dedupe_spark.config.models import Config
from dedupe_spark.scoring.matcher import (
    Matcher,
    neighbourhood_columns,
    published_names,
    signal_columns,
    signals_in,
    with_context,
)
from dedupe_spark.scoring.model.score import Model
from dedupe_spark.scoring.model.table_fit import TableFit, unfitted
from dedupe_spark.scoring.signals.comparer import Comparer, Signals
from dedupe_spark.scoring.signals.neighbourhoods import strongest_partners
from dedupe_spark.scoring.verdicts import has_verdict, outcomes_of
from dedupe_spark.spark.parcels import Inbox, Parcel
from dedupe_spark.spark.shards import Blocks

_SAMPLED_RECORDS = 20_000
_PAIRS_AT_ONCE = 50_000
_SCORE_BINS = 20


@dataclass(frozen=True)
class Compared:
    pairs: Blocks  # "compared": the pairs with their signals
    around: Blocks  # "around": each record's neighbourhood; "around partners": those of the pairs' other ends


@dataclass(frozen=True)
class Judged:
    pairs: Blocks  # "judged" pairs, the "links" among them, and a short row for each of the "candidates"
    by_rung: dict[str, int]
    by_verdict: dict[str, int]
    by_reason: dict[str, int]
    histogram: dict[str, list[int]]  # by verdict, the pairs in each equal range of scores


def compare(records: Blocks, candidates: Blocks, config: Config, frequencies: Any, model: Model) -> Compared:
    partners = (records + candidates).step(partial(_answer, "records", "partners")).deliver()
    compared = (records + partners + candidates).step(partial(_compare, config, frequencies, model)).keep()
    around = (records + compared.only("strengths").deliver()).step(_neighbourhoods).keep()
    theirs = (around + candidates).step(partial(_answer, "around", "around partners")).deliver()
    return Compared(compared, around + theirs)


def fit_to_table(compared: Compared, config: Config, model: Model, records: int) -> TableFit:
    """From the pairs whose left record is in a sample drawn by its number, so the same in every run."""
    share = min(_SAMPLED_RECORDS / max(records, 1), 1.0)
    sample = (compared.pairs + compared.around).step(partial(_sample, share)).collect("sample")
    if "sample" not in sample:
        return unfitted(config)
    pairs = sample["sample"].sort_by([("left", "ascending"), ("right", "ascending")])
    return model.fit(signals_in(pairs), records * share, config)


def judge(compared: Compared, matcher: Any, *, keep_distinct: bool) -> Judged:
    judged = (compared.pairs + compared.around).step(partial(_judge, matcher, keep_distinct)).keep()
    tally = judged.collect("tally")
    outcomes = outcomes_of(matcher.value.config)
    by_rung, by_verdict, by_reason = Counter[str](), Counter[str](), Counter[str]()
    histogram: dict[str, list[int]] = {}
    for row in tally["tally"].to_pylist() if "tally" in tally else ():
        outcome = outcomes[row["outcome"]]
        histogram.setdefault(outcome.verdict, [0] * _SCORE_BINS)[row["bin"]] += row["count_all"]
        by_rung[outcome.rung or RUNGS[row["rung"]]] += row["count_all"]
        by_verdict[outcome.verdict] += row["count_all"]
        by_reason[f"{outcome.verdict}: {outcome.reason}"] += row["count_all"]
    rungs, verdicts, reasons = (dict(sorted(counts.items())) for counts in (by_rung, by_verdict, by_reason))
    return Judged(judged, rungs, verdicts, reasons, dict(sorted(histogram.items())))


def _answer(held: str, sent: str, inbox: Inbox) -> Iterator[Parcel]:
    """Send each row once to every other block that wants it."""
    if "wanted" in inbox:
        yield from inbox.answer(sent, inbox[held], to_self=False)


def _compare(config: Config, frequencies: Any, model: Model, inbox: Inbox) -> Iterator[Parcel]:
    if "pairs" not in inbox:
        return
    records, pairs = inbox.joined("records", "partners"), inbox["pairs"]
    left, right = (positions_in(records["number"], pairs[side]) for side in ("left", "right"))
    order = order_by(left << 32 | right, to_numpy(pairs["rung"]))
    order = order[run_starts(left[order], right[order])]
    pairs, left, right = pairs.take(order), left[order], right[order]
    signals = Comparer(records, config, frequencies.value).compare(left, right)
    signals["_strength"] = strength = model.strength(signals, config)
    columns = {name: pairs[name] for name in pairs.column_names}
    for side, rows in (("left", left), ("right", right)):
        columns |= {f"{side}_{name}": records[name].take(rows) for name in ("id", "source")}
    yield Parcel("compared", pa.table(columns | signal_columns(signals)))

    # A copy is no rival of the record that stands for it.
    unlike = signals["_same_content"] == 0
    ends, other_ends = np.concatenate((left[unlike], right[unlike])), np.concatenate((right[unlike], left[unlike]))
    numbers, sources = to_numpy(records["number"]), to_numpy(records["lone_source"])
    entries = {"record": numbers[ends], "partner": numbers[other_ends], "strength": np.tile(strength[unlike], 2)}
    yield from inbox.send("strengths", pa.table(entries | {"source": sources[other_ends]}), numbers[ends])


def _neighbourhoods(inbox: Inbox) -> Iterator[Parcel]:
    records = inbox["records"]
    if "strengths" in inbox:
        owners, partners, strengths, sources = (to_numpy(column) for column in inbox["strengths"].columns)
    else:
        owners, partners, strengths, sources = (
            np.zeros(0, kind) for kind in (np.int64, np.int64, np.float32, np.uint64)
        )
    around = strongest_partners(len(records), positions_in(records["number"], owners), partners, strengths, sources)
    identity = {name: records[name] for name in ("number", "lone_source")}
    yield Parcel("around", pa.table(identity | neighbourhood_columns(around)))


def _in_context(pairs: pa.Table, inbox: Inbox) -> Iterator[tuple[pa.Table, Signals]]:
    around = inbox.joined("around", "around partners")
    left, right = (positions_in(around["number"], pairs[side]) for side in ("left", "right"))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        at, some = slice(start, start + _PAIRS_AT_ONCE), pairs.slice(start, _PAIRS_AT_ONCE)
        signals = signals_in(some)
        yield some, with_context(signals, around, left[at], np.where(signals["_same_content"] > 0, left[at], right[at]))


def _sample(share: float, inbox: Inbox) -> Iterator[Parcel]:
    if "compared" in inbox:
        pairs = inbox["compared"]
        for some, signals in _in_context(pairs.filter(_drawn(to_numpy(pairs["left"]), share)), inbox):
            yield Parcel("sample", pa.table({"left": some["left"], "right": some["right"]} | signal_columns(signals)))


def _drawn(numbers: Array, share: float) -> Array:
    return (mix(numbers) >> np.uint64(32)) < share * 2**32


def _judge(shared: Any, keep_distinct: bool, inbox: Inbox) -> Iterator[Parcel]:
    if "compared" not in inbox:
        return
    matcher: Matcher = shared.value
    names = published_names(matcher.config)
    for pairs, signals in _in_context(inbox["compared"], inbox):
        outcomes = matcher.decide(signals)
        judged = pairs.select(["left", "right", "rung", "left_id", "left_source", "right_id", "right_source"])
        judged = judged.append_column("outcome", pa.array(outcomes)).append_column("score", pa.array(signals["score"]))
        judged = judged.append_column("signals", from_matrix(np.stack([signals[name] for name in names], axis=1)))
        bins = np.minimum(signals["score"] * _SCORE_BINS, _SCORE_BINS - 1).astype(np.int8)
        kinds = judged.select(["rung", "outcome"]).append_column("bin", pa.array(bins))
        yield Parcel("tally", kinds.group_by(kinds.column_names, use_threads=False).aggregate([([], "count_all")]))
        yield Parcel("candidates", judged.select(["left", "right", "rung", "outcome", "score"]))
        yield Parcel(
            "links", judged.select(["left", "right"]).filter(has_verdict(outcomes, matcher.config, "duplicate"))
        )
        yield Parcel("judged", judged.filter(keep_distinct | ~has_verdict(outcomes, matcher.config, "distinct")))
