import pytest

from dedupe_spark.cli import main
from dedupe_spark.publishing.webhook import post


def test_text_from_the_data_stays_text(webhook):
    assert post('<!channel> & <http://127.0.0.1|"click">')
    [message] = webhook.posts
    assert message["text"] == '&lt;!channel&gt; &amp; &lt;http://127.0.0.1|"click"&gt;'
    assert (message["mrkdwn"], message["blocks"][0]["text"]["type"]) == (False, "plain_text")


@pytest.mark.parametrize("status", [302, 500])
def test_a_refused_post_is_a_warning_without_the_address(webhook, caplog, status):
    webhook.status = status
    assert not post("done")
    assert f"status {status}" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize("address", ["hooks/s3cret", "http://127.0.0.1:port/s3cret"])
def test_a_malformed_address_is_not_logged(monkeypatch, caplog, address):
    monkeypatch.setenv("DEDUPE_SPARK_WEBHOOK_URL", address)
    monkeypatch.setenv("no_proxy", "*")
    assert not post("done")
    assert "could not post" in caplog.text
    assert "s3cret" not in caplog.text


def test_a_failed_run_posts_its_cause(webhook, tmp_path):
    assert main(["run", str(tmp_path / "absent.csv"), "--output", str(tmp_path / "out"), "--run-id", "monday"]) == 2
    [message] = webhook.posts
    assert "run monday was not published" in message["text"]
    assert "absent.csv" in message["text"]
