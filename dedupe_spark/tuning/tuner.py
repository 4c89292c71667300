"""The steps from labels to a model."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial

from dedupe_spark.config.models import Config
from dedupe_spark.errors import ConfigError, InputError
from dedupe_spark.publishing.run_reader import RunReader
from dedupe_spark.scoring.matcher import Matcher
from dedupe_spark.scoring.model.applying import apply_model, field_settings, field_types
from dedupe_spark.scoring.model.correction import TAG_PREFIX
from dedupe_spark.scoring.model.file import VERSION, LabelledPair, TunedModel, Weight
from dedupe_spark.scoring.signals.declared import Signal
from dedupe_spark.tuning import rules
from dedupe_spark.tuning.fitting import fit_correction
from dedupe_spark.tuning.labels import Labels
from dedupe_spark.tuning.pool import Pool, load_pool
from dedupe_spark.tuning.sweep import Estimate, choose_threshold, estimate, held_out_view, sweep

_SHOWN_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_SWEPT = ("threshold", "precision", "recall")


@dataclass(frozen=True)
class Tuning:
    pool: Pool
    model: TunedModel
    sweep: list[Estimate]
    chosen: Estimate
    untuned: Estimate  # of the config without a model
    disagreements: list[rules.Disagreement]


def tune_model(run: RunReader, labels: Labels, precision: float | None = None) -> Tuning:
    _require_both_verdicts(labels)
    pool = load_pool(run, labels)
    if not len(pool.candidates):
        raise InputError("The run compared no pairs, so there is nothing to tune. `audit` shows what it missed.")
    fitted, config = fit_correction(pool), pool.matcher.config
    terms = fitted.correction.terms
    tags = tuple(name.removeprefix(TAG_PREFIX) for name in terms if name.startswith(TAG_PREFIX))
    model = TunedModel(
        version=VERSION,
        fields=field_types(config),
        settings=field_settings(config),
        threshold=0.5,
        labels=len(labels),
        labelled_pairs=tuple(_labelled_pairs(pool)),
        distinguishing=rules.upheld_distinctions(pool),
        tags=tags,
        never_same=rules.never_shared(pool, tags),
        lifted=rules.rules_to_lift(pool),
        bias=fitted.correction.bias,
        weights={name: Weight(**asdict(term)) for name, term in terms.items()},
    )
    matcher, signals = tuned_matcher(pool, model), dict(pool.candidates.signals)
    matcher.decide(signals)
    signals[Signal.SCORE], chances = held_out_view(pool, signals[Signal.SCORE], fitted.held_out)
    estimates = sweep(signals, partial(under_model, pool, model), chances)
    chosen = choose_threshold(estimates, precision)
    estimates = [each for each in estimates if each is chosen or each.threshold in _SHOWN_THRESHOLDS]
    rows = [{name: round(getattr(each, name), 3) for name in _SWEPT} for each in estimates if each.pairs]
    model = model.model_copy(update={"threshold": chosen.threshold, "sweep": tuple(rows)})
    untuned = estimate(pool.candidates.signals, config, chances)
    return Tuning(pool, model, estimates, chosen, untuned, rules.disagreements(pool))


def under_model(pool: Pool, model: TunedModel, threshold: float | None = None) -> Config:
    """A config that lists nothing under `distinguishing` takes the model's list."""
    config = pool.matcher.config
    if pool.has_inferred_distinctions:
        config = config.model_copy(update={"distinguishing": model.distinguishing})
    return apply_model(config, model, threshold=threshold)


def tuned_matcher(pool: Pool, model: TunedModel) -> Matcher:
    """What `run --model` would judge the pool's pairs with."""
    config = under_model(pool, model)
    if missing := [name for name in config.tags if name not in pool.matcher.config.tags]:
        raise ConfigError(f"The model was tuned for other columns: the run has no column {missing[0]!r}.")
    return replace(pool.matcher, config=config, model=model.model)


def _labelled_pairs(pool: Pool) -> Iterator[LabelledPair]:
    keys = (
        pool.records.select(["source", "id"]).take(rows).to_pylist()
        for rows in (pool.labelled.left, pool.labelled.right)
    )
    for one, other, is_match in zip(*keys, pool.is_match, strict=True):
        ends = {f"{side}_{name}": key[name] for side, key in (("left", one), ("right", other)) for name in key}
        yield LabelledPair(**ends, verdict="duplicate" if is_match else "distinct")


def _require_both_verdicts(labels: Labels) -> None:
    if not len(labels):
        raise InputError("The labels hold no verdict. Write duplicate or distinct in the column `verdict`.")
    if labels.is_match.all() or not labels.is_match.any():
        found, lacking = ("duplicate", "distinct") if labels.is_match.all() else ("distinct", "duplicate")
        raise InputError(
            f"The labels are of one class only: all {len(labels):,} say {found}. "
            f"A model needs both, so label pairs until some are {lacking}."
        )
