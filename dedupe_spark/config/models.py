"""The config file's sections, in the order of the pipeline. A section left out is inferred or has a default."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from dedupe_spark.config.base import Section
from dedupe_spark.config.input import InputConfig, OneOrMore
from dedupe_spark.config.outputs import OutputConfig
from dedupe_spark.config.publishing import PublishConfig

FieldType = Literal[
    "title", "text", "name", "address", "category", "code", "phone", "email", "url",
    "date", "price", "number", "coordinates", "ignore",
]  # fmt: skip
Probability = Annotated[float, Field(ge=0, le=1)]


class FieldConfig(Section):
    type: FieldType
    columns: OneOrMore = ()  # joined by spaces; by default, the column with the field's name
    keep_order: bool | None = None  # by default, only an address does
    stop_words: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_just_a_type(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value


class OneOf(Section):
    """A list entry that is named by its single key, as in `- exact: [sku]`."""

    @classmethod
    def choices(cls) -> list[str]:
        return list(cls.model_fields)

    @property
    def choice(self) -> str:
        return next(name for name in self.choices() if getattr(self, name))

    @model_validator(mode="after")
    def _makes_one_choice(self) -> Self:
        if sum(bool(getattr(self, name)) for name in self.choices()) != 1:
            raise ValueError(f"give exactly one of {', '.join(self.choices())}")
        return self


class Key(OneOf):
    exact: OneOrMore = ()
    normalised: OneOrMore = ()

    @property
    def fields(self) -> tuple[str, ...]:
        return self.exact or self.normalised

    def __str__(self) -> str:
        return f"{self.choice} key on {' + '.join(self.fields)}"


class BlockPart(Section):
    field: str
    word: Literal["first", "longest"] | None = None
    letters: PositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_just_a_field(cls, value: Any) -> Any:
        return {"field": value} if isinstance(value, str) else value


class Candidates(Section):
    """The numbers left out follow from the size of the table."""

    similar: OneOrMore | None = None
    blocks: tuple[Annotated[tuple[BlockPart, ...], Field(min_length=1)], ...] | None = None
    weighted: bool = True
    bands: int | None = Field(None, ge=1, le=256)
    rows: int | None = Field(None, ge=1, le=16)
    jaccard: float | None = Field(None, gt=0, lt=1)
    window: int | None = Field(None, ge=1, le=1000)
    keep: int | None = Field(None, ge=1, le=1000)
    share_of_best: Probability | None = None

    @model_validator(mode="after")
    def _bands_are_settled_once(self) -> Self:
        if self.jaccard and (self.bands or self.rows):
            raise ValueError("give jaccard, or bands and rows, not both")
        if (self.bands or 1) * (self.rows or 2) > 1000:
            raise ValueError("bands times rows must be at most 1000")
        return self


class Bound(Section):
    """A test of one signal. An unknown signal fails it, unless `or_unknown` is set."""

    at_least: float | None = None
    at_most: float | None = None
    below: float | None = None
    or_unknown: bool = False

    @model_validator(mode="before")
    @classmethod
    def _may_be_just_a_minimum(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Bound) else {"at_least": value}

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if self.at_least is None and self.at_most is None and self.below is None:
            raise ValueError("give at_least, at_most or below")
        return self

    def __str__(self) -> str:
        limits = ((">=", self.at_least), ("<=", self.at_most), ("<", self.below))
        tests = " and ".join(f"{sign} {limit:g}" for sign, limit in limits if limit is not None)
        return f"{tests} or unknown" if self.or_unknown else tests


class Rule(OneOf):
    duplicate: dict[str, Bound] = Field(default_factory=dict)
    review: dict[str, Bound] = Field(default_factory=dict)
    distinct: dict[str, Bound] = Field(default_factory=dict)
    reason: str | None = None

    @classmethod
    def choices(cls) -> list[str]:
        return ["duplicate", "review", "distinct"]

    @property
    def bounds(self) -> dict[str, Bound]:
        return getattr(self, self.choice)

    def __str__(self) -> str:
        return self.reason or ", ".join(f"{signal} {bound}" for signal, bound in self.bounds.items())


class Preference(OneOf):
    most_complete: bool = False
    least_capitals: str | None = None
    longest: str | None = None
    newest: str | None = None
    oldest: str | None = None
    greatest: str | None = None
    least: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_just_a_name(cls, value: Any) -> Any:
        return {value: True} if isinstance(value, str) else value

    @property
    def column(self) -> str | None:
        return None if self.most_complete else getattr(self, self.choice)


class Merge(Section):
    prefer: tuple[Preference, ...] | None = None
    seen_at: str | None = None


class Config(Section):
    input: InputConfig = InputConfig()
    id: str | None = None
    source: str | None = None
    newest_copy: str | None = None
    one_per_source: bool | tuple[str, ...] = False

    fields: dict[str, FieldConfig] = Field(default_factory=dict)
    other_columns: Literal["infer", "ignore"] = "infer"
    keys: tuple[Key, ...] | None = None
    max_count: PositiveInt | Literal["auto", "off"] = "auto"
    candidates: Candidates = Candidates()
    rules: tuple[Rule, ...] | None = None
    threshold: Probability | None = None
    consistency: Literal["every_pair", "average", "off"] | None = None
    merge: Merge = Merge()

    publish: PublishConfig = PublishConfig()
    outputs: tuple[OutputConfig, ...] = ()
    partitions: PositiveInt | None = None

    @property
    def compared(self) -> dict[str, FieldConfig]:
        return {name: field for name, field in self.fields.items() if field.type != "ignore"}

    @property
    def main_title(self) -> str | None:
        return next((name for name, field in self.fields.items() if field.type == "title"), None)

    def columns_of(self, field: str) -> tuple[str, ...]:
        return self.fields[field].columns or (field,)
