"""Fill in a template. Whatever it is given stays text."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dedupe_spark.pages.columns import differing_first
from dedupe_spark.pages.plain_words import plain_reason
from dedupe_spark.values.text import clipped


def render(name: str, view: Mapping[str, Any]) -> str:
    return _templates().get_template(name).render(view)


@cache
def _templates() -> Environment:
    loader = PackageLoader("dedupe_spark.pages")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"n": "{:,}".format, "clip": _clip, "plain": plain_reason, "differing_first": differing_first}
    return templates


def _clip(value: object, most: int = 200) -> str:
    return clipped(str(value), most)
