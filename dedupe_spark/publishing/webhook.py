"""Post a message to a Slack-style incoming webhook. Its address is a secret, so no error's own text is logged."""

import os
import urllib.error
from http.client import HTTPException
from typing import Any

from dedupe_spark.progress import log
from dedupe_spark.storage.http import kind_of_failure, post_json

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


def _payload(message: str) -> dict[str, Any]:
    """Plain text, so that a value from the data cannot become a mention, a link or markup."""
    message = message[:_MOST_CHARACTERS]
    escaped = message.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    section = {"type": "section", "text": {"type": "plain_text", "text": escaped[:_MOST_CHARACTERS], "emoji": False}}
    return {"text": escaped, "blocks": [section], "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _send(address: str, payload: dict[str, Any]) -> str | None:
    if not address.lower().startswith(("https://", "http://")):
        return "its address must start with https:// or http://"
    try:
        post_json(address, payload, _TIMEOUT_SECONDS).close()
    except urllib.error.HTTPError as error:
        return f"it answered with status {error.code}"
    except (OSError, ValueError, HTTPException) as error:
        return kind_of_failure(error)
    return None
