"""Post a message to a Slack-style incoming webhook. Its address is a secret, so no error's own text is logged."""

import json
import os
import urllib.error
import urllib.request
from http.client import HTTPException

from dedupe_spark.progress import log

ADDRESS_VARIABLE = "DEDUPE_SPARK_WEBHOOK_URL"
_TIMEOUT_SECONDS = 10
_MOST_CHARACTERS = 2900  # Slack refuses a section of more than 3,000


def post(message: str) -> bool:
    """Whether the message arrived, or no webhook is set. A failure is only a warning."""
    if not (address := os.environ.get(ADDRESS_VARIABLE, "").strip()):
        return True
    if (problem := _send(address, _payload(message.replace(address, "***")))) is not None:
        log.warning("warning: could not post to the webhook in %s: %s", ADDRESS_VARIABLE, problem)
    return problem is None


def _payload(message: str) -> bytes:
    """Plain text, so that a value from the data cannot become a mention, a link or markup."""
    message = message[:_MOST_CHARACTERS]
    escaped = message.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    section = {"type": "section", "text": {"type": "plain_text", "text": escaped[:_MOST_CHARACTERS], "emoji": False}}
    fields = {"text": escaped, "blocks": [section], "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return json.dumps(fields).encode()


def _send(address: str, payload: bytes) -> str | None:
    if not address.lower().startswith(("https://", "http://")):
        return "its address must start with https:// or http://"
    try:
        request = urllib.request.Request(address, payload, {"Content-Type": "application/json"})
        urllib.request.build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS).close()
    except urllib.error.HTTPError as error:
        return f"it answered with status {error.code}"
    except (OSError, ValueError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        return type(cause if isinstance(cause, Exception) else error).__name__
    return None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow one with a GET, and so report success for a message that nobody got."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None
