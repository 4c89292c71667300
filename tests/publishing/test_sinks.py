import pytest
from pydantic import ValidationError

from dedupe_spark.config.outputs import OutputConfig
from dedupe_spark.errors import ConfigError
from dedupe_spark.publishing.sinks import check_outputs, packages_for_outputs, spark_settings_for_outputs

URL = "jdbc:postgresql://127.0.0.1/shop"


@pytest.mark.parametrize("url", [f"{URL}?user=ann&password=sesame", "jdbc:mysql://ann:sesame@127.0.0.1/shop"])
def test_a_password_in_the_url_is_refused(url):
    with pytest.raises(ValidationError) as refusal:
        OutputConfig(jdbc={"url": url})
    assert "password_env" in refusal.value.errors()[0]["msg"]
    assert "sesame" not in str(refusal.value)


def test_a_missing_password_is_met_before_spark_starts(monkeypatch):
    monkeypatch.delenv("SHOP_PASSWORD", raising=False)
    with pytest.raises(ConfigError, match="SHOP_PASSWORD"):
        check_outputs([OutputConfig(jdbc={"url": URL, "password_env": "SHOP_PASSWORD"})])


@pytest.mark.parametrize("places", [{}, {"catalog": "a", "delta": "b"}])
def test_an_output_is_one_place(places):
    with pytest.raises(ValidationError, match="exactly one"):
        OutputConfig(**places)


def test_each_output_brings_its_jars():
    outputs = [OutputConfig(delta="s3a://bucket/a"), OutputConfig(delta="b"), OutputConfig(jdbc={"url": URL})]
    groups = [package.split(":")[0] for package in packages_for_outputs(outputs)]
    assert groups == ["io.delta", "org.apache.hadoop", "org.postgresql"]
    assert "Delta" in spark_settings_for_outputs(outputs)["spark.sql.extensions"]
    assert (packages_for_outputs([]), spark_settings_for_outputs([])) == ([], {})
