"""The tables in `tests/cases` and the shipped samples: mistakes that nobody could dispute."""

import pandas as pd
import pytest

from dedupe_spark.config.loader import load_config
from dedupe_spark.errors import ConfigError
from tests.pipeline.tables import ROOT, case, changed, groups

WITH_NO_CONFIG = """
    exact-copies households twins contacts flats company-numbers companion-papers company-forms chapters event-dates
    job-crossposts phones
""".split()


def sample(name):
    return pd.read_csv(ROOT / f"conf/samples/{name}.csv", dtype=str)


def ids(table, config=None):
    return [[int(table.id[row]) for row in group] for group in groups(table, config)]


# With no headers, nothing tells a job's title from its employer.
@pytest.mark.parametrize(
    ("name", "has_headers"),
    [*((name, True) for name in WITH_NO_CONFIG), *((name, False) for name in WITH_NO_CONFIG if "job" not in name)],
)
def test_a_case_comes_out_right_with_no_config(name, has_headers):
    result = (case(name) if has_headers else case(name).renamed()).measure()
    assert result["precision"] >= 0.95
    assert result["recall"] >= (0.85 if name == "company-forms" else 0.95)


def test_a_careers_page_joins_no_jobs():
    assert case("careers-url").measure(ROOT / "conf/postings.yaml")["f1"] == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [("people", [[1, 2], [8, 9]]), ("companies", [[1, 2], [6, 7], [8, 9]]), ("places", [[1, 2], [4, 5]])],
)
def test_a_shipped_config_gets_its_sample_right(name, expected):
    assert ids(sample(name), ROOT / f"conf/{name}.yaml") == expected


@pytest.mark.parametrize(("name", "expected"), [("people", [[1, 2], [8, 9]]), ("places", [[1, 2], [4, 5]])])
def test_so_does_no_config(name, expected):
    assert ids(sample(name)) == expected


@pytest.mark.parametrize("config", [load_config(ROOT / "conf/people.yaml"), load_config(None)])
def test_one_setting_finds_households(config):
    assert ids(sample("people"), changed(config, people="households")) == [[1, 2, 3], [4, 5], [6, 7]]


def test_households_are_found_from_full_names():
    table = sample("people").assign(name=lambda rows: rows.first_name + " " + rows.last_name)
    table = table.drop(columns=["first_name", "last_name"])
    assert ids(table, {"people": "households"}) == [[1, 2, 3], [4, 5], [6, 7]]


def test_households_need_an_address():
    with pytest.raises(ConfigError, match="households needs a field of type address"):
        groups(sample("people").drop(columns="street"), {"people": "households"})


def test_constant_columns_do_not_join_error_pages_to_a_product():
    table = sample("products")
    assert ids(table.assign(country="Germany", currency="EUR", status="active listing")) == ids(table)
    assert not {14, 15} & {each for group in ids(table) for each in group}
