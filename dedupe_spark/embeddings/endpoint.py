"""A client for an OpenAI-compatible embeddings endpoint. No message of its own holds the key."""

import json
import os
import random
import urllib.error
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.client import HTTPException
from time import sleep
from typing import Self
from urllib.parse import urlsplit

import numpy as np

from dedupe_spark.arrays import Array
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.errors import ConfigError, DedupeError

ATTEMPTS = 7
_FIRST_WAIT, _LONGEST_WAIT, _TIMEOUT = 0.5, 60, 120  # seconds
_BATCH_SIZE = 128
_TRANSIENT = (408, 409, 425, 429)


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    batch_size: int
    key: str | None = field(repr=False)

    @classmethod
    def of(cls, name: str, settings: FieldConfig) -> Self:
        key = os.environ.get(settings.api_key_env, "").strip() if settings.api_key_env else None
        if key is not None and not (key and key.isascii() and key.isprintable()):
            raise ConfigError(
                f"fields.{name}.api_key_env: set the environment variable {settings.api_key_env} to the key"
            )
        parts = urlsplit(str(settings.endpoint))
        url = parts._replace(path=parts.path.rstrip("/").removesuffix("/embeddings") + "/embeddings").geturl()
        return cls(url, str(settings.model), settings.batch_size or _BATCH_SIZE, key)

    @property
    def identity(self) -> str:
        return f"endpoint:{self.model}"

    def batches(self, texts: list[str]) -> Iterator[tuple[Array, Array]]:
        for start in range(0, len(texts), self.batch_size):
            vectors = self._patiently(texts[start : start + self.batch_size])
            yield start + np.arange(len(vectors)), vectors

    def _patiently(self, texts: list[str]) -> Array:
        name, wait = f"The embeddings endpoint at {urlsplit(self.url).netloc}", 0.0
        for attempt in range(ATTEMPTS):
            sleep(wait)
            wait = _FIRST_WAIT * 2**attempt * random.uniform(0.5, 1)  # so that the executors do not return together
            try:
                return self._request(texts)
            except urllib.error.HTTPError as error:
                problem = f"status {error.code} {self._excerpt(error)}".strip()
                if error.code < 500 and error.code not in _TRANSIENT:
                    raise ConfigError(
                        f"{name} refused: {problem}. Check endpoint, model, api_key_env and batch_size."
                    ) from None
                if (asked := error.headers.get("Retry-After", "")).isdecimal():
                    wait = max(wait, min(int(asked), _LONGEST_WAIT))
            except (OSError, HTTPException) as error:
                cause = getattr(error, "reason", error)
                problem = type(cause if isinstance(cause, Exception) else error).__name__
            except (ValueError, KeyError, TypeError, AttributeError):
                problem = "an answer that does not hold one vector for each text"
        raise DedupeError(f"{name} failed {ATTEMPTS} times in a row, last with {problem}.")

    def _request(self, texts: list[str]) -> Array:
        body = json.dumps({"model": self.model, "input": texts}).encode()
        headers = {"Content-Type": "application/json", "User-Agent": "dedupe-spark"}
        headers |= {"Authorization": f"Bearer {self.key}"} if self.key else {}
        opener = urllib.request.build_opener(_NoRedirects)
        with opener.open(urllib.request.Request(self.url, body, headers), timeout=_TIMEOUT) as response:
            found = {item.get("index", at): item["embedding"] for at, item in enumerate(json.load(response)["data"])}
        vectors = np.array([found[at] for at in range(len(texts))], float)
        if len(found) != len(texts) or vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError
        return vectors

    def _excerpt(self, error: urllib.error.HTTPError) -> str:
        try:
            text = " ".join(error.read(4000).decode(errors="replace").split())
        except (OSError, HTTPException):
            return ""
        return (text.replace(self.key, "***") if self.key else text)[:200]


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would carry the key to the other host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None
