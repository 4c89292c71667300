"""Loops that numba compiles, for the work that whole-array passes do slowly.

A kernel allocates nothing. It only reads its positional arguments, and writes to its keyword arguments. It never mixes
signed and unsigned 64-bit integers, which numba would turn into a float. A kernel's helpers stand in its
own file, as a change to that file is all that renews the compiled code on disk.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "nogil": True}  # no reference counts, no zero checks
_new_helpers: list[Callable[..., Any]] = []
_kernels: list["Kernel"] = []


class Kernel:
    """Runs as plain Python until its work adds up to some length, so a tiny table waits for no compiler.

    The work of a call is the length of the keyword argument that `counting` names, or else of its first argument.
    """

    def __init__(self, compiled_from: int, counting: str | None, function: Callable[..., Any]) -> None:
        self.compiled_from, self._counting, self._function, self._done = compiled_from, counting, function, 0
        _kernels.append(self)

    def __call__(self, *read: Any, **written: Any) -> Any:
        self._done += len(written[self._counting] if self._counting else read[0])
        if self.is_compiled:
            return self._compiled(*map(_read_only, read), **written)
        with np.errstate(over="ignore"):
            return self._function(*read, **written)

    @property
    def is_compiled(self) -> bool:
        return self._done >= self.compiled_from

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        import numba.extending

        while _new_helpers:
            numba.extending.register_jitable(**_OPTIONS)(_new_helpers.pop())
        try:
            return numba.njit(cache=True, **_OPTIONS)(self._function)
        except RuntimeError:  # there is no folder in which it could keep the code
            return numba.njit(**_OPTIONS)(self._function)


def kernel(compiled_from: int, counting: str | None = None) -> Callable[[Callable[..., Any]], Kernel]:
    return partial(Kernel, compiled_from, counting)


def compile_from_now() -> None:
    """For a process that will make very many small calls."""
    for each in _kernels:
        each._done += each.compiled_from


def helper(function: _Function) -> _Function:
    """Let kernels call this function."""
    _new_helpers.append(function)
    return function


def records_of(**columns: Any) -> np.ndarray:
    """Columns side by side, so that a kernel fetches all that it needs of a row at once, and by name."""
    fields = [(name, column.dtype) for name, column in columns.items()]
    rows = np.empty(len(next(iter(columns.values()))), record_type(fields))
    for name, column in columns.items():
        rows[name] = column
    return rows


def record_type(fields: list[tuple[str, Any]]) -> np.dtype:
    return np.dtype((np.record, np.dtype(fields, align=True)))


def _read_only(argument: Any) -> Any:
    """Each mix of layouts and of writable arrays would be compiled anew."""
    if not isinstance(argument, np.ndarray):
        return argument
    view = np.ascontiguousarray(argument).view()
    view.flags.writeable = False
    return view
