"""What `audit` prints for a person."""

import json
from collections.abc import Iterator

from dedupe_spark.audit.auditor import Report
from dedupe_spark.audit.screen import DEPTH
from dedupe_spark.records.key import RecordKey

_NUMBERS = ("bands", "rows", "window", "keep", "share_of_best")
_NOTABLE_GAP = 0.02


def describe_audit(report: Report) -> str:
    sections = [_headline(report), _misses(report)]
    if report["recall"] is not None:
        sections = [_headline(report), _sources(report), _misses(report), _settings(report), _screen(report)]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _headline(report: Report) -> Iterator[str]:
    yield (
        f"Compared {report['sample']:,} of {report['records']:,} records with the whole table (seed {report['seed']}), "
        f"and found {report['matches']:,} matching pairs."
    )
    if labelled := report.get("labelled"):
        yield "A match here is a pair labelled duplicate or, where there is no label, the scorer's verdict."
        yield (
            f"Of all {labelled['duplicates']:,} pairs labelled duplicate, the run reached {labelled['reached']:,}. "
            "Pairs from `label` or the review queue were reached by definition."
        )
    else:
        yield "A match here is the scorer's verdict, not the truth: what the scorer would turn down is not counted."
    yield ""
    if report["message"]:
        yield report["message"]
        return
    for name, heading in (("recall", "Reached by keys and candidates"), ("clustered", "Ended in one cluster")):
        interval = f"{report[f'{name}_low']:.1%} to {report[f'{name}_high']:.1%}"
        yield f"{heading + ':':32}{report[name]:6.1%}  (95% interval {interval})"
    if report["clustered"] > report["recall"] + _NOTABLE_GAP:
        yield "Pairs that were never compared can still meet through a third record."
    if report["clustered"] < report["recall"] - _NOTABLE_GAP:
        yield "Consistency, one_per_source or people's decisions kept the others apart; `explain` says which."


def _sources(report: Report) -> Iterator[str]:
    yield "What reached them; a pair counts for the first source that did:"
    for name, share in (*report["sources"].items(), ("missed", 1 - report["recall"])):
        yield f"  {share:6.1%}  {name}"


def _misses(report: Report) -> Iterator[str]:
    if report.get("misses"):
        yield "Some of the missed pairs, with their normalised values:"
    for miss in report.get("misses", ()):
        score = "label" if miss["score"] is None else f"{miss['score']:.3f}"
        for mark, side in ((score, "left"), ("", "right")):
            yield f"  {mark:5}  {RecordKey(miss[f'{side}_source'], miss[f'{side}_id'])}: {miss[f'{side}_values']}"


def _settings(report: Report) -> Iterator[str]:
    now, *others = report["settings"]
    if not others:
        return
    yield "Recall against pairs scored, under other `candidates` settings:"
    yield f"  {'  '.join(_NUMBERS)}  recall  {'pairs':>11}"
    for each in report["settings"]:
        numbers = "  ".join(f"{each[name] if each['similar'] else '-':>{len(name)}}" for name in _NUMBERS)
        yield f"  {numbers}  {each['recall']:6.1%}  {each['pairs']:11,}" + ("  this run" if each is now else "")
    if not report["suggestion"]:
        yield "No config change is needed for recall: none of these gains half a point."
        return
    yield "\nFor more recall, set this in the config:\n  candidates:"
    for name, value in report["suggestion"].items():
        yield f"    {name}: {json.dumps(value, ensure_ascii=False)}"


def _screen(report: Report) -> Iterator[str]:
    screen = report["screen"]
    if screen["nearest"] is None:
        yield f"There was no screen: all {screen['pairs_scored']:,} pairs were scored in full."
        return
    yield (
        f"An exhaustive screen passed each record's {screen['nearest']:,} nearest to the scorer, and lost "
        f"{screen['loss']:.1%} of the matches.\nThat loss is measured on the run's own candidates and on one in "
        f"{DEPTH} of the next {(DEPTH - 1) * screen['nearest']:,}, and is counted in the figures above."
    )
