"""A client for an OpenAI-compatible embeddings endpoint. No message of its own holds the key."""

import json
import os
import urllib.error
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.client import HTTPException
from time import sleep
from typing import Self
from urllib.parse import urlsplit

import numpy as np
import tenacity

from dedupe_spark.arrays import Array
from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.errors import ConfigError, DedupeError
from dedupe_spark.storage.http import kind_of_failure, post_json

ATTEMPTS = 7
_FIRST_WAIT, _LONGEST_WAIT, _TIMEOUT = 0.5, 60, 120  # seconds
_BATCH_SIZE = 128
_TRANSIENT = (408, 409, 425, 429)
_FAILURES = (OSError, HTTPException, ValueError, KeyError, TypeError, AttributeError)  # no answer, or a wrong one
# With jitter, so that the executors do not return together.
_BACKOFF = tenacity.wait_exponential_jitter(multiplier=_FIRST_WAIT, jitter=_FIRST_WAIT)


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
            vectors = self._with_retries(texts[start : start + self.batch_size])
            yield start + np.arange(len(vectors)), vectors

    def _with_retries(self, texts: list[str]) -> Array:
        retrying = tenacity.Retrying(
            sleep=sleep,
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_wait,
            retry=tenacity.retry_if_exception(_may_pass),
            reraise=True,
        )
        try:
            return retrying(self._request, texts)
        except _FAILURES as error:
            name, problem = f"The embeddings endpoint at {urlsplit(self.url).netloc}", self._described(error)
            if _may_pass(error):
                raise DedupeError(f"{name} failed {ATTEMPTS} times in a row, last with {problem}.") from None
            advice = "Check endpoint, model, api_key_env and batch_size."
            raise ConfigError(f"{name} refused: {problem}. {advice}") from None

    def _request(self, texts: list[str]) -> Array:
        headers = {"User-Agent": "dedupe-spark"} | ({"Authorization": f"Bearer {self.key}"} if self.key else {})
        with post_json(self.url, {"model": self.model, "input": texts}, _TIMEOUT, headers) as response:
            found = {item.get("index", at): item["embedding"] for at, item in enumerate(json.load(response)["data"])}
        vectors = np.array([found[at] for at in range(len(texts))], float)
        if len(found) != len(texts) or vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError
        return vectors

    def _described(self, error: Exception) -> str:
        if isinstance(error, urllib.error.HTTPError):
            return f"status {error.code} {self._excerpt(error)}".strip()
        if isinstance(error, OSError | HTTPException):
            return kind_of_failure(error)
        return "an answer that does not hold one vector for each text"

    def _excerpt(self, error: urllib.error.HTTPError) -> str:
        try:
            text = " ".join(error.read(4000).decode(errors="replace").split())
        except (OSError, HTTPException):
            return ""
        return (text.replace(self.key, "***") if self.key else text)[:200]


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code >= 500 or error.code in _TRANSIENT
    return isinstance(error, _FAILURES)


def _wait(attempt: tenacity.RetryCallState) -> float:
    """The backoff, or as long as the server asked if that is longer."""
    error = attempt.outcome and attempt.outcome.exception()
    asked = error.headers.get("Retry-After", "") if isinstance(error, urllib.error.HTTPError) else ""
    return max(_BACKOFF(attempt), min(int(asked), _LONGEST_WAIT) if asked.isdecimal() else 0)
