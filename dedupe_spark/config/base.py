"""What every config section has in common."""

from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """A frozen part of the config that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")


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
