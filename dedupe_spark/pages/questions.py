"""The head of the review queue, as one question for each two clusters."""

from dataclasses import dataclass, field
from itertools import chain, islice

from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.records.key import ends_of

MOST_QUESTIONS = 2_000
_MOST_PAIRS_READ = 20_000
ENDS = ("left_id", "right_id", "left_source", "right_source")


@dataclass
class Question:
    row: int  # of the likeliest pair between the two, in the table `review`
    cluster_ids: tuple[str, ...] = ()  # none for a link
    pairs: int = 1


@dataclass(frozen=True)
class Queue:
    questions: list[Question] = field(default_factory=list)
    total: int | None = 0  # of questions; None if the queue is too long to have been read whole

    @property
    def cluster_ids(self) -> list[str]:
        return [cluster_id for question in self.questions for cluster_id in question.cluster_ids]


def queue_of(run: RunReader, pairs: int) -> Queue:
    if not pairs:
        return Queue()
    batches = (batch.slice(0, _MOST_PAIRS_READ).to_pylist() for batch in run.batches("review", ENDS))
    ends = list(map(ends_of, islice(chain.from_iterable(batches), _MOST_PAIRS_READ)))
    cluster_of = run.clusters_of({key for pair in ends for key in pair})
    questions: dict[frozenset[str], Question] = {}
    for row, pair in enumerate(ends):
        cluster_ids = tuple(cluster_of[key] for key in pair)
        questions.setdefault(frozenset(cluster_ids), Question(row, cluster_ids, 0)).pairs += 1
    return Queue(list(questions.values())[:MOST_QUESTIONS], len(questions) if len(ends) == pairs else None)


def queue_of_links(pairs: int) -> Queue:
    """A link asks about each feed record once."""
    return Queue(list(map(Question, range(min(pairs, MOST_QUESTIONS)))), pairs)
