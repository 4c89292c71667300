"""`report.html` and `review.html`: single files that need no server or network, whatever the table's size."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dedupe_spark.config.models import Config
from dedupe_spark.pages.report import report_view
from dedupe_spark.pages.review import review_view
from dedupe_spark.publishing.stored_run import StoredRun
from dedupe_spark.storage.workspace import Folder
from dedupe_spark.values.text import clipped


def write_pages(run: StoredRun, report: dict[str, Any], earlier: Sequence[dict[str, Any]]) -> None:
    """`earlier` has the `trend_entry` of earlier runs, oldest first."""
    _write(run.folder, "report.html", report_view(run, report, earlier))
    write_review(run.folder, run.config, run.columns.names, report)


def write_review(folder: Folder, config: Config, columns: Sequence[str], report: dict[str, Any]) -> None:
    _write(folder, "review.html", review_view(folder, config, columns, report))


def _write(folder: Folder, name: str, view: dict[str, Any]) -> None:
    folder.storage.write_text(f"{folder.path}/{name}", _templates().get_template(name).render(view))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"n": "{:,}".format, "clip": lambda text, most=200: clipped(str(text), most)}
    return templates
