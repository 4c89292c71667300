"""A value that steps read on every executor. It travels in their closure, as Spark Connect has no broadcasts."""

import pickle
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa


class Shared:
    """Packed once however many steps carry it, and unpacked only by a task that reads it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @cached_property
    def _packed(self) -> tuple[bytes, int]:
        pickled = pickle.dumps(self.value, pickle.HIGHEST_PROTOCOL)
        return pa.compress(pickled, "zstd", asbytes=True), len(pickled)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Received, self._packed


class _Received:
    def __init__(self, compressed: bytes, size: int) -> None:
        self._compressed, self._size = compressed, size

    @cached_property
    def value(self) -> Any:
        return _unpacked(self._compressed, self._size)


@lru_cache(1)
def _unpacked(compressed: bytes, size: int) -> Any:
    """A worker's next task most often reads the same."""
    return pickle.loads(pa.decompress(compressed, size, "zstd"))
