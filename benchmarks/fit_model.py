"""Fit the score's curves on labelled sets, and measure each set with a model that never saw it.

    python -m benchmarks.fit_model SETS_FOLDER [--write] [--leave-one-out]

Every set is also shown with few duplicates, with none, without its sources, as a tiny table and as one text column,
so that the curves hold for tables unlike any of them.
"""

import argparse
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy import FITTED_ON
from benchmarks.cases import Case
from benchmarks.curve_fitting import FALLS, RISES, Shapes, fit_gates
from dedupe_spark.config.fields import WORDED
from dedupe_spark.datasets import listings
from dedupe_spark.datasets.labelled_sets import LabelledSet, read_sets
from dedupe_spark.datasets.people import businesses, people
from dedupe_spark.pipeline.in_memory import load_table
from dedupe_spark.scoring.model.curves import Gates
from dedupe_spark.scoring.model.score import CURVES_FILE, Model, all_inputs, context_inputs, pair_inputs
from dedupe_spark.scoring.signals.declared import CONFLICTS, Signal, Signals

_SHARE, _FLAG, _BITS, _MARGIN = (0, 0.25, 0.5, 0.75, 0.9, 1), (0, 1), (0, 0.3, 0.6, 1, 2), (-6, -2, 0, 2, 5)
_POOLED = ("title", "name", "address", "amount", "place", "date")
ALONE: Shapes = {
    **dict.fromkeys(("similarity", "containment"), (RISES, _SHARE)),
    "evidence": (RISES, (0.3, 0.7, 1, 1.5, 2.5, 4)),
    "rarest_shared": (RISES, (0.3, 0.6, 0.9)),
    **dict.fromkeys(("shared_code", "code_in_part"), (RISES, (0, 0.5, 0.9))),
    **dict.fromkeys((*CONFLICTS, "suffix_conflict", "qualifier"), (FALLS, _FLAG)),
    **{f"{what}_{sides}": (FALLS, _BITS) for what in ("missed", "title_words_missed") for sides in ("both", "either")},
    **{
        f"{what}_{sides}": (FALLS, (0, 0.5, 1))
        for what in ("rarest_missed", "code_missed")
        for sides in ("both", "either")
    },
    **{f"marks_missed_{sides}": (FALLS, (0, 1, 2)) for sides in ("both", "either")},
    **dict.fromkeys(("replaced", "added"), (FALLS, (0, 0.5, 1))),
    **{f"{kind}_gap": (FALLS, (0, 0.2, 0.5, 1)) for kind in _POOLED},
    **{f"{kind}_agreement": (RISES, (0, 0.7, 1)) for kind in _POOLED},
    **{f"{kind}_not_contained": (FALLS, (0, 0.2, 0.5, 1)) for kind in ("title", "name", "address")},
    **dict.fromkeys(("code_gaps", "category_gaps"), (FALLS, (0, 0.5, 1, 2))),
    "text_contained": (RISES, (0.3, 1)),
    "text_evidence": (RISES, (0, 1, 3)),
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
    **dict.fromkeys(("match_rate", "mutual_rate"), (RISES, (0, 0.03, 0.1, 0.3, 0.6, 0.9))),
    **dict.fromkeys(("expected_partner", "expected_favourite"), (RISES, (0, 0.3, 1))),
    "unusual_similarity": (RISES, (-5, -3, -1.5, 0, 1)),
    **dict.fromkeys(("unusual_missed_both", "unusual_missed_either"), (FALLS, (-1, 0, 1.5, 3, 5))),
    "fields_for": (RISES, (0, 2, 5, 12)),
    "fields_against": (FALLS, (0, 1, 3, 8)),
    **dict.fromkeys(("greatest_surprise", "total_surprise"), (FALLS, (0, 1.5, 3, 6))),
}
_OF_THE_PAIR = ("strength", "unusual", "fields", "greatest", "total")
# How much each variant of a set counts.
VARIANTS = {
    "whole": 3,
    "none": 1,
    "few": 1,
    "no sources": 1,
    "few, no sources": 0.7,
    "small": 0.3,
    "tiny": 0.1,
    "text": 1,
}
_PAIRS_PER_WEIGHT = 1000
_PLAUSIBLE = 0.4


def invented_sets() -> list[LabelledSet]:
    return [
        LabelledSet("invented people", people(8000, 0.12, seed=1)),
        LabelledSet(
            "invented voters",
            people(8000, 0.08, seed=2)[["id", "first_name", "last_name", "city", "zip", "entity"]],
        ),
        LabelledSet("invented businesses", businesses(3000, 0.05, seed=3)),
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
    for seed in range(10):
        if len((tiny := labelled.thinned(0.5, seed).sampled(8 + 4 * seed, seed + 10)).rows) > 4:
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


def _fit(cases: Sequence[Case], inputs_of: Callable[[Case], Signals], shapes: Shapes) -> Gates:
    samples, truths, weights = [], [], []
    for case in cases:
        drawn, weight = _draw(case)
        inputs = inputs_of(case)
        samples.append({name: inputs[name][drawn] for name in shapes})
        truths.append(case.truth[drawn])
        weights.append(weight)
    pooled = {name: np.concatenate([sample[name] for sample in samples]) for name in shapes}
    # The gates start as three questions: are they alike, is nothing against it, and does the pair stand out?
    context = {name for name in shapes if name not in ALONE and not name.startswith(_OF_THE_PAIR)}
    starts = [{name for name in shapes if shapes[name][0] == way} - context for way in (RISES, FALLS)]
    return fit_gates(
        pooled, np.concatenate(truths), np.concatenate(weights), shapes, [*starts, *filter(None, [context])]
    )


def _draw(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Some pairs with their weights. A case counts by its variant, not by its size or its many hopeless pairs."""
    budget, rng = int(_PAIRS_PER_WEIGHT * VARIANTS[case.variant]), np.random.default_rng(1)
    plausible = case.truth | (case.signals[Signal.SIMILARITY] > _PLAUSIBLE)
    close, far = (
        rng.permutation(np.flatnonzero(plausible))[:budget],
        rng.permutation(np.flatnonzero(~plausible))[: budget // 2],
    )
    far_weight = (~plausible).sum() / max(len(far), 1) * (len(close) / plausible.sum() if len(close) else 1)
    return np.concatenate((close, far)), np.repeat([1, far_weight], [len(close), len(far)])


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
    text = json.dumps(
        {stage: gates["gates"] for stage, gates in asdict(model).items() if stage != "correction"}, indent=1
    )
    CURVES_FILE.write_text(re.sub(r"\s+(?=[-\d\]]|\[\s+[-\d])", "", text) + "\n")  # a line for each curve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the curves that the package ships")
    parser.add_argument(
        "--leave-one-out", action="store_true", help="measure each set with curves fitted on the others"
    )
    arguments = parser.parse_args()
    sets = [each for each in read_sets(arguments.folder) if each.name in FITTED_ON]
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
