"""What `update`, `link` and `erase` cost beside a full run, and how near an update comes to one.

python -m benchmarks.updating speed [--rows N] [--submit]   on listings, net of a run of sixteen rows
python -m benchmarks.updating drift SETS NAME...            half of each set and then ten updates
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed import generated, unchanged_clusters
from benchmarks.submitting import submitting
from benchmarks.timing import describe, members_of, published, timed
from dedupe_spark import deduplicate
from dedupe_spark.datasets.labelled_sets import LabelledSet, read_set, write_set
from dedupe_spark.pipeline.in_memory import as_arrow

_COMMAND = (sys.executable, "-m", "dedupe_spark")
_SIXTEEN_ROWS = Path(__file__).parents[1] / "conf/samples/products.csv"
_FEED_ROWS, _ERASED, _UPDATES = 1000, 100, 10


def speed(rows: int, scratch: Path, *, submits: bool) -> None:
    """A hundredth of the listings change: two fifths of those are inserted, two edited and one deleted."""
    write_inputs(read_set(generated(rows, scratch / "listings")).rows, scratch)
    first, updated, fresh = (scratch / name for name in ("first", "updated", "fresh"))

    def seconds(name: str, output: Path, truth: str | None, command: str, *arguments: object) -> float:
        launcher = submitting("dedupe" if command == "run" else command) if submits else (*_COMMAND, command)
        run = timed([*launcher, *map(str, arguments), "--output", str(output)])
        if truth:
            describe(name, run, output, scratch / truth)
        return run.seconds

    seconds("the first run", first, "before", "run", scratch / "before/records.parquet")
    shutil.copytree(first, updated, symlinks=True)
    fixed = seconds("sixteen rows", scratch / "tiny", None, "run", _SIXTEEN_ROWS)
    changes = scratch / "changes.parquet", "--deleted", scratch / "deleted.parquet"
    times = {"update": seconds("the update", updated, "after", "update", *changes)}
    if not submits:
        times["link"] = seconds("the link", scratch / "links", None, "link", scratch / "feed.parquet", "--to", first)
        shutil.copytree(first, erased := scratch / "erased", symlinks=True)
        times["erase"] = timed([*_COMMAND, "erase", str(erased), "--ids", str(scratch / "erased.csv")]).seconds
    full = seconds("a fresh full run", fresh, "after", "run", scratch / "after/records.parquet")
    print(f"Sixteen rows take {fixed:.0f} s. Net of that, as a share of the fresh full run:")
    for name, taken in times.items():
        print(f"  {name}: {(taken - fixed) / (full - fixed):.2f} ({taken:.0f} s against {full:.0f} s)")
    before, after = members_of(first), members_of(updated)
    print(f"Records with the cluster mates of the fresh run: {_with_same_mates(after, members_of(fresh)):.4%}")
    both = before.merge(after, on="record_id")
    print(f"Remaining records that kept their cluster id: {(both.cluster_id_x == both.cluster_id_y).mean():.4%}")
    same = unchanged_clusters(before, after)
    kept = (same.cluster_id_before == same.cluster_id_after).sum()
    print(f"Clusters with the same members that kept their id: {kept:,} of {len(same):,}")
    if not submits:
        _check_erasure_and_links(before, scratch)


def _check_erasure_and_links(before: pd.DataFrame, scratch: Path) -> None:
    left = members_of(scratch / "erased").merge(before)
    print(f"Records that kept their cluster id after {_ERASED} were erased: {len(left):,} of {len(before) - _ERASED:,}")
    entities = pd.read_parquet(scratch / "listings/truth.parquet").set_index("id").entity
    links = pd.read_parquet(published(scratch / "links") / "links")
    links = links[links.record_id.map(entities).isin(entities[before.record_id])]
    is_right = links.record_id.map(entities) == links.match_id.map(entities)
    print(f"Feed records with a match whose best is right: {is_right.mean():.3f}")


def drift(labelled: LabelledSet) -> None:
    records, half = labelled.records, len(labelled.rows) // 2
    result = deduplicate(as_arrow(records[:half]), labelled.config)
    for part in np.array_split(np.arange(half, len(records)), _UPDATES):
        result = result.update(as_arrow(records.iloc[part]))
    clusters = pd.DataFrame(result.members.toPandas()).set_index("record_id").cluster_id
    updated, full = labelled.score(clusters[records.id])["f1"], labelled.measure()["f1"]
    print(f"{labelled.name}: F1 {updated:.4f} after the updates, and {full:.4f} from a full run")


def write_inputs(rows: pd.DataFrame, scratch: Path) -> None:
    lot = np.random.default_rng(0).choice(4, len(rows), p=(0.002, 0.004, 0.004, 0.99))  # deleted, edited, new, same
    edited = rows.assign(title=rows.title.where(lot != 1, rows.title + " second edition"))
    write_set(rows[lot != 2], scratch / "before")
    write_set(edited[lot != 0], scratch / "after")
    edited[(lot == 1) | (lot == 2)].drop(columns="entity").to_parquet(scratch / "changes.parquet", index=False)
    rows.loc[lot == 0, ["id"]].to_parquet(scratch / "deleted.parquet", index=False)
    rows.loc[lot > 2, ["id"]].sample(frac=1, random_state=0)[:_ERASED].to_csv(scratch / "erased.csv", index=False)
    feed = rows[lot == 2].drop(columns="entity")[:_FEED_ROWS]
    feed.rename(columns=lambda name: name if name == "id" else f"x{feed.columns.get_loc(name)}").to_parquet(
        scratch / "feed.parquet", index=False
    )


def _with_same_mates(one: pd.DataFrame, other: pd.DataFrame) -> float:
    both = one.merge(other, on="record_id")
    ids = ["cluster_id_x", "cluster_id_y"]
    shared, *sizes = (both.groupby(by).record_id.transform("size") for by in (ids, *ids))
    return float(((shared == sizes[0]) & (shared == sizes[1])).sum() / max(len(one), len(other)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    of_speed = commands.add_parser("speed")
    of_speed.add_argument("--rows", type=int, default=1_000_000)
    of_speed.add_argument("--submit", action="store_true", help="time the update alone, by spark-submit")
    of_drift = commands.add_parser("drift")
    of_drift.add_argument("sets", type=Path)
    of_drift.add_argument("names", nargs="+")
    arguments = parser.parse_args()
    if arguments.command == "drift":
        for name in arguments.names:
            drift(read_set(arguments.sets / name))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            speed(arguments.rows, Path(scratch), submits=arguments.submit)


if __name__ == "__main__":
    main()
