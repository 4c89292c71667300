"""`notify`: post how a run ended. A scheduler calls it, since a run that was killed cannot speak for itself."""

import argparse
import json
import os
from typing import Any

from dedupe_spark.errors import ConfigError, DedupeError
from dedupe_spark.publishing import webhook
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


def summary(report: dict[str, Any], output: str) -> str:
    duplicates = report["members"] - report["rows_out"]
    changes = ", ".join(f"{count:,} {change}" for change, count in report.get("changes", {}).items() if count)
    return (
        f"{report['rows_in']:,} rows in, {report['rows_out']:,} out, in {report['seconds']:.0f} s. "
        f"Duplicates merged away: {duplicates:,}. Clusters: {report['clusters']:,}. "
        f"Pairs to review: {report['review_pairs']:,}. Rows rejected: {report['rejected']:,}.\n"
        + (f"Clusters since the previous run: {changes or 'the same'}.\n" if "changes" in report else "")
        + f"Output: {output.rstrip('/')}/runs/{report['run_id']}"
    )


def success(report: dict[str, Any], output: str) -> str:
    return f"dedupe-spark published run {report['run_id']}.\n{summary(report, output)}"


def failure(run_id: str, output: str, cause: str) -> str:
    return f"dedupe-spark failed: run {run_id} was not published in {output}.\n{cause}"


def refusal(failed_gates: list[str]) -> str:
    return f"Refused to publish: {'; '.join(failed_gates)}."
