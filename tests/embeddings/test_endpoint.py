import sys

import pandas as pd
import pytest

from dedupe_spark.config.fields import FieldConfig
from dedupe_spark.embeddings import endpoint
from dedupe_spark.embeddings.stage import embed
from dedupe_spark.errors import ConfigError, DedupeError
from dedupe_spark.features.raw import raw_name
from dedupe_spark.pipeline.in_memory import load_table
from dedupe_spark.progress import Progress
from dedupe_spark.spark.work_area import WorkArea
from dedupe_spark.storage.files import Storage
from dedupe_spark.storage.folder import Folder
from tests.embeddings.stand_in import serving
from tests.pipeline.tables import groups, table_of


@pytest.fixture
def server():
    with serving() as running:
        yield running


def config_for(server, **keys):
    address = f"http://127.0.0.1:{server.server_port}/v1"
    meaning = {"type": "embedding", "columns": ["name"], "model": "letters", "endpoint": address, "batch_size": 2}
    fields = {"meaning": meaning | {"api_key_env": "TEST_KEY"}}
    return {"fields": fields, "other_columns": "ignore", "rules": [{"duplicate": {"meaning": 0.99}}], **keys}


def names(*texts):
    return table_of(texts, ["name"])


def test_each_text_is_sent_once_in_batches(server):
    table = names("listen", "bay", "silent", "listen", None, "dive", "gift")
    assert groups(table, config_for(server, exclude=[{"name": "gift"}])) == [[0, 2, 3]]
    assert server.batches == [["bay", "dive"], ["listen", "silent"]]


def test_it_retries_with_longer_waits(server):
    server.statuses = [500, "empty", 503, 429]
    assert groups(names("listen", "silent"), config_for(server)) == [[0, 1]]
    assert server.waits == sorted(server.waits)
    assert (len(server.waits), server.waits[-1]) == (4, 9)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "2500", "Retry-After": "3"}, 2.5),
        ({"Retry-After": "7.25"}, 7.25),
        ({"Retry-After": "Wed, 21 Oct 2026 07:28:20 GMT", "Date": "Wed, 21 Oct 2026 07:28:00 GMT"}, 20),
        ({"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, 60),
    ],
)
def test_it_waits_as_long_as_the_endpoint_asks_up_to_a_minute(server, headers, seconds):
    server.statuses, server.when_busy = [429], headers
    groups(names("listen", "silent"), config_for(server))
    assert server.waits == [seconds]


def test_a_request_stays_under_the_limit_on_tokens(server):
    """OpenAI takes 300,000 tokens in a request, and no tokenizer makes more than one of a byte."""
    settings = config_for(server)["fields"]["meaning"] | {"batch_size": 2048, "prefix": "query: "}
    texts = [f"{at} {'語' * 2500}" for at in range(100)]
    positions = [
        at for some, _ in endpoint.Endpoint.of("meaning", FieldConfig(**settings)).batches(texts) for at in some
    ]
    assert positions == list(range(100))
    assert [text for batch in server.batches for text in batch] == [f"query: {text}" for text in texts]
    assert 250_000 < max(len("".join(batch).encode()) for batch in server.batches) < 300_000


@pytest.mark.parametrize("status", [400, 413, 422, 500])
def test_a_text_past_the_endpoints_limit_is_cut_whatever_else_is_in_its_batch(server, status):
    server.longest, server.if_too_long = 300, status
    long = "listen " * 500
    table = names("listen", long, "bay", long + "again", "b" * 300)
    assert groups(table, config_for(server)) == [[0, 1, 3]]
    sent = {text for batch in server.batches for text in batch}
    assert {"listen", "bay", "b" * 300} < sent
    server.batches.clear()
    groups(names(long, "other"), config_for(server))
    [cut] = {text for batch in server.batches for text in batch} - {"other"}
    assert cut in sent
    assert len(cut) > 200
    assert server.waits == []


def test_a_request_that_is_refused_at_any_length_is_a_mistake_in_the_config(server):
    server.statuses = [400] * 100
    with pytest.raises(ConfigError, match="refused: status 400"):
        groups(names("listen " * 500, "bay"), config_for(server))
    assert len(server.statuses) > 75


def test_an_endpoint_that_keeps_failing_fails_the_run(server):
    server.statuses = [503] * 20
    with pytest.raises(DedupeError, match="failed 7 times in a row, last with status 503") as error:
        groups(names("a", "b"), config_for(server))
    assert error.value.exit_status == 1


def test_a_refused_key_is_not_retried_or_shown(server, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "wrong-secret")
    with pytest.raises(ConfigError, match="status 401") as error:
        groups(names("a", "b"), config_for(server))
    assert "wrong-secret" not in str(error.value)
    assert server.waits == []
    monkeypatch.delenv("TEST_KEY")
    with pytest.raises(ConfigError, match="set the environment variable TEST_KEY"):
        groups(names("a", "b"), config_for(server))


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[embeddings\]'"):
        groups(names("a", "b"), {"fields": {"name": {"type": "embedding", "model": "any"}}})


def test_the_cache_keeps_what_was_paid_for_and_drops_what_is_gone(server, spark, tmp_path):
    config = load_table(names("a"), config_for(server)).config

    def night(texts, partitions):
        server.batches.clear()
        frame = spark.createDataFrame(list(enumerate(texts)), f"record_hash long, {raw_name('name')} string").coalesce(
            1
        )
        embedded = embed(
            WorkArea(spark, partitions=partitions), frame, config, Folder(Storage(spark), str(tmp_path)), Progress()
        )
        for _ in range(2):  # as when a later task runs again, which must cost no further request
            assert embedded.dropna().count() == len(texts)
        return sorted(text for batch in server.batches for text in batch)

    server.statuses = [200, 400]
    with pytest.raises(ConfigError, match="The 2 vectors made so far are cached"):
        night("abcd", 1)
    assert night("bcd", 2) == ["c", "d"]
    (version,) = (path for path in (tmp_path / "vectors").iterdir() if path.is_dir())
    assert sorted(key[-1] for key in pd.read_parquet(version).key) == ["b", "c", "d"]
