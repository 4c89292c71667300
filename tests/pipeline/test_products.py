import pytest

from dedupe_spark.datasets.labelled_sets import pairwise, read_set
from tests.pipeline.tables import PRODUCTS, ROOT, groups, listings, pairs_of, run


def test_the_product_cases_are_all_right():
    cases = read_set(ROOT / "tests/cases/products")
    assert pairwise(run(cases.records, PRODUCTS)[0], cases.rows.entity)["f1"] == 1.0


def test_with_no_config_the_product_cases_have_no_wrong_merge():
    cases = read_set(ROOT / "tests/cases/products")
    result = pairwise(run(cases.records)[0], cases.rows.entity)
    assert result["precision"] == 1.0
    assert result["recall"] > 0.8


SAME = [
    ("Ferro Dumbbell 2.5 kg Cast Iron", "FERRO dumbbell, cast iron, 2500g"),
    ("Aqua Bottle 0,75 l Steel", "Aqua bottle 750 ml steel"),
    ("Vexa Switch GS-108 Gigabit", "Vexa Switch GS 108 Gigabit"),
    ("Vexa Switch GS108 Gigabit", "Vexa Switch GS 108 Gigabit"),
    ("Mixa Hand Mixer Turbo 450W", "Mixa Hand Mixre Turbo 450 Watt"),
    ("Mixa Espresso Machine Compact", "Mixa Expresso Machine Compact"),
    ("Oaken Bed Side Table Walnut", "Oaken Bedside Table Walnut"),
    ("Brio Salt &amp; Pepper Mill", "Brio Salt and Pepper Mill"),
    ("Herba Green Tea 20 pcs", "Herba Green Tea, pack of 20"),
    ("Vista Monitor 27 inch IPS", 'Vista Monitor 27" IPS'),
    ("Vista Television 32 inch LED", "Vista Television 80 cm LED"),
    ("Norvo Steam Iron 2400W Ceramic", "Norvo Steam Iron 2400W Ceramic Soleplate"),
    ("Norvo Steam Iron 2400W", "NEW Norvo Steam Iron 2400W - Free Shipping"),
    ("ΚΑΦΈΣ ΦΊΛΤΡΟΥ", "καφές φίλτρου"),
    ("전기 주전자", "전기주전자"),
    ("电饭煲 家用 3升", "家用电饭煲3升"),
    ("ステンレス 電気ケトル 1.2L", "電気ケトル ステンレス 1200ml"),
]
DIFFERENT = [
    ("Ferro Dumbbell 2.5 kg Cast Iron", "Ferro Dumbbell 25 kg Cast Iron"),
    ("Zenta Phone Z24 8GB 128GB Dual Sim", "Zenta Phone Z24 8GB 256GB Dual Sim"),
    ("Herba Green Tea Bags Organic 20 pcs", "Herba Green Tea Bags Organic 40 pcs"),
    ("Vexa Gigabit Network Switch GS108", "Vexa Gigabit Network Switch GS1080"),
    ("Vexa Gigabit Network Switch GS 108", "Vexa Gigabit Network Switch GS105"),
    ("Vexa Gigabit Network Switch GS108", "Vexa Gigabit Network Switch GS108E"),
    ("Vexa Gigabit Network Switch GS108P", "Vexa Gigabit Network Switch GS108T"),
    ("Zenta Smart Phone Z24 128GB", "Zenta Smart Phone Z24 Pro 128GB"),
    ("Zenta Smart Phone Z24 128GB", "Zenta Smart Phone Z24 128GB Case"),
    ("Zenta Smart Phone Z24 128GB Black", "Zenta Smart Phone Z24 128GB White"),
    ("Tundra Rain Jacket Hooded Size M", "Tundra Rain Jacket Hooded Size XL"),
    ("Tundra Men's Rain Jacket Hooded", "Tundra Women's Rain Jacket Hooded"),
    ("Volta Alkaline Batteries AA 4 pack", "Volta Alkaline Batteries AAA 4 pack"),
    ("Quill Dragon Saga Volume II Hardback", "Quill Dragon Saga Volume III Hardback"),
    ("Quill Dragon Saga Illustrated Edition", "Quill Dragon Saga 2 Illustrated Edition"),
    ("Quill Learning C Pocket Handbook", "Quill Learning C++ Pocket Handbook"),
    ("Quill Wall Calendar Gardens 2025", "Quill Wall Calendar Gardens 2026"),
    ("Herba Vitamin B6 Tablets 60 pcs", "Herba Vitamin B12 Tablets 60 pcs"),
    ("Herba Daily Shampoo Lavender 250 ml", "Herba Daily Shampoo Rosemary 250 ml"),
    ("Optica Reading Glasses Slim +1.5", "Optica Reading Glasses Slim -1.5"),
    ("Gripa Wood Screws 4x40 mm", "Gripa Wood Screws 4x50 mm"),
    ("Gripa Socket Wrench Drive 1/2 inch", "Gripa Socket Wrench Drive 1/4 inch"),
    ("Vexa Cable USB to HDMI 2 m", "Vexa Cable USB to VGA 2 m"),
    ("Brio Classic Desk Lamp", "Brio Classic Desk Lamp 2-Pack"),
    ("Brio Classic Desk Lamp", "Brio Classic Desk Lamp Shade"),
    ("Brio Lamp", "Brio Lamp Table"),
    ("Brio Plan", "Brio Plant"),
    ("上海", "海上"),
    ("美家不锈钢电热水壶", "美家不锈钢电热水杯"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_one_product_in_two_wordings_merges(one, other):
    assert groups(listings(one, other), PRODUCTS) == [[0, 1]]


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_neighbouring_products_stay_apart(one, other):
    assert groups(listings(one, other), PRODUCTS) == []


def test_a_record_with_no_size_does_not_bridge_two_sizes():
    title = "Norvo Cordless Kettle Brushed Steel"
    found = groups(listings(f"{title} 1.0 L", title, f"{title} 1.7 L"), PRODUCTS)
    assert found in ([[0, 1]], [[1, 2]])


def test_a_veto_beats_a_normalised_key_and_an_exact_key_beats_a_veto():
    same_title = listings(("Steel Kettle", "Norvo"), ("kettle, steel", "Belta"), ("Steel kettle", "BELTA"))
    assert groups(same_title, PRODUCTS) == [[1, 2]]
    assert groups(listings(("Kettle 1 L", "Norvo", "NK-1"), ("Kettle 2 L", "Belta", "nk1")), PRODUCTS) == [[0, 1]]


def test_a_link_that_consistency_cuts_goes_to_review():
    title = "Norvo Cordless Kettle Brushed Steel"
    pairs = pairs_of(run(listings(f"{title} 1.0 L", title, f"{title} 1.7 L"), PRODUCTS)[1])
    assert sorted(zip(pairs.verdict, pairs.decided_by, strict=True)) == [
        ("duplicate", "rule"),
        ("review", "consistency"),
    ]


def test_the_textbook_recipe_merges_a_subset_as_it_is_known_to():
    table = listings("Brio Desk Lamp Classic", "Brio Desk Lamp Classic Shade", "Norvo Kettle")
    assert groups(table, ROOT / "conf/textbook.yaml") == [[0, 1]]
