"""Why a record is in its cluster, and why two records are together or apart."""

from collections.abc import Sequence

from dedupe_spark.errors import InputError
from dedupe_spark.explain.cluster import explain_cluster
from dedupe_spark.explain.explanations import ClusterExplanation, PairExplanation
from dedupe_spark.explain.lookup import as_the_run_spells, find_one, find_two
from dedupe_spark.explain.pair import explain_pair
from dedupe_spark.publishing.run_reader import RunReader

Explanation = ClusterExplanation | PairExplanation
Sources = str | Sequence[str | None] | None


def explain(run: RunReader, ids: Sequence[object], source: Sources = None) -> Explanation:
    """`source` picks between equal ids: one for both, or one for each."""
    texts = [str(each) for each in ids]
    given = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    sources = [None if each is None else str(each) for each in given] or [None]
    if len(texts) not in (1, 2):
        raise InputError(f"Give one id or two, not {len(texts)}.")
    if len(sources) > len(texts):
        raise InputError("There are more sources than ids. Give one source, or one for each id.")
    if any(sources) and not run.config.source:
        raise InputError("This run has no source column, so an id alone names a record. Leave the source out.")
    texts = as_the_run_spells(run, texts)
    if len(texts) == 1:
        return explain_cluster(run, *find_one(run, texts[0], sources[0]))
    return explain_pair(run, *find_two(run, texts, sources))
