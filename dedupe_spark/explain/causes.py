"""What keeps two records in different clusters."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from dedupe_spark.clustering.consistency import REPRESENTATIVES
from dedupe_spark.config.models import Config
from dedupe_spark.decisions.history import resolve_decisions
from dedupe_spark.explain.explanations import Link
from dedupe_spark.explain.judging import judge_again, neighbours_of
from dedupe_spark.explain.lookup import hashes_of
from dedupe_spark.explain.wording import rule_of
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.records.key import RecordKey
from dedupe_spark.scoring.pair_rows import DEPARTED
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.scoring.verdicts import (
    BARRED,
    DecidedBy,
    Outcome,
    Verdict,
    least_support,
    outcomes_of,
    rules_of,
    support,
)


class Cause(NamedTuple):
    name: str
    sentence: str


@dataclass(frozen=True)
class Parted:
    ends: tuple[RecordKey, RecordKey]
    clusters: tuple[list[RecordKey], list[RecordKey]]
    links: list[Link]  # the published pairs among the members of both
    outcome: Outcome  # of the two on their own
    score: float
    is_candidate: bool
    excluded: list[RecordKey]  # those of the two that the config excludes
    fact: str  # the values in which a veto found them to differ, in brackets; or nothing


def causes_of(run: RunReader, pair: Parted) -> list[Cause]:
    """Every cause that keeps the two apart, of which there is at least one. The one that outranks the rest is first."""
    config, mine = run.config, set(pair.clusters[0])
    between = [link for link in pair.links if (link.left in mine) != (link.right in mine)]
    cut = [link for link in between if link.decided_by == DecidedBy.CONSISTENCY]
    is_match = pair.outcome.verdict == Verdict.DUPLICATE
    causes, shared_source = list(_people(run, pair)), list(_one_per_source(pair, config))
    # The source is to blame only if it stood in the way: of the two themselves, or of a match.
    if is_match or pair.ends[0].source == pair.ends[1].source in _unique_sources(pair, config):
        causes, shared_source = causes + shared_source, []
    if pair.outcome == BARRED:
        causes.append(_out_of_scope(pair, config))
    elif pair.is_candidate or cut:  # consistency judges the pairs that blocking passed over
        causes += [] if is_match else [_own_verdict(pair, config)]
    elif not causes:
        causes.append(_blocking(pair))
    if (cut or (is_match and pair.is_candidate)) and not (is_match and causes):
        causes.append(_consistency(run, pair, cut))
    own = next((link for link in between if link.ends == set(pair.ends)), None)
    if own and own.verdict == Verdict.REVIEW:
        edited = f": {DEPARTED.reason}" if own.decided_by == DecidedBy.EDIT else ""
        shared_source.append(Cause("review", f"The pair waits in `review`{edited}."))
    return causes + shared_source


def _people(run: RunReader, pair: Parted) -> Iterator[Cause]:
    history = run.decisions()
    if all(decision.verdict == Verdict.DUPLICATE for decision in history):
        return
    record_hashes = hashes_of(run, {key for decision in history for key in decision.pair})
    sides = [{record_hashes[key]: key for key in members if key in record_hashes} for members in pair.clusters]
    apart = {
        (sides[0][one], sides[1][other]): decision
        for decision in resolve_decisions(history, record_hashes)
        for one, other in ((decision.left, decision.right), (decision.right, decision.left))
        if decision.verdict != Verdict.DUPLICATE and one in sides[0] and other in sides[1]
    }
    if apart:
        ends = pair.ends if pair.ends in apart else next(iter(apart))
        dates = [f" on {each.decided_at:%Y-%m-%d}" for each in history if each.pair == set(ends)]
        who = "A person" if (name := apart[ends].decided_by) == DecidedBy.PERSON else f"A person, {name},"
        verdict = "distinct" if apart[ends].verdict == Verdict.DISTINCT else "in one series, and so distinct"
        whom = "they" if ends == pair.ends else f"{ends[0]} and {ends[1]}, one in each of their clusters,"
        yield Cause("person", f"{who} decided{''.join(dates)} that {whom} are {verdict}.")


def _unique_sources(pair: Parted, config: Config) -> list[str]:
    """The sources that both clusters hold, and that a cluster may hold only once."""
    mine, theirs = ({key.source for key in members if key.source} for members in pair.clusters)
    lone = config.one_per_source
    return sorted(source for source in mine & theirs if (lone if isinstance(lone, bool) else source in lone))


def _one_per_source(pair: Parted, config: Config) -> Iterator[Cause]:
    if not (sources := _unique_sources(pair, config)):
        return
    if pair.ends[0].source == pair.ends[1].source in sources:
        clash = f"Both are records of {pair.ends[0].source!r}"
    else:
        one, other = (next(key for key in members if key.source == sources[0]) for members in pair.clusters)
        clash = f"Their clusters hold {one} and {other}"
    yield Cause("one_per_source", f"{clash}, and one_per_source allows a cluster only one record of that source.")


def _out_of_scope(pair: Parted, config: Config) -> Cause:
    if pair.excluded:
        records = " and ".join(map(str, pair.excluded))
        return Cause("excluded", f"The config's `exclude` covers {records}, and such a record is compared with none.")
    group = " + ".join(config.within)
    return Cause("group", f"They differ in {group}, and `within` compares records only inside such a group.")


def _own_verdict(pair: Parted, config: Config) -> Cause:
    outcome = pair.outcome
    if outcome.verdict == Verdict.SERIES:
        return Cause("series", f"They are editions of a series, by {rule_of(outcome)}: related, but kept apart.")
    if outcome.verdict == Verdict.SIBLING:
        return Cause("sibling", f"They are siblings, alike in name, but {outcome.reason}{pair.fact}.")
    if outcome.is_veto:
        return Cause("veto", f"The veto {outcome.reason!r} holds{pair.fact}, whatever else they share.")
    rule = next(
        (rule for rule in rules_of(config) if (rule.choice, str(rule)) == (outcome.verdict, outcome.reason)), None
    )
    if rule and set(rule.bounds) != {Signal.SCORE}:
        return Cause("rule", f"The rule {outcome.reason!r} leaves them to review.")
    if config.threshold is not None and pair.score < config.threshold:
        return Cause("score", f"Their score, {pair.score:.4g}, is below the threshold, {config.threshold:g}.")
    return Cause("score", f"Their score is {pair.score:.4g}, and no `duplicate` rule holds for them.")


def _blocking(pair: Parted) -> Cause:
    if pair.outcome.verdict == Verdict.DUPLICATE:
        had = "they would have been duplicates: `audit` measures how many such matches are missed"
    else:
        had = f"the verdict would have been {pair.outcome.verdict}"
    return Cause("blocking", f"Blocking never proposed them as candidates. Had they been compared, {had}.")


def _consistency(run: RunReader, pair: Parted, cut: list[Link]) -> Cause:
    """Names the pair between the two clusters that speaks most against joining them."""
    config = run.config
    link = next((link for link in cut if link.ends == set(pair.ends)), cut[0] if cut else None)
    if pair.outcome.verdict == Verdict.DUPLICATE or link is None:
        opening = "On their own they are duplicates, but consistency keeps their clusters apart"
    else:
        opening = f"The link between {link.left} and {link.right} would join their clusters, but consistency cut it"
    first = {*pair.ends, *(link.ends if link else ())}
    sides = [sorted(members, key=lambda key: key not in first)[:REPRESENTATIVES] for members in pair.clusters]
    record_hashes, crossing = hashes_of(run, [*sides[0], *sides[1]]), list(product(*sides))
    stand_ins = neighbours_of(run, list(record_hashes.values())).stand_ins
    _, signals, outcomes, *_ = judge_again(
        run, [(record_hashes[one], record_hashes[other]) for one, other in crossing], stand_ins
    )
    supports = support(outcomes, signals[Signal.SCORE], config)
    worst = np.lexsort((signals[Signal.SCORE], supports))[0]
    if supports[worst] >= least_support(config):
        why = "some of their other members do not match"
        if config.distinguishing is not None:
            why = f"one of them fits a sibling of the other as well, or {why}"
        return Cause("consistency", f"{opening}: {why}.")
    outcome, (one, other) = outcomes_of(config)[outcomes[worst]], crossing[worst]
    fault = f"are parted by {rule_of(outcome)}" if outcome.is_veto else f"are no duplicates ({outcome.reason})"
    if config.consistency == "average" and not outcome.is_veto:
        fault = (
            f"score only {signals['score'][worst]:.3f}, and the mean between them must reach {least_support(config):g}"
        )
    return Cause("consistency", f"{opening}: {one} and {other} {fault}.")
