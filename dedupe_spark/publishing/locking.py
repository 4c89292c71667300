"""One run at a time in an output folder. A run that dies leaves nothing to unlock by hand."""

import contextlib
import hashlib
import itertools
import secrets
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator

import filelock

from dedupe_spark.errors import DedupeError
from dedupe_spark.spark.jvm import JvmError
from dedupe_spark.storage.files import Storage

_BEAT_SECONDS = 3.0
_BEATS_UNTIL_DEAD = 15
_BEATS_UNTIL_DEAD_HERE = 2  # for a claim whose owner would hold this machine's lock if it lived


@contextlib.contextmanager
def locked(storage: Storage, output: str) -> Iterator[Callable[[], None]]:
    """Yields a function that raises if the lock has been lost.

    The operating system's lock answers at once, but on some mounts it holds on one machine only, and nothing says so.
    So there is always a lease too.
    """
    storage.make_folder(output)
    with contextlib.ExitStack() as held:
        is_alone_here = False
        if (local := storage.local_path(output)) is not None:
            try:
                held.enter_context(filelock.FileLock(local / ".lock", timeout=0, fallback_to_soft=False).acquire())
                is_alone_here = True
            except filelock.Timeout:
                raise _busy(output) from None
            except OSError:
                pass  # some mounted file systems have no locks
        yield held.enter_context(Lease(storage, output, is_alone_here=is_alone_here)).confirm


class Lease:
    """A lock that holds on any store: a claim file that its owner keeps rewriting.

    A run goes ahead only when it sees no claim but its own. A claim that stops changing is a dead run's, so no two
    clocks need agree.
    """

    def __init__(
        self, storage: Storage, output: str, beat_seconds: float = _BEAT_SECONDS, *, is_alone_here: bool = False
    ) -> None:
        self._storage, self._output, self._beat_seconds = storage, output, beat_seconds
        self._ending = f"-{_this_machine()}.claim" if is_alone_here else None
        self._folder = f"{output}/.claims"
        self._name = f"{time.time_ns():020}-{secrets.token_hex(4)}{self._ending or '.claim'}"
        self._is_held, self._stop = False, threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> "Lease":
        self._storage.write_text(f"{self._folder}/{self._name}", "waiting")
        self._heart.start()
        try:
            self._wait_for_lock()
        except BaseException:
            self.__exit__()
            raise
        self._is_held = True
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._heart.join()
        with contextlib.suppress(OSError, JvmError):  # a claim left behind goes stale
            self._storage.delete(f"{self._folder}/{self._name}")

    def confirm(self) -> None:
        """A run that stalled in the middle of a beat writes its claim anew, so a rival that holds counts too."""
        claims = self._claims()
        rivals = (self._text_of(name) or "" for name in claims if name != self._name)
        if not self._heart.is_alive() or self._name not in claims or any(each.startswith("holding") for each in rivals):
            raise DedupeError(f"This run stalled, and another took over {self._output}. Nothing was published.")

    def _wait_for_lock(self) -> None:
        first_seen: dict[str, tuple[str, float]] = {}
        while rivals := [name for name in self._claims() if name != self._name]:
            for name in rivals:
                if (text := self._text_of(name)) is None:
                    continue
                earlier_text, since = first_seen.setdefault(name, (text, time.monotonic()))
                beats = _BEATS_UNTIL_DEAD_HERE if self._ending and name.endswith(self._ending) else _BEATS_UNTIL_DEAD
                if text != earlier_text:
                    if text.startswith("holding") or name < self._name:
                        raise _busy(self._output)
                    del first_seen[name]  # a later rival, which will give way
                elif time.monotonic() - since > beats * self._beat_seconds:
                    with contextlib.suppress(OSError, JvmError):
                        self._storage.delete(f"{self._folder}/{name}")
            time.sleep(self._beat_seconds / 3)

    def _text_of(self, claim: str) -> str | None:
        with contextlib.suppress(OSError, JvmError):  # it may have gone since the listing
            return self._storage.read_text(f"{self._folder}/{claim}")
        return None

    def _claims(self) -> list[str]:
        return [name for name in self._storage.list_names(self._folder) if name.endswith(".claim")]

    def _beat(self) -> None:
        for beat in itertools.count():
            if self._stop.wait(self._beat_seconds):
                return
            with contextlib.suppress(OSError, JvmError):  # one missed beat is harmless
                if self._name not in self._claims():
                    return
                role = "holding" if self._is_held else "waiting"
                self._storage.write_text(f"{self._folder}/{self._name}", f"{role} {beat}")


def _this_machine() -> str:
    return hashlib.sha256(f"{socket.gethostname()} {uuid.getnode()}".encode()).hexdigest()[:12]


def _busy(output: str) -> DedupeError:
    return DedupeError(f"Another run is writing to {output}. This one changed nothing; try again when that one ends.")
