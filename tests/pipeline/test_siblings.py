"""Siblings stay apart and identical rows merge, with no config, in any shape of the same facts."""

import random
from itertools import product

import pytest

from dedupe_spark.datasets import changes, listings, people
from dedupe_spark.datasets.families import families
from dedupe_spark.datasets.labelled_sets import LabelledSet, pairwise
from dedupe_spark.errors import ConfigError
from dedupe_spark.inference.judge import BIAS, LOWERING, RAISING, shipped_judge
from dedupe_spark.pipeline.in_memory import load_table
from tests.pipeline.tables import case, groups, pairs_of, run, table_of

# Each with the columns that can be written as one.
CASES = {
    "variant-columns": ["name", "colour", "size"],
    "wine-vintages": ["wine", "vintage"],
    "flavours": ["descrizione", "formato"],
    "product-grid": ["name", "capacity"],
    "track-versions": ["title", "artist"],
    "film-remakes": ["title", "year"],
    "errata": ["volume", "pages"],
    "recurring-payments": ["description", "amount"],
    "chain-branches": ["address", "city", "zip"],
    "fathers-sons": ["address", "city"],
    "split-birth-dates": ["first_name", "last_name"],
    "placeholder-people": ["address", "city"],
    "many-copies": ["title", "sku"],
    "moved-house": ["first_name", "last_name"],
}
SHAPES = {
    "renamed": lambda labelled: labelled.renamed(),
    "joined": lambda labelled: changes.with_columns_joined(labelled, CASES[labelled.name]),
    "junk": changes.with_junk,
}


def lost(table, config=None):
    return 1 - len(set(run(table, config)[0])) / len(table)


@pytest.mark.parametrize("name", CASES)
def test_a_case_of_siblings_comes_out_right(name):
    result = case(name).measure()
    assert result["precision"] >= 0.95
    assert result["recall"] >= 0.9


MISSES = pytest.mark.xfail(reason="docs/benchmarks.md, 'Where it is weak': reordered titles in a grid", strict=True)
KNOWN = {("product-grid", "joined"): MISSES}


@pytest.mark.parametrize(
    ("name", "shape"), [pytest.param(*each, marks=KNOWN.get(each, ())) for each in product(CASES, SHAPES)]
)
def test_the_same_facts_in_another_shape_give_the_same_result(name, shape):
    assert SHAPES[shape](case(name)).measure()["f1"] >= case(name).measure()["f1"] - 0.05


@pytest.mark.parametrize(("name", "column"), [("recurring-payments", "date"), ("contacts", "birth_date")])
@pytest.mark.parametrize("has_headers", [True, False])
def test_so_does_a_date_in_three_columns(name, column, has_headers):
    split = changes.with_date_split(case(name), column)
    assert (split if has_headers else split.renamed()).measure()["f1"] >= case(name).measure()["f1"] - 0.05


@pytest.mark.parametrize("name", CASES)
def test_a_clean_list_loses_next_to_nothing(name):
    assert lost(case(name).thinned(0).records) <= 0.011


@pytest.mark.parametrize("has_headers", [True, False])
def test_rows_that_are_mostly_blank_stay_apart(has_headers):
    assert lost((case("mostly-blank") if has_headers else case("mostly-blank").renamed()).records) <= 0.002


def test_invented_clean_lists_of_any_subject_lose_little():
    shares = sorted(lost(families(150, seed, duplicates=0).drop(columns="entity")) for seed in range(5000, 5030))
    assert shares[26] <= 0.01


@pytest.mark.parametrize(("name", "column"), [("wine-vintages", "region"), ("film-remakes", "director")])
def test_a_row_with_another_real_value_is_a_sibling(name, column):
    result = changes.with_siblings(case(name), column).measure()
    assert result["precision"] >= 0.9
    assert result["recall"] >= 0.9


def test_siblings_are_published_with_the_fact_that_parts_them():
    labelled = case("wine-vintages")
    pairs, rows = pairs_of(run(labelled.records)[1]), labelled.rows.set_index("id")
    by_year = pairs[(pairs.verdict == "sibling") & (pairs.reason == "they differ in vintage")]
    assert len(by_year) > 50
    assert (by_year.left_id.map(rows.vintage) != by_year.right_id.map(rows.vintage)).all()
    assert "distinct" not in set(pairs.verdict)


