"""What the run did with some pairs: which key or candidate source reached them, and whether they ended together."""

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, combine, positions_in, to_numpy
from dedupe_spark.candidates.sources import RUNGS, Rung, Source, sources_of
from dedupe_spark.config.models import Config
from dedupe_spark.features.table import NO_KEY
from dedupe_spark.publishing.run_reader import RunReader

MISSED = ""


def pair_keys(one: Array, other: Array) -> Array:
    """A hash of each pair of record hashes, whatever their order."""
    return combine(np.minimum(one, other), np.maximum(one, other))


def reached_by(records: pa.Table, one: Array, other: Array, candidates: pa.Table, config: Config) -> Array:
    """Name the first source that reached each pair of rows, or MISSED.

    Copies, and the records of a key group, are linked as chains: each of their pairs is reached, if not directly.
    """
    record_hashes = to_numpy(records["record_hash"])
    proposed = pair_keys(to_numpy(candidates["left"]), to_numpy(candidates["right"]))
    at = positions_in(proposed, pair_keys(record_hashes[one], record_hashes[other]))
    rungs, reached = np.append(to_numpy(candidates["rung"]), -1)[at], []
    for source in sources_of(config):
        if source.key or source.block or source.rung is Rung.IDENTICAL:
            buckets = source.buckets(records)
            holds = (buckets[one] == buckets[other]) & (buckets[one] != NO_KEY)
            if source.block:
                holds &= rungs == RUNGS.index(Rung.BLOCK)
            elif source.rung is Rung.CONFIRMED:  # its members are not linked unless they meet
                holds &= rungs >= 0
            reached.append((_name(source), holds))
    reached += [(rung.value, rungs == position) for position, rung in enumerate(RUNGS)]
    return np.select([holds for _, holds in reached], [name for name, _ in reached], MISSED)


def configured_sources(config: Config) -> list[str]:
    """The names of the sources that are worth a line even if they reached nothing."""
    sources = [source for source in sources_of(config) if source.rung not in (Rung.IDENTICAL, Rung.GROUP)]
    return [_name(source) for source in sorted(sources, key=lambda source: source.rung is Rung.MINHASH)]


def cluster_ids(run: RunReader, records: pa.Table) -> Array:
    members = run.rows_where("members", "record_id", records["id"].to_pylist()).to_pandas()
    wanted = records.select(["source", "id"]).to_pandas()
    return wanted.merge(
        members, "left", left_on=["source", "id"], right_on=["source", "record_id"]
    ).cluster_id.to_numpy()


def _name(source: Source) -> str:
    return str(source.key or (source if source.gives_one_bucket else source.rung))
