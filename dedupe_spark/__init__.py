"""Find and merge duplicate records with PySpark. The names in `__all__` are the whole public Python interface."""

from typing import TYPE_CHECKING, Any

from dedupe_spark.errors import ConfigError, DedupeError, InputError

if TYPE_CHECKING:
    from dedupe_spark.api import Links, Result, deduplicate, link, open_run

__all__ = ["ConfigError", "DedupeError", "InputError", "Links", "Result", "deduplicate", "link", "open_run"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that a worker which needs one kernel does not load the whole job.
    if name in __all__:
        from dedupe_spark import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
