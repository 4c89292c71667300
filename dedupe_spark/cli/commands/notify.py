"""`notify`: post how a run ended. A scheduler calls it, since a run that was killed cannot speak for itself."""

import argparse
import json
import os

from dedupe_spark.errors import ConfigError, DedupeError
from dedupe_spark.publishing import webhook
from dedupe_spark.publishing.messages import failure, refusal, success
from dedupe_spark.publishing.output import Output, check_run_id
from dedupe_spark.spark.session import start_session
from dedupe_spark.storage.files import Storage, packages_for


def notify(arguments: argparse.Namespace) -> None:
    check_run_id(arguments.run_id)
    if not os.environ.get(webhook.ADDRESS_VARIABLE, "").strip():
        raise ConfigError(f"Set {webhook.ADDRESS_VARIABLE} to the webhook's address.")
    storage = Storage(start_session("local[1]", "1g", packages=packages_for(arguments.output)))
    output = Output(storage, arguments.output)
    path = f"{output.run(arguments.run_id).path}/report.json"
    report = json.loads(storage.read_text(path)) if storage.exists(path) else {}
    if arguments.run_id in output.published_runs():
        message = success(report, arguments.output) if report else f"dedupe-spark published run {arguments.run_id}."
    else:
        cause = refusal(report["refused"]) if report.get("refused") else "See the scheduler's log for the cause."
        message = failure(arguments.run_id, arguments.output, cause)
    print(message)
    if not webhook.post(message):
        raise DedupeError("The message was not delivered.")
