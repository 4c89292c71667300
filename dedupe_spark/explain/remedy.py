"""The rows of a decisions file that would change an outcome."""

from collections.abc import Sequence

from dedupe_spark.decisions.history import in_the_way
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.records.key import RecordKey
from dedupe_spark.scoring.verdicts import Verdict


def decision_rows(
    run: RunReader, one: RecordKey, others: Sequence[RecordKey], verdict: Verdict
) -> list[dict[str, str]]:
    """This verdict on one record and each of the others, after withdrawing the decisions that would contradict it."""
    withdrawn = [
        (each.left, each.right, Verdict.UNDECIDED) for each in in_the_way(run.decisions(), one, others, verdict)
    ]
    return [
        {"left_id": left.id, "right_id": right.id, "verdict": said.value}
        | ({"left_source": left.source or "", "right_source": right.source or ""} if run.config.source else {})
        for left, right, said in (*withdrawn, *((one, other, verdict) for other in others))
    ]
