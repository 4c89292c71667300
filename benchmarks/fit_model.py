"""Fit the score's curves on labelled sets, and measure each set with a model that never saw it.

    python -m benchmarks.fit_model SETS_FOLDER [--write] [--leave-one-out]

Every set is also shown with few duplicates, with none, without its sources, as a tiny table and as one text column,
so that the curves hold for tables unlike any of them.
"""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from benchmarks import invented, listings
from benchmarks.cases import Case
from benchmarks.curve_fitting import FALLS, RISES, Shapes, fit_curves
from benchmarks.in_memory import load_table
from benchmarks.labelled_sets import LabelledSet, read_sets
from dedupe_spark.kernels.conflicts import CONFLICTS
from dedupe_spark.matching.features import WORDED
from dedupe_spark.matching.model import CURVES_FILE, Curves, Model, all_inputs, context_inputs, pair_inputs
from dedupe_spark.matching.signals import Signals

SHRINKAGE = 1e-4
_SHARE, _FLAG, _BITS, _MARGIN = (0, 0.25, 0.5, 0.75, 0.9, 1), (0, 1), (0, 0.3, 0.6, 1, 2), (-6, -2, 0, 2, 5)
ALONE: Shapes = {
    **dict.fromkeys(("similarity", "containment", "trigrams"), (RISES, _SHARE)),
    "evidence": (RISES, (0.3, 0.7, 1, 1.5, 2.5, 4)),
    "rarest_shared": (RISES, (0.3, 0.6, 0.9)),
    **dict.fromkeys(("shared_code", "code_in_part"), (RISES, (0, 0.5, 0.9))),
    **dict.fromkeys((*CONFLICTS, "qualifier"), (FALLS, _FLAG)),
    **{f"{what}_{sides}": (FALLS, _BITS) for what in ("missed", "title_words_missed") for sides in ("both", "either")},
    **{
        f"{what}_{sides}": (FALLS, (0, 0.5, 1))
        for what in ("rarest_missed", "code_missed")
        for sides in ("both", "either")
    },
    **{f"marks_missed_{sides}": (FALLS, (0, 1, 2)) for sides in ("both", "either")},
    **dict.fromkeys(("replaced", "added"), (FALLS, (0, 0.5, 1))),
    **dict.fromkeys(("amount_gap", "place_gap", "name_gap", "name_not_contained"), (FALLS, (0, 0.2, 0.5, 1))),
    **dict.fromkeys(("code_gaps", "category_gaps"), (FALLS, (0, 0.5, 1, 2))),
    "place_nearness": (RISES, (0, 0.5, 1)),
    "text_contained": (RISES, (0.3, 1)),
    "code_evidence": (RISES, (0, 0.5, 1, 2)),
}
AMONG_RIVALS: Shapes = {
    **ALONE,
    "strength": (RISES, (-8, -4, -2, 0, 2, 4, 8)),
    **{
        f"{what}_{end}": (RISES, _MARGIN)
        for what in ("margin", "rival_margin", "stranger_margin")
        for end in ("least", "most")
    },
    **{f"unshared_{end}": (FALLS, (0, 0.3, 0.8)) for end in ("least", "most")},
    **{f"crowd_{end}": (FALLS, (0, 2, 7)) for end in ("least", "most")},
    "shared_least": (RISES, (0, 1, 4)),
    "bridge_least": (RISES, (0, 0.5, 1)),
    "beats_rivals": (RISES, _FLAG),
}
IN_TABLE: Shapes = {
    **AMONG_RIVALS,
    "match_rate": (RISES, (0, 0.03, 0.1, 0.3, 0.8)),
    **dict.fromkeys(("expected_partner", "expected_favourite"), (RISES, (0, 0.3, 1))),
    **dict.fromkeys(("unusual_similarity", "unusual_trigrams"), (RISES, (-5, -3, -1.5, 0, 1))),
    **dict.fromkeys(("unusual_missed_both", "unusual_missed_either"), (FALLS, (-1, 0, 1.5, 3, 5))),
    "fields_for": (RISES, (0, 2, 5, 12)),
    "fields_against": (FALLS, (0, 1, 3, 8)),
    **dict.fromkeys(("greatest_surprise", "total_surprise"), (FALLS, (0, 1.5, 3, 6))),
}
# How much each variant of a set counts.
VARIANTS = {
    "whole": 3,
    "none": 1,
    "few": 1,
    "no sources": 1,
    "few, no sources": 0.7,
    "small": 0.3,
    "tiny": 0.05,
    "text": 1,
}
_PAIRS_PER_WEIGHT = 1500


def invented_sets() -> list[LabelledSet]:
    people = invented.people(8000, 0.12, seed=1)
    return [
        LabelledSet("invented people", people),
        LabelledSet(
            "invented voters",
            invented.people(8000, 0.08, seed=2)[["id", "first_name", "last_name", "city", "zip", "entity"]],
        ),
        LabelledSet("invented businesses", invented.businesses(3000, 0.05, seed=3)),
        LabelledSet("invented listings", listings.generate(8000, seed=4).drop(columns="sku")),
    ]


