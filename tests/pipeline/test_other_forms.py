"""Copies are found in another script, as an acronym, and in any shop's wording, with no config."""

import random
from itertools import product

import pytest

from dedupe_spark.datasets.labelled_sets import LabelledSet
from dedupe_spark.datasets.shops import coded_models
from dedupe_spark.pipeline.in_memory import load_table
from dedupe_spark.scoring.signals.acronyms import stands_for
from dedupe_spark.values.scripts import are_in_two_scripts, romanised_text, sound_of
from tests.pipeline.tables import case, groups, pairs_of, run, table_of

UNNAMED_SHOP = pytest.mark.xfail(reason="docs/benchmarks.md, 'Where it is weak': a column of shops", strict=True)


@pytest.mark.parametrize(
    ("name", "has_headers"),
    [
        *product(["transliterated-names", "acronyms", "saint-streets"], [True, False]),
        ("shop-templates", True),
        pytest.param("shop-templates", False, marks=UNNAMED_SHOP),
    ],
)
def test_a_case_of_other_forms_comes_out_right(name, has_headers):
    result = (case(name) if has_headers else case(name).renamed()).measure()
    assert result["precision"] >= 0.95
    assert result["recall"] >= 0.9


@pytest.mark.parametrize(
    ("native", "latin"),
    [("максим", "maxim"), ("федор", "fyodor"), ("юрий", "jurij"), ("александр", "alexander"), ("νικος", "nikos")],
)
def test_romanisations_of_one_name_sound_alike(native, latin):
    assert sound_of(romanised_text(native)) == sound_of(latin)


@pytest.mark.parametrize(("one", "other"), [("jan", "ian"), ("oleg", "olga"), ("mark", "mirko"), ("ivan", "ivana")])
def test_other_names_do_not(one, other):
    assert sound_of(one) != sound_of(other)


def test_a_script_without_vowels_is_compared_by_its_consonants():
    assert are_in_two_scripts("محمد", "mohammed")
    assert are_in_two_scripts("דוד", "david")
    assert not are_in_two_scripts("محمد", "khalid")
    assert not are_in_two_scripts("mahmoud", "mohammed")


def test_greek_people_meet_their_latin_spellings_and_not_their_brothers():
    rows = [
        ("Νίκος Παπαδάκης", "1961-03-04", "Ηράκλειο"),
        ("Nikos Papadakis", "1961-03-04", "Irakleio"),
        ("Petros Papadakis", "1961-03-04", "Irakleio"),
        ("Ελένη Βλάχου", "1975-11-20", "Πάτρα"),
        ("Eleni Vlachou", "1975-11-20", "Patra"),
        ("Μαρία Σταύρου", "1980-06-15", "Βόλος"),
        ("Sofia Stavrou", "1983-01-09", "Volos"),
    ]
    assert groups(table_of(rows, ["full_name", "birth_date", "town"])) == [[0, 1], [3, 4]]


@pytest.mark.parametrize(
    ("acronym", "name", "stands"),
    [
        ("dgk", "deutsche gesellschaft fur kardiologie", True),
        ("dgfk", "deutsche gesellschaft fur kardiologie", True),
        ("boa", "bank america", True),
        ("dgk", "deutsche gesellschaft fur neurologie", False),
        ("dgk", "deutsche gesellschaft kardiologie berlin", False),
    ],
)
def test_an_acronym_has_the_initial_of_every_main_word(acronym, name, stands):
    assert stands_for(acronym, tuple(name.split())) == stands


def test_a_code_finds_its_copy_however_it_is_spaced_and_wherever_it_stands():
    rng, words = random.Random(0), "lave linge hublot blanc classe tours minute charge vapeur silencieux".split()
    rows = [(f"{' '.join(rng.sample(words, 6))} ZW{number}7", None) for number in range(100, 160)]
    rows += [("Kessel WAT 28371 Waschmaschine", None), ("Lavadora carga frontal", "WAT-28371GB")]
    config = {"fields": {"titre": {"type": "title"}, "ref": {"type": "code"}}, "keys": []}
    pairs = pairs_of(run(table_of(rows, ["titre", "ref"]), config, keep_distinct=True)[1])
    found = pairs[pairs.left_id.isin(["60", "61"]) & pairs.right_id.isin(["60", "61"])]
    assert found.rung.tolist() == ["code"]


def stop_words(titles_by_shop):
    rows = [(title(f"KX{number}0"), shop) for number in range(100, 140) for shop, title in titles_by_shop.items()]
    return load_table(table_of(rows, ["title", "shop"])).config.fields["title"].stop_words


def test_a_shops_template_is_noise_but_its_own_brand_is_not():
    shops = {"maker": "Ondra {} kávovar".format, "dealer": "Ondra {} kávovar doprava zdarma skladem".format}
    assert stop_words(shops) == ("doprava zdarma skladem",)


def test_a_shop_that_sells_only_cases_keeps_the_word():
    assert stop_words({"maker": "Ondra {} phone".format, "dealer": "Case Ondra {} phone".format}) == ()


@pytest.mark.parametrize("seed", range(4))
def test_invented_shops_come_out_right(seed):
    result = LabelledSet("shops", coded_models(500, seed)).measure()
    assert result["precision"] >= 0.95
    assert result["recall"] >= 0.8
