import pytest

from dedupe_spark.config.loader import load_config
from dedupe_spark.errors import ConfigError


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        (path := tmp_path / "config.yaml").write_text(text)
        return load_config(path)

    return load_text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id: a\nfeilds: {}", "line 2: unknown key 'feilds'. Did you mean 'fields'"),
        ("candidates:\n  bands: 4\n  windw: 3", "line 3: unknown key 'candidates.windw'. Did you mean 'window'"),
        ("fields:\n  a: {type: title, stopwords: []}", "line 2: unknown key 'fields.a.stopwords'. .*'stop_words'"),
        ("id: a\nsource: s\nid: b", "line 3: the key 'id' is repeated"),
        ("fields:\n  a: title\n  a: code", "line 3: the key 'a' is repeated"),
        ("fields:\n  a: titel", "line 2: fields.a: must be .*not 'titel'"),
        ("threshold: 88", "line 1: threshold: must be less than or equal to 1"),
        ("rules:\n  - duplicate: {score: 0.9}\n    review: {score: 0.5}", "line 2: rules.0: give exactly one of"),
        ("rules:\n  - duplicate: {score: {}}", "give at_least, at_most or below"),
        ("fields: {a: title", "not valid YAML"),
        ("- id", "a config is a mapping"),
        (
            "a: &a [x, x, x, x, x, x, x, x]\n"
            + "".join(f"{n}: &{n} [{f'*{p}, ' * 9}]\n" for p, n in zip("abcdefgh", "bcdefghi", strict=True)),
            "expands",
        ),
        ("#" * (1 << 20) + "\n", "at most 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_config_is_refused_with_its_place(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_a_missing_config_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.yaml"):
        load_config(tmp_path / "absent.yaml")


def test_words_that_older_yaml_takes_for_booleans_stay_words(load):
    config = load("consistency: off\nfields:\n  no: {type: title, stop_words: [on, NO]}\n  2024: code")
    assert config.consistency == "off"
    assert config.fields["no"].stop_words == ("on", "NO")
    assert config.fields["2024"].type == "code"


def test_an_empty_file_leaves_everything_to_inference(load):
    assert load("# nothing yet\n") == load_config(None)
