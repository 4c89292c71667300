import pyarrow as pa
import pytest

from dedupe_spark.field_types.registry import FIELD_TYPES
from dedupe_spark.field_types.times import minutes_apart
from dedupe_spark.values.lexicon import shipped_lexicon
from dedupe_spark.values.names import given_names
from dedupe_spark.values.normalise import Settings
from dedupe_spark.values.organisations import split_legal_forms

LEXICON = shipped_lexicon()


def normal(kind, *texts):
    return FIELD_TYPES[kind].normalise(pa.array(texts, pa.string()), Settings(LEXICON))


@pytest.mark.parametrize(
    ("kind", "expected", "spellings"),
    [
        ("phone", "203188220", ["+33 2 03 18 82 20", "02.03.18.82.20", "0033 (0)2 03188220"]),
        ("phone", "622597620", ["33622597620", "06 22 59 76 20"]),
        ("phone", "2175550188", ["+1 217 555 0188", "1-217-555-0188", "(217) 555-0188 x12"]),
        ("phone", "9161234567", ["+7 916 123-45-67", "8 (916) 123-45-67"]),
        ("gtin", "9780306406157", ["0-306-40615-2", "ISBN 978-0-306-40615-7", "9780306406157.0"]),
        ("gtin", "0036000291452", ["036000291452", "36000291452", "00036000291452"]),
        ("gtin", "0306406153", ["0-306-40615-3"]),
        ("time", "t1930", ["19:30", "7:30 PM", "19h30", "19.30 Uhr", "19:30-22:00"]),
        ("time", "t2000", ["8pm", "20h", "20:00:00"]),
        ("time", "20260302", ["2026-03-02", "lundi 2 mars 2026", "2026年3月2日", "2026-03-02 00:00"]),
        ("time", "20260302t1930", ["2026-03-02T19:30", "02/03/2026 7:30 pm"]),
        ("time", "20000207", ["Sat 07 Feb", "February 7"]),
        ("time", None, ["25:61", "soon"]),
        ("date", "19460320", ["16881", "20 March 1946"]),
        ("person", "jon smith", ["Smith, Jon", "Dr. Jon SMITH"]),
        ("person", "jon smith jr", ["Smith, Jon, Jr.", "Jon Smith, Jr."]),
        ("sex", "female", ["F", "Mrs.", "weiblich"]),
        ("address", "hauptstr 5", ["Hauptstraße 5", "Hauptstr. 5"]),
        ("coordinates", "48.2 11.5", ["48.2, 11.5", "POINT (11.5 48.2)"]),
        ("title", "华岚科技", ["華嵐科技"]),
    ],
)
def test_spellings_of_one_value_have_one_normal_form(kind, expected, spellings):
    assert normal(kind, *spellings).to_pylist() == [expected] * len(spellings)


def test_a_phone_keeps_its_country_apart():
    forms = FIELD_TYPES["phone"].read(pa.array(["+33 612345678", "0034612345678", "0612345678"]), Settings(LEXICON))
    assert forms.details.to_pylist() == ["33", "34", None]


@pytest.mark.parametrize(
    ("written", "name", "form"),
    [
        ("Köhler und Söhne GmbH & Co. KG", "kohler sohne", "kg"),
        ("Peñalba, S.L.", "penalba", "sl"),
        ("Peñalba Sociedad Limitada", "penalba", "sl"),
        ("Nowak Sp. z o.o.", "nowak", "spzoo"),
        ("Tern Co., Limited", "tern", "ltd"),
        ("株式会社山田", "山田", "株式会社"),
        ("ООО Ромашка", "romashka", "ooo"),
        ("Limited", "limited", None),
        ("Tesco", "tesco", None),
    ],
)
def test_a_legal_form_is_parted_from_the_name(written, name, form):
    assert [each[0].as_py() for each in split_legal_forms(normal("organisation", written), LEXICON)] == [name, form]


@pytest.mark.parametrize(
    "names",
    """margaret:peggy jose:pepe stephen:steven sara:sarah alex:alexander sandra:sandr olivia:olivai j:john
    ann:anne""".split(),
)
def test_names_that_may_be_one_persons(names):
    one, other = names.split(":")
    assert given_names(LEXICON).may_be_one(one, other)
    assert given_names(LEXICON).may_be_one(other, one)


@pytest.mark.parametrize(
    "names",
    """daniel:danielle mario:maria louis:louise andrea:andreas stefan:stefanie kayden:jayden mia:maya bogumil:bogumila
    王小明:王小红""".split(),
)
def test_names_of_two_people(names):
    one, other = names.split(":")
    assert not given_names(LEXICON).may_be_one(one, other)
    assert not given_names(LEXICON).may_be_one(other, one)


def test_times_are_compared_by_the_parts_that_both_have():
    left = normal("time", "2026-03-02 23:30", "2026-03-02 19:00", "19:00", "19:00")
    right = normal("time", "2026-03-03 00:10", "2026-03-02", "20:30", "2026-03-02")
    assert minutes_apart(left, right).tolist() == pytest.approx([40, 0, 90, float("nan")], nan_ok=True)
