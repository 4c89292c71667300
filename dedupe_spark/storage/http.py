"""Post JSON to an address that a user has configured."""

import json
import urllib.request
from collections.abc import Mapping
from http.client import HTTPResponse
from typing import Any


def post_json(address: str, document: Any, timeout: float, headers: Mapping[str, str] | None = None) -> HTTPResponse:
    """Send one request. A redirect is an `HTTPError`: urllib would follow it with a GET, and take any key along."""
    headers = {"Content-Type": "application/json", **(headers or {})}
    request = urllib.request.Request(address, json.dumps(document).encode(), headers)
    return urllib.request.build_opener(_NoRedirects).open(request, timeout=timeout)


def kind_of_failure(error: Exception) -> str:
    """Name why a request got no answer, without the error's own text, which may hold a secret."""
    cause = getattr(error, "reason", error)
    return type(cause if isinstance(cause, Exception) else error).__name__


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None
