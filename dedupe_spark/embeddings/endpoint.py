"""A client for an OpenAI-compatible embeddings endpoint. No message of its own holds the key."""

import json
import os
import re
import urllib.error
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException
from time import sleep, time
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
_MOST_TOKENS, _SPECIAL_TOKENS = 300_000, 2  # in one request, by OpenAI's limit; and around each text
_TRANSIENT = (408, 409, 425, 429)
_REFUSED_INPUT = (400, 413, 422)
_TOO_LONG = re.compile("too (?:long|large)|context (?:length|size)", re.IGNORECASE)  # some servers say so under 500
_SURELY_SHORT, _KEPT_OF_A_LONG_TEXT = 64, 0.75  # characters; and a share
_FAILURES = (OSError, HTTPException, ValueError, KeyError, TypeError, AttributeError)  # no answer, or a wrong one
# With jitter, so that the executors do not return together.
_BACKOFF = tenacity.wait_exponential_jitter(multiplier=_FIRST_WAIT, jitter=_FIRST_WAIT)


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    batch_size: int
    prefix: str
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
        return cls(url, str(settings.model), settings.batch_size or _BATCH_SIZE, settings.prefix or "", key)

    @property
    def identity(self) -> str:
        return f"endpoint:{self.model}" + (f" {self.prefix!r}" if self.prefix else "")

    def batches(self, texts: list[str]) -> Iterator[tuple[Array, Array]]:
        start, texts = 0, [self.prefix + text for text in texts]
        while some := texts[start : start + self.batch_size]:
            # The endpoint's tokenizer is unknown, but none makes more tokens than there are bytes.
            tokens = np.cumsum([len(text.encode()) + _SPECIAL_TOKENS for text in some])
            vectors = self._embedded(some[: max(1, int((tokens <= _MOST_TOKENS).sum()))])
            yield start + np.arange(len(vectors)), vectors
            start += len(vectors)

    def _embedded(self, texts: list[str]) -> Array:
        """An endpoint tells its limit only by refusing. A text is cut by itself, so its vector depends on no other."""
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
            if _may_be_too_long(error) and max(map(len, texts)) > len(self.prefix) + _SURELY_SHORT:
                if (half := len(texts) // 2) > 0:
                    return np.concatenate((self._embedded(texts[:half]), self._embedded(texts[half:])))
                text = texts[0].removeprefix(self.prefix)
                return self._embedded([self.prefix + text[: int(len(text) * _KEPT_OF_A_LONG_TEXT)]])
            name, problem = f"The embeddings endpoint at {urlsplit(self.url).netloc}", self._described(error)
            if _may_pass(error):
                raise DedupeError(f"{name} failed {ATTEMPTS} times in a row, last with {problem}.") from None
            advice = "Check endpoint, model, api_key_env and batch_size."
            raise ConfigError(f"{name} refused: {problem}. {advice}") from None

    def _request(self, texts: list[str]) -> Array:
        headers = {"User-Agent": "dedupe-spark"} | ({"Authorization": f"Bearer {self.key}"} if self.key else {})
        try:
            with post_json(self.url, {"model": self.model, "input": texts}, _TIMEOUT, headers) as response:
                items = json.load(response)["data"]
        except urllib.error.HTTPError as error:
            error.msg = self._excerpt(error)  # the body can be read only once
            raise
        found = {item.get("index", at): item["embedding"] for at, item in enumerate(items)}
        vectors = np.array([found[at] for at in range(len(texts))], float)
        if len(found) != len(texts) or vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError
        return vectors

    def _described(self, error: Exception) -> str:
        if isinstance(error, urllib.error.HTTPError):
            return f"status {error.code} {error.msg}".strip()
        if isinstance(error, OSError | HTTPException):
            return kind_of_failure(error)
        return "an answer that does not hold one vector for each text"

    def _excerpt(self, error: urllib.error.HTTPError) -> str:
        try:
            text = " ".join(error.read(4000).decode(errors="replace").split())
        except (OSError, HTTPException):
            return ""
        return (text.replace(self.key, "***") if self.key else text)[:200]


def _may_be_too_long(error: BaseException) -> bool:
    if not isinstance(error, urllib.error.HTTPError):
        return False
    return error.code in _REFUSED_INPUT or (error.code == 500 and _TOO_LONG.search(error.msg) is not None)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return (error.code >= 500 or error.code in _TRANSIENT) and not _may_be_too_long(error)
    return isinstance(error, _FAILURES)


def _wait(attempt: tenacity.RetryCallState) -> float:
    """The backoff, or as long as the server asked if that is longer."""
    error = attempt.outcome and attempt.outcome.exception()
    asked = _seconds_asked(error.headers) if isinstance(error, urllib.error.HTTPError) else 0
    return max(_BACKOFF(attempt), min(asked, _LONGEST_WAIT))


def _seconds_asked(headers: Message) -> float:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(?:\.\d*)?", value := headers.get(name, "").strip(), re.ASCII):
            return float(value) * seconds
    if not (then := parsedate_tz(headers.get("retry-after", ""))):
        return 0
    now = parsedate_tz(headers.get("date", ""))  # the server's clock, which need not agree with ours
    return mktime_tz(then) - (mktime_tz(now) if now else time())