def shirts(*more):
    names = [
        f"{brand} Hemd {cut}" for brand, cut in product(("Weserland", "Havelberg", "Isartal"), ("Leinen", "Flanell"))
    ]
    return table_of([*product(names, ("38", "40", "42")), *more], ["artikel", "weite"])


def test_a_record_that_fits_two_siblings_equally_joins_neither():
    assert groups(shirts(("Weserland Hemd Leinen", None))) == []


def test_a_fact_counts_in_the_title_as_in_its_column():
    rows = [(f"{name} Honig", size) for name in ("Lindenhof", "Heidetal", "Almgold") for size in ("250 g", "500 g")]
    table = table_of(
        [*rows[:5], ("Almgold Honig 500 g", None), ("Heidetal Honig 500 g", None), ("Kaffee", "500 g")], ["a", "b"]
    )
    config = {"distinguishing": ["b"], "rules": [{"duplicate": {"a_token_set": 1}}]}
    assert groups(table, config) == [[3, 6]]


def test_a_list_of_options_is_no_agreement():
    options = '["Rubin", "Jade", "Onyx", "Opal"]'
    names = [
        f"{brand} Seidentuch {colour}"
        for brand in ("Marenta", "Velluto", "Corsini")
        for colour in options[2:-2].split('", "')
    ]
    assert groups(table_of([(name, options[:-1] + f', "{name[:4]}"]') for name in names], ["titel", "optionen"])) == []


GRID = case("product-grid")


@pytest.mark.parametrize("kind", ["code", "category"])
@pytest.mark.parametrize("role", ["identifies", None])
def test_to_declare_a_column_never_does_worse_than_silence(kind, role):
    config = {"fields": {"capacity": {"type": kind, "role": role}}}
    assert GRID.measure(config)["f1"] >= GRID.measure()["f1"]
    assert lost(GRID.thinned(0).records, config) == 0


@pytest.mark.parametrize(
    ("kind", "values"),
    [("date", ("2026-05-06", "2026-05-07")), ("code", ("1000gb", "2000gb")), ("code", ("AB1234XY", "AB2234XY")),
     ("category", ("Deep Sea Blue", "Deep Sea Green"))],
)  # fmt: skip
def test_two_values_of_a_field_that_identifies_never_merge(kind, values):
    table = table_of([("Harwell Garden Supplies Monthly", value) for value in (*values, *values)], ["title", "own"])
    assert groups(table, {"fields": {"own": {"type": kind, "role": "identifies"}}}) == [[0, 2], [1, 3]]


@pytest.mark.parametrize("by", [["brand"], ["size"], ["brand", "Colour"], ["price"]])
def test_by_says_what_one_thing_is(by):
    table = case("variant-columns").records.replace("", "none given")
    keys = table[[name.lower() for name in by]].apply(lambda column: column.str.lower()).agg("|".join, axis=1)
    assert pairwise(run(table, {"by": by})[0], keys)["f1"] == 1


def test_by_compares_its_columns_as_usual_and_no_others():
    table = case("variant-columns").records
    assert set(load_table(table, {"by": ["name"]}).config.compared) == {"name"}
    with pytest.raises(ConfigError, match="by: the input has no column 'nmae'"):
        load_table(table, {"by": ["nmae"]})


@pytest.mark.parametrize("more", [{}, {"rules": []}, {"distinguishing": []}, {"within": ["shop"]}])
def test_by_holds_whatever_else_the_config_says(more):
    times = ("2024-01-01 10:00:05", "2024-01-01 18:00:09", "2024-01-01 10:00:05")
    rows = [*(("Acme Bolt", time, "north") for time in times), ("Zed Nut", times[0], "south")]
    table, config = table_of(rows, ["name", "created_at", "shop"]), {"by": ["name", "created_at"], **more}
    assert groups(table, config) == groups(table, load_table(table, config).config) == [[0, 2]]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"by": ["wine"], "keys": [{"exact": "vintage"}]}, "by: only wine .* keys.0 relies on 'vintage'"),
        ({"distinguishing": [{"field": "vintage", "same_origin": True}]}, "needs to know each record's origin"),
    ],
)
def test_a_config_that_cannot_be_obeyed_is_refused(config, cause):
    with pytest.raises(ConfigError, match=cause):
        load_table(case("wine-vintages").records, config)


