import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dedupe_spark.values.dates import detect_day_first, parse_dates


def column(*values):
    return pa.array(values, pa.string())


@pytest.mark.parametrize("day_first", [True, False])
@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("2026-12-25", "2026-12-25"),
        ("2026-12-25T10:30:00.25", "2026-12-25T10:30:00.25"),
        ("2026-12-25T10:30:00+01:00", "2026-12-25T09:30"),
        ("2026-12-25T10:30:00.123456789Z", "2026-12-25T10:30:00.123456"),
        ("2026-12-25 10:30:00 -0530", "2026-12-25T16:00"),
        ("2026/1/2", "2026-01-02"),
        ("25/12/2026", "2026-12-25"),
        ("12/25/26 1:05 PM", "2026-12-25T13:05"),
        ("25.12.99 00:05", "1999-12-25T00:05"),
        ("25-Dec-26", "2026-12-25"),
        ("December 1st, 2026 at 12:00 am", "2026-12-01"),
        ("3. März 1505", "1505-03-03"),
        ("Fri, 25 Dec 2026 08:00:00 GMT", "2026-12-25T08:00"),
        ("Fri Dec 25 08:00:00 EST 2026", "2026-12-25T13:00"),
        ("2026年12月25日", "2026-12-25"),
        ("20261225", "2026-12-25"),
        ("20261225T103000Z", "2026-12-25T10:30"),
        ("2026-12", "2026-12-01"),
        ("12/2026", "2026-12-01"),
        ("Dec 2026", "2026-12-01"),
        ("46381.5", "2026-12-25T12:00"),
        ("1505", "1505-01-01"),
        ("1798192800", "2026-12-25T10:00"),
    ],
)
def test_a_date_that_reads_one_way_ignores_the_order(text, instant, day_first):
    assert parse_dates(column(text), day_first)[0] == np.datetime64(instant)


def test_the_order_settles_the_rest():
    assert parse_dates(column("01/02/2026"), day_first=True)[0] == np.datetime64("2026-02-01")
    assert parse_dates(column("01/02/2026"), day_first=False)[0] == np.datetime64("2026-01-02")


@pytest.mark.parametrize(
    "text", [None, "", "today", "10:30", "25 Dec", "2026-02-30", "2026-01-01 25:00", "1299.05", "7"]
)
def test_anything_else_is_nat_and_spoils_no_neighbour(text):
    bad, good = parse_dates(column(text, "2026-01-02"))
    assert np.isnat(bad)
    assert good == np.datetime64("2026-01-02")


@pytest.mark.parametrize(
    ("values", "day_first"),
    [
        (["01/02/2026", "25/12/2026"], True),
        (["01/02/2026", "12/25/2026 10:00"], False),
        (["01/02/2026", "2026-12-25"], None),
        (["01.02.2026"], True),
        (["01/01/2026", "1 Feb 2026", None], True),
        ([], True),
    ],
)
def test_detects_the_order(values, day_first):
    assert detect_day_first(column(*values)) is day_first


@given(st.lists(st.text() | st.text("0123456789/.:-+ TZ") | st.none()))
def test_any_text_gives_a_result(values):
    assert parse_dates(column(*values)).shape == (len(values),)
    assert detect_day_first(column(*values)) in (True, False, None)
