"""Check the audit against a comparison of every pair, on invented listings whose blocking is weakened on purpose.

    python -m benchmarks.audit

It prints how many seeds give an interval that holds the full comparison's recall. Given folders of labelled sets,
it compares a sample of each with its whole table, with the screen and without.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from dedupe_spark.arrays import Array, is_in, positions_in, slices_by_cost, to_numpy
from dedupe_spark.audit import matches
from dedupe_spark.audit.auditor import audit_run
from dedupe_spark.candidates.search import first_copies
from dedupe_spark.datasets.labelled_sets import read_set
from dedupe_spark.datasets.listings import generate
from dedupe_spark.features.table import key_name
from dedupe_spark.pipeline.in_memory_run import Ran, run_in_memory
from dedupe_spark.scoring.verdicts import has_verdict

WEAK_BLOCKING = {"candidates": {"similar": ["brand", "title"], "bands": 4, "rows": 3}}


def every_match(ran: Ran, rows: Array | None = None) -> tuple[Array, Array, Array]:
    """With no screen: the numbers of each record, or of these, and of its matches; and whether the run reached them."""
    run, matcher = ran.run, ran.matched.matcher
    records = run.features(ran.table.numbers)
    numbers, content, sources = (to_numpy(records[name]) for name in ("number", "content", "lone_source"))
    firsts, comparer, found = first_copies(content, numbers), matcher.comparer(records), []
    asked = np.arange(len(records)) if rows is None else positions_in(numbers, rows)
    for some in slices_by_cost(np.full(len(asked), len(records)), 100_000):
        one, other = (ends.ravel() for ends in np.meshgrid(asked[some], np.arange(len(records))))
        kept = (one < other if rows is None else one != other) & (
            (sources[one] != sources[other]) | (sources[one] == 0)
        )
        one, other = one[kept], other[kept]
        signals = matcher.in_context(comparer.compare(one, other), records, firsts[one], firsts[other])
        found.append(np.stack((one, other))[:, has_verdict(matcher.decide(signals), matcher.config, "duplicate")])
    one, other = np.hstack(found)
    candidates = ran.matched.candidates.collect("candidates")["candidates"]
    left, right = (positions_in(numbers, candidates[side]) for side in ("left", "right"))
    lower, higher = np.sort(firsts[np.stack((one, other))], axis=0)
    is_reached = (lower == higher) | is_in(lower << 32 | higher, left << 32 | right)
    for hashes in (to_numpy(records[key_name(key)]) for key in matcher.config.keys or ()):
        is_reached |= (hashes[one] == hashes[other]) & (hashes[one] != 0)
    return numbers[one], numbers[other], is_reached


def print_coverage(rows: int, sample: int, seeds: int, folder: Path) -> None:
    ran = run_in_memory(generate(rows).drop(columns="entity"), folder, WEAK_BLOCKING)
    is_reached = every_match(ran)[2]
    print(f"Every pair of {rows:,} listings: {len(is_reached):,} matches, recall {is_reached.mean():.4f}.")
    audits = [audit_run(ran.run, sample, seed, 1, tries_settings=False) for seed in range(seeds)]
    held = sum(each["recall_low"] <= is_reached.mean() <= each["recall_high"] for each in audits)
    width = np.mean([each["recall_high"] - each["recall_low"] for each in audits])
    print(f"--sample {sample}: {held} of {seeds} intervals hold it. Their mean width is {width:.3f}.")
    print(f"--sample {rows}: recall {audit_run(ran.run, rows, 0, 1, tries_settings=False)['recall']:.4f}.")


def print_screen_loss(path: Path, sample: int, folder: Path) -> None:
    labelled = read_set(path)
    ran = run_in_memory(labelled.records, folder, labelled.config)
    stored = matches.with_copies(ran.run.blocks("records", "around", "candidates"))
    record, _, is_reached = every_match(ran, matches.draw(stored, sample, 0))
    audit = audit_run(ran.run, sample, 0, 1, tries_settings=False)
    print(f"{path.name}: {len(record):,} matches, recall {is_reached.mean():.4f}; audit {audit['recall']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", type=Path)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--sample", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for path in arguments.sets:
            print_screen_loss(path, arguments.sample, Path(folder, path.name))
        if not arguments.sets:
            print_coverage(arguments.rows, arguments.sample, arguments.seeds, Path(folder))


if __name__ == "__main__":
    main()