def cases_of(labelled: LabelledSet) -> Iterator[Case]:
    yield Case(labelled, "whole")
    yield Case(labelled.thinned(0), "none")
    medium = labelled.sampled(10_000)
    yield Case(medium.thinned(0.15), "few")
    if labelled.one_per_source:
        yield Case(replace(medium, one_per_source=False), "no sources")
        yield Case(replace(medium.thinned(0.15, seed=1), one_per_source=False), "few, no sources")
    yield Case(replace(labelled.thinned(0.6).sampled(300), one_per_source=False), "small")
    for seed in range(6):
        if len((tiny := labelled.thinned(0.5, seed).sampled(25, seed + 10)).rows) > 4:
            yield Case(replace(tiny, one_per_source=False), "tiny")
    config = load_table(medium.records, medium.config).config
    columns = [name for name in config.candidates.similar or () if config.fields[name].type in (*WORDED, "date")]
    rows = medium.thinned(0.6, seed=2).rows
    text = rows[columns[:6]].fillna("").agg(lambda row: " ".join(dict.fromkeys(" ".join(row).split())), axis=1)
    yield Case(LabelledSet(labelled.name, rows[["id", "entity"]].assign(text=text)), "text")


def fit_model(cases: Sequence[Case]) -> Model:
    alone = _fit(cases, lambda case: pair_inputs(case.signals, case.config), ALONE)
    signals = {id(case): case.in_context(alone)[0] for case in cases}
    among = _fit(
        cases,
        lambda case: pair_inputs(signals[id(case)], case.config) | context_inputs(signals[id(case)]),
        AMONG_RIVALS,
    )

    def in_table(case: Case) -> Signals:
        fit = Model(alone, among, among).fit(case.of_candidates(signals[id(case)]), len(case.records), case.config)
        return all_inputs(signals[id(case)], fit, case.config)

    return Model(alone, among, _fit(cases, in_table, IN_TABLE))


def _fit(cases: Sequence[Case], inputs_of: Callable[[Case], Signals], shapes: Shapes) -> Curves:
    """On a sample of each case, so that a large set counts no more than a small one."""
    samples, truths, weights = [], [], []
    for case in cases:
        wanted = int(_PAIRS_PER_WEIGHT * VARIANTS[case.variant])
        drawn = np.random.default_rng(1).permutation(len(case.truth))[:wanted]
        inputs = inputs_of(case)
        samples.append({name: inputs[name][drawn] for name in shapes})
        truths.append(case.truth[drawn])
        weights.append(np.full(len(drawn), 0.5 if case.name.startswith("invented") else 1.0))
    pooled = {name: np.concatenate([sample[name] for sample in samples]) for name in shapes}
    return fit_curves(pooled, np.concatenate(truths), np.concatenate(weights), shapes, SHRINKAGE)


def report(name: str, cases: Sequence[Case], model: Model) -> dict[str, float]:
    """F1 for each variant of one set; for the variant with no duplicates, the share of rows that merged."""
    results: dict[str, list[float]] = {}
    for case in cases:
        if case.name == name:
            results.setdefault(case.variant, []).append(
                case.evaluate(model)["rows_merged" if case.variant == "none" else "f1"]
            )
    means = {variant: float(np.mean(values)) for variant, values in results.items()}
    print(
        f"| {name} |",
        " | ".join(f"{means[variant]:.3f}" if variant in means else "     " for variant in VARIANTS),
        "|",
        flush=True,
    )
    return means


def write_model(model: Model) -> None:
    stages = []
    for stage, curves in asdict(model).items():
        points = ",\n".join(
            f"      {json.dumps(name)}: {json.dumps(curve)}" for name, curve in curves["points"].items()
        )
        stages.append(f'  "{stage}": {{\n    "bias": {curves["bias"]},\n    "points": {{\n{points}\n    }}\n  }}')
    CURVES_FILE.write_text("{\n" + ",\n".join(stages) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the curves that the package ships")
    parser.add_argument(
        "--leave-one-out", action="store_true", help="measure each set with curves fitted on the others"
    )
    arguments = parser.parse_args()
    sets = read_sets(arguments.folder)
    cases = [case for labelled in [*sets, *invented_sets()] for case in cases_of(labelled)]
    model = fit_model(cases)
    if arguments.write:
        write_model(model)
    print("| Set |", " | ".join(VARIANTS), "|\n" + "|---" * (len(VARIANTS) + 1) + "|")
    for labelled in sets:
        unseen = arguments.leave_one_out and fit_model([case for case in cases if case.name != labelled.name])
        report(labelled.name, cases, unseen or model)


if __name__ == "__main__":
    main()
