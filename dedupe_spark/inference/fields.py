"""Give every column that the config leaves open a type, and settle how its numbers and dates are written."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dedupe_spark.arrays import hash_strings
from dedupe_spark.config.fields import SPELLED, VECTORED, WORDED, FieldConfig
from dedupe_spark.config.models import Config
from dedupe_spark.errors import InputError
from dedupe_spark.features.tags import tag_signal
from dedupe_spark.inference.column_types import FEW_ROWS, Guess, Profile, guess_type
from dedupe_spark.inference.notes import Notes, inline
from dedupe_spark.inference.references import find_column, named_fields
from dedupe_spark.values.amounts import detect_decimal
from dedupe_spark.values.dates import detect_day_first
from dedupe_spark.values.normalise import Spelling, normalise

_MOST_SIZES = 20


def infer_fields(config: Config, columns: Mapping[str, Profile], notes: Notes) -> dict[str, FieldConfig]:
    # An embedding, or a field that picks a pattern out of a column, does not stand in for the column's own words.
    whole = [name for name, field in config.fields.items() if field.type != "embedding" and not field.pattern]
    taken = {column for name in whole for column in config.columns_of(name)}
    needed = _needed_columns(config, list(columns))
    bookkeeping = {config.id, config.source, config.newest_copy, config.merge.seen_at}
    open_columns = {
        name: column
        for name, column in columns.items()
        if name not in taken and name not in config.fields
        if name in needed or (name not in bookkeeping and config.other_columns == "infer")
    }
    fields = dict(config.fields)
    if place := _coordinate_columns({name: column for name, column in open_columns.items() if name not in needed}):
        name = next(name for name in ("place", "coordinates", " ".join(place)) if name not in (*columns, *fields))
        fields[name] = FieldConfig(type="coordinates", columns=place)
        notes.explain(f"fields.{name}", "latitude, then longitude")
    guesses = {name: guess_type(column) for name, column in open_columns.items() if name not in place}
    for name in needed:
        if name in guesses and guesses[name].type == "ignore":
            guesses[name] = Guess("category" if columns[name].mean_words > 2 else "code", "the config relies on it")
    _choose_title(guesses, columns, fields)
    _ignore_origins(guesses, columns, set(needed))
    for column, guess in guesses.items():
        name = needed.get(column, column)
        fields[name] = FieldConfig(type=guess.type, columns=() if name == column else (column,))
        notes.explain(f"fields.{name}", guess.why)
        if guess.is_recording_time:
            notes.recording_times.add(name)
        if not guess.is_sure:
            other = "date" if guess.is_recording_time else "code"
            notes.warn(f"guessed that {column!r} is {guess.why}", f"fields: {inline({name: other})}")
    return {name: _with_spelling(name, field, config, columns, notes) for name, field in fields.items()}


def _needed_columns(config: Config, columns: list[str]) -> dict[str, str]:
    """The columns that keys, candidates and rules rely on without a `fields` entry, with the name each goes by."""
    names = [name for _, name in named_fields(config)]
    for signal in config.named_signals:
        if signal in map(tag_signal, config.tags):
            continue
        parts = signal.split("_")
        stems = ("_".join(parts[:end]) for end in range(len(parts), 0, -1))
        names += [stem for stem in stems if stem in config.fields or find_column(stem, columns)][:1]
    return {column: name for name in names if name not in config.fields and (column := find_column(name, columns))}


def _coordinate_columns(columns: Mapping[str, Profile]) -> tuple[str, ...]:
    degrees = [column for column in columns.values() if column.could_be_degrees]
    named = [column for column in degrees if column.hints_at("latitude") or column.hints_at("longitude")]
    if len(pair := named if len(named) == 2 else degrees) != 2:
        return ()
    latitude, longitude = sorted(
        pair, key=lambda column: (np.mean(np.abs(column.amounts) > 90) > 0.01, not column.hints_at("latitude"))
    )
    return (latitude.name, longitude.name) if np.mean(np.abs(latitude.amounts) <= 90) > 0.95 else ()


def _choose_title(guesses: dict[str, Guess], columns: Mapping[str, Profile], fields: Mapping[str, FieldConfig]) -> None:
    """The column that names the thing is the fullest and most varied one with words."""
    if any(field.type == "title" for field in fields.values()):
        return

    def merit(name: str) -> float:
        column = columns[name]
        hint = 0.25 * column.hints_at("title") - 0.5 * column.hints_at("category")
        variety = column.variety if len(column.sample) >= FEW_ROWS else 0.5
        return column.filled**2 * (variety**0.25 + 0.1 * np.log(min(column.mean_words, 10) + 1e-9)) + hint

    labels = sorted((name for name, guess in guesses.items() if guess.type == "category"), key=merit, reverse=True)
    people = [name for name, guess in guesses.items() if guess.type == "name"]
    has_people = bool(people) or any(field.type == "name" for field in fields.values())
    # Beside people's names, a short label is a surname, a town or a job.
    labels = [
        name for name in labels if not has_people or columns[name].mean_words > 2.5 or columns[name].hints_at("title")
    ]
    if labels and (not has_people or merit(labels[0]) > 0.8 * max(map(merit, people), default=0)):
        guesses[labels[0]] = Guess("title", "the words that name each record")
    elif not has_people and not any(field.type == "address" for field in fields.values()):
        texts = [name for name, guess in guesses.items() if guess.type == "text"]
        if all(guess.type == "ignore" for guess in guesses.values()):  # a table of copies of one row
            texts = [name for name in guesses if columns[name].distinct == 1 and columns[name].mean_words > 0]
        if texts:
            guesses[texts[0]] = Guess("title", "the only words that describe each record")


def _ignore_origins(guesses: dict[str, Guess], columns: Mapping[str, Profile], needed: set[str]) -> None:
    """A shop's number takes a few hundred values at most, and differs between records with the same title.

    So do a size and a year, but there are fewer sizes, and years are known by their range.
    """
    title = next((columns[name] for name, guess in guesses.items() if guess.type == "title"), None)
    for name, guess in guesses.items() if title else ():
        column = columns[name]
        is_few_codes = guess.type == "code" and column.variety < 0.05 and column.distinct > _MOST_SIZES
        if title and is_few_codes and name not in needed and column.share(r"^\W*(?:1[5-9]|20)\d\d\W*$") < 0.2:
            titles = hash_strings(normalise(title.sample, "title", Spelling(title.lexicon)))
            values = hash_strings(pc.utf8_ltrim(normalise(column.sample, "code", Spelling(column.lexicon)), "0"))
            order = np.argsort(titles, kind="stable")
            order = order[(titles[order] != 0) & (values[order] != 0)]
            agree = (values[order[1:]] == values[order[:-1]])[titles[order[1:]] == titles[order[:-1]]]
            if len(agree) >= FEW_ROWS and agree.mean() < 0.5:
                guesses[name] = Guess("ignore", "where a row came from, as it differs under one title", is_sure=False)


def _with_spelling(
    name: str, field: FieldConfig, config: Config, columns: Mapping[str, Profile], notes: Notes
) -> FieldConfig:
    read = field.columns or (name,)
    values = pa.concat_arrays([columns[column].values for column in (read if field.type == "period" else read[:1])])
    if field.type in ("price", "number") and field.decimal is None:
        if (decimal := config.input.decimal or detect_decimal(values)) is None:
            notes.warn(f"guessed that a point marks the decimals in {name!r}", "input: {decimal: ','}")
        return field.model_copy(update={"decimal": "," if decimal == "," else None})
    if field.type in ("date", "period") and field.day_first is None:
        if (
            day_first := detect_day_first(values) if config.input.day_first is None else config.input.day_first
        ) is None:
            notes.warn(f"guessed that the day comes before the month in {name!r}", "input: {day_first: false}")
        return field.model_copy(update={"day_first": day_first is not False})
    return field


def require_comparable(config: Config, columns: Mapping[str, Profile], notes: Notes) -> None:
    """A table of one row or none is fine whatever its columns: it has no duplicates."""
    if (
        config.keys
        or config.candidates.blocks
        or any(field.type in (*WORDED, *SPELLED, *VECTORED, "identifier") for field in config.fields.values())
    ):
        return
    if max((len(column.sample) for column in columns.values()), default=0) <= 1:
        return
    found = "; ".join(
        f"{name}: {notes.comments.get(f'fields.{name}', field.type)}" for name, field in config.fields.items()
    )
    raise InputError(
        f"The table has no comparable column: none holds text, codes or dates ({found or 'it has only an id'}). "
        "If one does, give its type in a config, as in `fields: {name: title}`."
    )
