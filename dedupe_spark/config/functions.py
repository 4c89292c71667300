"""A user's own function, which a config names by its import path."""

import pickle
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import cloudpickle
from pydantic import AfterValidator, BeforeValidator

from dedupe_spark.errors import ConfigError

_unpickled = lru_cache(8)(pickle.loads)


class ImportPath(str):
    """`module:function`. Sent to a worker, it takes along any code that is not installed."""

    _carried: bytes | None = None

    def load(self) -> Callable[..., Any]:
        """Raises ConfigError if there is no such function. The working directory is searched last."""
        if self._carried:
            with suppress(ImportError):  # it needs more of its module than could be carried
                return _unpickled(self._carried)
        if "" not in sys.path and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            function = pkgutil.resolve_name(self)
        except Exception as error:  # importing runs the user's code
            raise ConfigError(
                f"cannot import the function {self}: {type(error).__name__}: {error}. Put its module in the working "
                "directory or on PYTHONPATH."
            ) from None
        if not callable(function):
            raise ConfigError(f"{self} is a {type(function).__name__}, not a function.")
        return function

    def __reduce__(self) -> tuple[Any, ...]:
        return ImportPath, (str(self),), {"_carried": self._carried or _pickled(self.load())}


def _pickled(function: Callable[..., Any]) -> bytes | None:
    package = sys.modules.get((getattr(function, "__module__", None) or "").partition(".")[0])
    installed = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    with ExitStack() as undo, suppress(pickle.PicklingError, TypeError):  # then the worker imports it
        if package and not (getattr(package, "__file__", None) or "").startswith(installed):
            cloudpickle.register_pickle_by_value(package)
            undo.callback(cloudpickle.unregister_pickle_by_value, package)
        return cloudpickle.dumps(function)
    return None


def _path_of(given: Any) -> Any:
    """From Python, a function may stand for its path."""
    if not callable(given):
        return given
    if "<" in (name := getattr(given, "__qualname__", "<")):
        raise ValueError("must be a function at the top of a module or a notebook, so that it has an import path")
    return f"{given.__module__}:{name}"


def _checked(path: str) -> ImportPath:
    if (
        path.count(":") > 1
        or len(parts := path.replace(":", ".").split(".")) < 2
        or not all(map(str.isidentifier, parts))
    ):
        raise ValueError("must be an import path, such as my_module:my_function")
    return ImportPath(path)


Function = Annotated[str, BeforeValidator(_path_of), AfterValidator(_checked)]


def load_function(path: str) -> Callable[..., Any]:
    return (path if isinstance(path, ImportPath) else ImportPath(path)).load()
