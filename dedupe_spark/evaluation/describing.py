"""What `evaluate` prints for a person."""

from collections.abc import Iterator

from dedupe_spark.display import printable
from dedupe_spark.evaluation.evaluator import Report
from dedupe_spark.records.key import RecordKey
from dedupe_spark.values.text import clipped

_FIGURES = ("precision", "recall", "f1")
_STAGES = {
    "blocking": "never compared; see `audit`",
    "veto": "a rule keeps them apart",
    "score": "scored too low, or left to review",
    "consistency": "matched, but other members of their clusters did not, or one_per_source forbade it",
    "decision": "a person keeps their clusters apart",
}


def describe_evaluation(report: Report) -> str:
    sections = _headline(report), _losses(report), _sweep(report), _wrong_merges(report), _misses(report)
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in sections)))


def _headline(report: Report) -> Iterator[str]:
    labelled = "" if report["labelled_pairs"] is None else f"{report['labelled_pairs']:,} labelled pairs of "
    yield f"Measured on {labelled}{report['records_with_truth']:,} of the run's {report['records']:,} records."
    yield ""
    yield f"{'':8}  precision  recall     F1"
    for name, prefix in (("Pairwise", ""), ("B-cubed", "b_cubed_")):
        yield f"{name:8}  {_figures(report, prefix)}"
    yield ""
    yield (
        f"Wrong: {report['wrong_pairs']:,} of {report['merged_pairs']:,} merged pairs. "
        f"Missed: {report['missed_pairs']:,} of {report['true_pairs']:,} true pairs."
    )


def _figures(row: Report, prefix: str = "") -> str:
    return "{:9.3f}  {:6.3f}  {:5.3f}".format(*(row[prefix + name] for name in _FIGURES))


def _losses(report: Report) -> Iterator[str]:
    if report["missed_pairs"]:
        yield "Where the missed pairs were lost:"
    for stage, pairs in report["lost_at"].items():
        if pairs:
            yield f"  {pairs:9,}  {pairs / report['missed_pairs']:4.0%}  {stage}: {_STAGES[stage]}"


def _sweep(report: Report) -> Iterator[str]:
    is_sampled = report["records_swept"] < report["records_with_truth"]
    yield "At other thresholds, after clustering" + (
        f", for {report['records_swept']:,} records:" if is_sampled else ":"
    )
    yield "  threshold  precision  recall     F1  B-cubed F1"
    best = max(report["sweep"], key=lambda row: (row["f1"], row["threshold"] == report["threshold"], row["threshold"]))
    for row in report["sweep"]:
        marks = ["this run"] * (row["threshold"] == report["threshold"]) + ["best F1"] * (row is best)
        yield f"  {row['threshold']:9g}  {_figures(row)}  {row['b_cubed_f1']:10.3f}  {', '.join(marks)}".rstrip()


def _wrong_merges(report: Report) -> Iterator[str]:
    if report["wrong_merges"]:
        yield "The worst wrong merges, with records that are different things. `explain` takes two of the ids:"
    for merge in report["wrong_merges"]:
        yield f"  Cluster {merge['cluster_id']}, wrong pairs: {merge['wrong_pairs']:,}"
        yield from _records(merge)


def _misses(report: Report) -> Iterator[str]:
    if report["misses"]:
        yield "The worst misses, with records from the two largest parts:"
    for miss in report["misses"]:
        score = "" if miss["score"] is None else f" (score {miss['score']:.3f})"
        extent = f"In {miss['clusters']:,} clusters, missed pairs: {miss['missed_pairs']:,}"
        yield f"  {extent}. Lost at: {miss['stage']}{score}"
        yield from _records(miss)


def _records(mistake: Report) -> Iterator[str]:
    for record in mistake["records"]:
        yield f"    {RecordKey(record['source'], record['id'])}: {clipped(record['caption'], 110)}"