@pytest.mark.parametrize("config", [None, {"by": ["name", "sku"]}, {"distinguishing": ["sku"]}])
def test_the_next_code_in_a_series_is_no_slip_of_one_that_stands_twice(config):
    rows = [("Acme Bolt", "AB-10001"), ("Acme Bolt", "AB-10001"), ("Acme Bolt", "AB-10002"), ("Zed Nut", "ZN-55501")]
    assert groups(table_of(rows, ["name", "sku"]), config) == [[0, 1]]


def test_the_shipped_judge_weighs_each_trait_in_its_direction():
    for weights in shipped_judge().weights.values():
        assert {name for name, weight in weights.items() if weight > 0} <= {*RAISING, BIAS}
        assert {name for name, weight in weights.items() if weight < 0} <= {*LOWERING, BIAS}


def test_a_config_says_which_columns_distinguish():
    labelled = case("wine-vintages")
    assert lost(labelled.records, {"distinguishing": ["wine"]}) > lost(labelled.records) + 0.15


@pytest.mark.parametrize("copies", [2, 26, 400])
@pytest.mark.parametrize("make", [lambda: listings.generate(300, 3), lambda: people.people(300, 0.05, 3)])
def test_identical_rows_are_one_cluster_at_any_count(make, copies):
    table = make().drop(columns="entity").dropna()
    table = table.iloc[[*[0] * copies, *range(1, len(table))]].assign(id=lambda rows: list(map(str, range(len(rows)))))
    for some in (table, table[["id", *table.columns.drop("id")[:2]]]):
        assert len(set(run(some)[0][:copies])) == 1


def test_identical_rows_that_hold_only_dummies_stay_apart():
    table = case("placeholder-people").records
    blank = dict.fromkeys(table.columns, "")
    dummy = blank | {"first_name": "John", "last_name": "Doe", "dob": "1900-01-01", "email": "none@example.com"}
    rows = table_of(
        [tuple(row.values()) for row in (*table.to_dict("records"), dummy, dummy, blank, blank)], table.columns
    )
    assert len(set(run(rows)[0][-4:])) == 4


def test_dummies_are_found_in_any_language():
    rng, table = random.Random(0), people.people(400, 0, 8).drop_duplicates("entity").drop(columns="entity")
    for column, dummy in (("born", "1911-11-11"), ("email", "brak@danych.example"), ("phone", "123-456-7890")):
        table[column] = [dummy if rng.random() < 0.1 else value for value in table[column]]
    fields = load_table(LabelledSet("", table.assign(entity="")).renamed().records).config.fields
    assert {each for field in fields.values() for each in field.placeholders} == {
        "1911-11-11",
        "brak@danych.example",
        "123-456-7890",
    }


def test_a_scrapers_file_is_named_by_its_title_among_slugs_links_and_json():
    table = listings.generate(400, 9)[["id", "title"]].rename(columns={"title": "c0"})
    rows = range(len(table))
    table = table.assign(
        product=[
            f"shop/{'-'.join(title.lower().split()[:3])}/item-{at}"
            for at, title in enumerate(table.c0.str.replace(r"[^\w ]", "", regex=True))
        ],
        product_options=[f'[{{"name": "Colour", "value": "shade {at}"}}]' for at in rows],
        images=[f'["https://img.example/{at}a.jpg", "https://img.example/{at}b.jpg"]' for at in rows],
        is_top_seller=[("true", "false")[at % 2] for at in rows],
        seller_rating=[f"0.{90 + at % 9}" for at in rows],
        seller_name=[f"Trader {at % 11}" for at in rows],
    )
    config = load_table(table).config
    assert (config.main_title, config.origin) == ("c0", "seller_name")
