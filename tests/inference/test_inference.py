import pandas as pd
import pytest
from ruamel.yaml import YAML

from dedupe_spark.datasets import listings
from dedupe_spark.datasets import people as invented
from dedupe_spark.datasets.labelled_sets import pairwise
from dedupe_spark.errors import ConfigError, InputError
from dedupe_spark.inference.notes import Notes, render
from dedupe_spark.pipeline.in_memory import load_table
from tests.pipeline.tables import groups, run, table_of

PEOPLE = invented.people(1500, 0.1, seed=11)
SHOPS = invented.businesses(1000, 0.05, seed=12)
LISTINGS = listings.generate(2000, seed=13)


def anonymous(table):
    table = table.drop(columns="entity")
    return table.rename(columns={name: f"c{at}" for at, name in enumerate(table.columns) if name != "id"})


def types(table, config=None):
    return [field.type for field in load_table(table, config).config.fields.values()]


def test_values_decide_a_columns_type_without_its_name():
    assert types(anonymous(PEOPLE)) == [
        "given_name",
        "family_name",
        "address",
        "category",
        "code",
        "date",
        "phone",
        "email",
    ]
    assert types(anonymous(SHOPS)) == ["organisation", "address", "category", "phone", "category"]
    assert types(anonymous(LISTINGS)) == ["category", "title", "code", "price"]


def test_noise_is_ignored_and_two_columns_of_degrees_are_a_place():
    rows = range(len(LISTINGS))
    table = LISTINGS[["id", "title"]].assign(
        a=[str(row + 1) for row in rows],
        b=[f"2026-03-{row % 28 + 1:02}T{row % 24:02}:15:00Z" for row in rows],
        c=[f"{100 + row / 77:.5f}" for row in rows],
        d=[f"{row / 91:.5f}" for row in rows],
        e=[f"https://shop.example/{row % 900}" for row in rows],
        f=["some words of description " * 9 + str(row) for row in rows],
    )
    fields = load_table(table).config.fields
    expected = {"place": "coordinates", "title": "title", "a": "ignore", "b": "ignore", "e": "url", "f": "text"}
    assert {name: field.type for name, field in fields.items()} == expected
    assert fields["place"].columns == ("d", "c")


def test_a_number_in_which_copies_differ_is_ignored_with_no_header_to_go_by_but_a_size_or_a_year_is_not():
    titles = LISTINGS.title.drop_duplicates()
    table = pd.concat([titles, titles.str.swapcase()], ignore_index=True).rename_axis("id").reset_index()
    rows, things = table.id, table.id % len(titles)
    table = table.assign(a=rows * 7 // 3 % 61, b=36 + things % 11, c=1960 + things % 61).astype(str)
    assert types(table) == ["title", "ignore", "code", "code"]


def test_a_column_is_a_key_only_if_the_others_bear_it_out():
    table = LISTINGS.assign(batch=[f"B{row % 700:06}" for row in range(len(LISTINGS))])
    assert [key.exact for key in load_table(anonymous(table)).config.keys] == [("c2",)]


@pytest.mark.parametrize("table", [PEOPLE, SHOPS, LISTINGS])
def test_the_printed_config_resolves_to_itself(table):
    records = table.drop(columns="entity").rename(columns={table.columns[1]: "no: really, #1"})
    inferred = load_table(records).config
    assert load_table(records, YAML().load(render(inferred, Notes()))).config == inferred


def test_a_partial_config_overrides_only_what_it_names():
    records = SHOPS.drop(columns="entity")
    inferred, partial = load_table(records).config, load_table(records, {"fields": {"kind": "ignore"}}).config
    assert partial.fields["kind"].type == "ignore"
    assert all(partial.fields[name] == inferred.fields[name] for name in ("name", "address", "city", "phone"))
    assert partial.rules == inferred.rules


@pytest.mark.parametrize("table", [PEOPLE, SHOPS, LISTINGS])
def test_no_config_finds_the_duplicates_and_merges_little_when_there_are_none(table):
    assert pairwise(run(anonymous(table))[0], table.entity)["f1"] > 0.9
    singles = table.drop_duplicates("entity")
    assert pairwise(run(anonymous(singles))[0], singles.entity)["rows_merged"] < 0.03


FIVE_ROWS = {
    "people": (
        ["name", "email", "city"],
        [
            ("John Smith", "john.smith@example.org", "Leeds"),
            ("Smith, Jon", "john.smith@example.org", "Leeds"),
            ("Mary Smith", "mary.s@example.org", "Leeds"),
            ("Priya Patel", "priya@example.net", "York"),
            ("Tom Okafor", None, "Hull"),
        ],
    ),
    "swapped names": (
        ["first_name", "last_name", "born"],
        [
            ("Henry", "Lambert", "1984-03-17"),
            ("Lambert", "Henry", "17 March 1984"),
            ("Alice", "Lambert", "1990-11-02"),
            ("Henry", "Moss", "1955-06-30"),
            ("Nadia", "Haddad", "1984-03-17"),
        ],
    ),
    "companies": (
        ["name", "address", "phone"],
        [
            ("Harbour Bakery Ltd", "12 Quay Street", "555-201-7788"),
            ("Harbour Bakery", "12 Quay St.", "(555) 201 7788"),
            ("Harbour Dental", "80 Quay Street", "555-340-1200"),
            ("Elm Florist", "3 Elm Road", "555-918-0044"),
            ("Northside Motors", "410 Mill Lane", None),
        ],
    ),
    "places": (
        ["name", "lat", "lon"],
        [
            ("Springfield", "39.7817", "-89.6501"),
            ("Springfield (Illinois)", "39.7830", "-89.6500"),
            ("Springfield", "42.1015", "-72.5898"),
            ("Salem", "44.9429", "-123.0351"),
            ("Dover", "39.1582", "-75.5244"),
        ],
    ),
    "products": (
        ["title", "price"],
        [
            ("Norvo Kettle 1.7L Stainless", "24.99"),
            ("NORVO kettle 1,7 l stainless steel", "25.49"),
            ("Norvo Kettle 1.0L Stainless", "19.99"),
            ("Norvo Toaster 2 Slice", "29.00"),
            ("Brio Desk Lamp", "18.50"),
        ],
    ),
}


@pytest.mark.parametrize("kind", FIVE_ROWS)
def test_five_rows_fall_back_on_sound_defaults(kind):
    columns, rows = FIVE_ROWS[kind]
    assert groups(table_of(rows, columns)) == [[0, 1]]


def test_a_table_with_no_comparable_column_is_refused():
    with pytest.raises(InputError, match="no comparable column"):
        load_table(pd.DataFrame({"id": ["a", "b", "c"], "row": ["1", "2", "3"], "weight": ["0.123", "4.567", "8.912"]}))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"fields": {"titel": "title"}}, "fields.titel: the input has no column 'titel'. Did you mean 'title'"),
        ({"keys": [{"exact": ["ean"]}]}, "keys.0: the input has no column 'ean'"),
        ({"rules": [{"duplicate": {"scor": 0.9}}]}, "rules.0: there is no signal 'scor'. Did you mean 'score'"),
        ({"fields": {"sku": "ignore"}, "keys": [{"exact": "sku"}]}, "'sku' has the type `ignore`"),
        ({"candidates": {"similar": ["price"]}}, "'price' is a price"),
        ({"one_per_source": True}, "--source"),
    ],
)
def test_a_config_that_does_not_fit_the_table_is_refused(config, message):
    with pytest.raises(ConfigError, match=message):
        load_table(LISTINGS.drop(columns="entity"), config)
