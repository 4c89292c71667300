import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedupe_spark.values.amounts import detect_decimal, parse_amounts


def column(*values):
    return pa.array(values, pa.string())


@pytest.mark.parametrize("decimal", [".", ","])
@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("12", 12),
        (" 12.50 ", 12.5),
        ("12,50", 12.5),
        ("$1,234.50", 1234.5),
        ("1.234,50 €", 1234.5),
        ("1\u202f234,5 Kč", 1234.5),
        ("CHF 1’234.–", 1234),
        ("US $5 USD", 5),
        ("Rs. 1,23,456", 123456),
        ("1,234,567", 1234567),
        ("0,125", 0.125),
        ("-$.5", -0.5),
        ("€−3", -3),
        ("(12.00)", -12),
        ("12.00-", -12),
        ("1.5E3", 1500),
        ("１２００円", 1200),
    ],
)
def test_an_amount_that_reads_one_way_ignores_the_decimal_mark(text, amount, decimal):
    assert parse_amounts(column(text), decimal).tolist() == [amount]


def test_the_decimal_mark_settles_the_rest():
    values = column("1,234", "1.234", "$1,234")
    assert parse_amounts(values, ".").tolist() == [1234, 1.234, 1234]
    assert parse_amounts(values, ",").tolist() == [1.234, 1234, 1.234]


@pytest.mark.parametrize(
    "text", [None, "", "-", "N/A", "nan", "inf", "SKU 123", "10-20", "2 for $5", "1.2.3", "12 34", "1e999", "9" * 400]
)
def test_anything_else_is_nan(text):
    assert np.isnan(parse_amounts(column(text))).all()


@pytest.mark.parametrize(
    ("values", "decimal"),
    [
        (["1,234", "5.50"], "."),
        (["1.234", "5,50 €"], ","),
        (["1.234", "1.234.567"], ","),
        (["1,234", "12"], None),
        (["12", None, "x"], "."),
        ([], "."),
    ],
)
def test_detects_the_decimal_mark(values, decimal):
    assert detect_decimal(column(*values)) == decimal


@given(st.integers(-(10**12), 10**12))
def test_reads_back_grouped_cents(cents):
    text = f"{cents / 100:,.2f}"
    assert parse_amounts(column(text, text.translate(str.maketrans(",.", ".,")))).tolist() == [cents / 100] * 2


@given(st.lists(st.text() | st.text("0123456789.,-e '$()") | st.none()))
def test_any_text_gives_a_finite_number_or_nan(values):
    amounts = parse_amounts(column(*values))
    assert len(amounts) == len(values)
    assert not np.isinf(amounts).any()
