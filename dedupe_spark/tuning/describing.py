"""What `tune` prints."""

from collections.abc import Iterator

from dedupe_spark.display import summary_line
from dedupe_spark.scoring.verdicts import Verdict
from dedupe_spark.tuning.fitting import FOLDS
from dedupe_spark.tuning.sweep import Estimate
from dedupe_spark.tuning.tuner import Tuning

_EXAMPLES = 2
_FEW_OF_A_VERDICT = 15
_NOTABLE_LOSS = 0.005


def describe_tuning(tuning: Tuning) -> str:
    return "\n".join([*_sweep(tuning), "", *_disagreements(tuning), "", *_changes(tuning)])


def _sweep(tuning: Tuning) -> Iterator[str]:
    pool = tuning.pool
    matches, others = int(pool.is_match.sum()), int((~pool.is_match).sum())
    yield f"{matches + others:,} labels: {matches:,} duplicate, {others:,} not."
    if min(matches, others) < _FEW_OF_A_VERDICT:
        yield "That is few: the model and these estimates still rest mostly on the untuned score."
    yield (
        f"Estimates for {len(pool.candidates):,} of the run's candidate pairs, before clustering: cross-validated in "
        f"{FOLDS} folds,\nand weighted for how the labelled pairs were chosen. ± is a 95% interval.\n"
    )
    yield f"{'threshold':>9}  {'precision':>13}  {'recall':>13}  {'F1':>5}  {'pairs':>7}"
    for each in tuning.sweep:
        yield _row(f"{each.threshold:g}", each) + ("  <- chosen" if each is tuning.chosen else "")
    yield _row("no model", tuning.untuned)


def _row(name: str, each: Estimate) -> str:
    if not each.pairs:
        return f"{name:>9}  {'-':>13}  {'-':>13}  {'-':>5}  {0:7}"
    precision, recall = (
        f"{each.precision:.3f} ±{each.precision_error:.3f}",
        f"{each.recall:.3f} ±{each.recall_error:.3f}",
    )
    return f"{name:>9}  {precision:>13}  {recall:>13}  {each.f1:.3f}  {each.pairs:7,}"


def _disagreements(tuning: Tuning) -> Iterator[str]:
    if not tuning.disagreements:
        yield "The rules disagree with none of the labels."
        return
    yield "Where the rules, without a model, disagree with people's decisions:"
    pool = tuning.pool
    for each in tuning.disagreements:
        said = "not duplicates" if each.outcome.verdict == Verdict.DUPLICATE else "duplicates"
        yield f"  {each.outcome.verdict}, {each.outcome.reason}: {len(each.contradicted)} of {each.labelled} are {said}"
        for at in each.contradicted[:_EXAMPLES].tolist():
            for mark, rows in (("-", pool.labelled.left), (" ", pool.labelled.right)):
                yield f"    {mark} {summary_line(pool.records, int(rows[at]), pool.matcher.config)}"


def _changes(tuning: Tuning) -> Iterator[str]:
    model, config = tuning.model, tuning.pool.matcher.config
    yield f"The model merges from a score of {model.threshold:g}."
    if any(rule.duplicate for rule in config.rules or ()):
        yield "That is a floor under the config's `duplicate` rules, and merges what they leave. Keys and vetoes hold."
    if tuning.untuned.f1 > tuning.chosen.f1 + _NOTABLE_LOSS and tuning.chosen.precision <= tuning.untuned.precision:
        yield "By these labels the config does better without it. Label more pairs before you use it."
    for rule in model.lifted:
        yield f"It leaves to the score an inferred rule that stopped labelled duplicates: {rule}."
    for kind in (each for each in config.distinguishing or () if each not in model.distinguishing):
        yield f"It no longer parts records by {kind.field}, in which labelled duplicates differ."
    for tag in model.tags:
        if tag in model.never_same:
            yield f"It never joins records with the same {tag}, as labelled duplicates do not share one."
        else:
            yield f"It weighs whether two records have the same {tag}."
