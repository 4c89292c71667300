"""What the run did with some pairs: which key or candidate source reached them, and whether they ended together."""

import numpy as np
import pyarrow as pa

from dedupe_spark.arrays import Array, combine, positions_in, to_numpy
from dedupe_spark.audit.matches import column_of
from dedupe_spark.candidates.search import RUNGS
from dedupe_spark.config.models import BlockPart, Config
from dedupe_spark.features.table import NO_KEY, block_buckets, key_name
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.spark.parcels import Inbox

MISSED = ""


def pair_keys(one: Array, other: Array) -> Array:
    """A hash of each pair of numbers, whatever their order."""
    return combine(np.minimum(one, other), np.maximum(one, other))


def reached_by(records: pa.Table, one: Array, other: Array, found: Inbox, kind: str, config: Config) -> Array:
    """For pairs of rows, the first source that reached each, or MISSED. `found` has the candidates, as `kind`.

    Copies, and the records of a key group, are linked as chains: each of their pairs is reached, if not directly.
    """

    def share(hashes: Array) -> Array:
        return (hashes[one] == hashes[other]) & (hashes[one] != NO_KEY)

    numbers = to_numpy(records["number"])
    proposed = pair_keys(column_of(found, kind, "left"), column_of(found, kind, "right"))
    rungs = np.append(column_of(found, kind, "rung"), -1)[
        positions_in(proposed, pair_keys(numbers[one], numbers[other]))
    ]
    sources = [("identical rows", share(to_numpy(records["content"])))]
    for key in config.keys or ():
        # The members of a group that must be confirmed are not linked unless they meet.
        sources.append((str(key), share(to_numpy(records[key_name(key)])) & ((rungs >= 0) | (not key.confirm))))
    for block in config.candidates.blocks or ():
        sources.append((_block_name(block), share(block_buckets(records, block)) & (rungs == RUNGS.index("block"))))
    sources += [(rung, rungs == number) for number, rung in enumerate(RUNGS)]
    return np.select([holds for _, holds in sources], [name for name, _ in sources], MISSED)


def configured_sources(config: Config) -> list[str]:
    """Those that are worth a line even if they reached nothing."""
    wanted = config.candidates
    blocks = map(_block_name, wanted.blocks or ())
    others = {"fingerprint": wanted.fingerprint, "hyperplane": wanted.nearest, "minhash": wanted.similar}
    return [*map(str, config.keys or ()), *blocks, *(name for name, is_set in others.items() if is_set)]


def cluster_ids(run: StoredRun, records: pa.Table) -> Array:
    members = run.rows_where("members", "record_id", records["id"].to_pylist()).to_pandas()
    wanted = records.select(["source", "id"]).to_pandas()
    return wanted.merge(
        members, "left", left_on=["source", "id"], right_on=["source", "record_id"]
    ).cluster_id.to_numpy()


def _block_name(block: tuple[BlockPart, ...]) -> str:
    return f"block on {' + '.join(part.field for part in block)}"
