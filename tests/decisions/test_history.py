from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from dedupe_spark.decisions.file import read_decisions
from dedupe_spark.decisions.history import extended, latest, resolve_decisions, with_sources
from dedupe_spark.errors import InputError
from dedupe_spark.records.key import RecordKey

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def given(*lines):
    names = ("left_id", "right_id", "verdict", "decided_at")
    return read_decisions([dict(zip(names, line.split(), strict=False)) for line in lines], None)


def history_after(*nights):
    history = []
    for days, lines in enumerate(nights):
        history = extended(history, given(*lines), NOW + timedelta(days))
    return history


@pytest.mark.parametrize(
    ("nights", "verdicts"),
    [
        ([["a b duplicate"], ["b a distinct"], ["a b duplicate"]], ["duplicate", "distinct", "duplicate"]),
        ([["a b duplicate"], ["a b duplicate"], []], ["duplicate"]),
        ([["a b duplicate"], *[["a b duplicate", "a b distinct"]] * 2], ["duplicate", "distinct"]),
        ([["a b duplicate", "a b undecided"]] * 2, ["duplicate", "undecided"]),
        ([["a b distinct 2026-03-02", "a b duplicate 2026-03-01"]] * 2, ["duplicate", "distinct"]),
        ([["a b distinct 2026-03-02"], ["a b duplicate 2026-03-01"]], ["duplicate", "distinct"]),
        ([["a b distinct 2099-01-01"], ["a b duplicate"]], ["distinct", "duplicate"]),
        ([["a b duplicate"], *[["a b duplicate", "a b series 2026-06-02"]] * 2], ["duplicate", "series"]),
    ],
)
def test_the_newest_decision_holds_and_a_file_given_again_adds_nothing(nights, verdicts):
    history = history_after(*nights)
    assert [decision.verdict for decision in history] == verdicts
    assert list(latest(history).values()) == history[-1:]


def test_two_verdicts_on_one_pair_with_nothing_to_order_them_are_refused():
    with pytest.raises(InputError, match=r"(?s)contradict.*row 1.*row 2.*decided_at"):
        history_after(["a b duplicate", "b a distinct"])


def test_a_contradiction_names_its_chain_until_a_link_is_withdrawn():
    nights = [["a b duplicate", "b c duplicate", "c x duplicate"], ["a c series"]]
    with pytest.raises(InputError) as refusal:
        resolve_decisions(history_after(*nights), {})
    chain = [line.split(" (")[0].strip() for line in str(refusal.value).splitlines()[1:-1]]
    assert chain == ["'a' and 'b': duplicate", "'b' and 'c': duplicate", "'a' and 'c': series"]
    record_hashes = {RecordKey(None, name): number for number, name in enumerate("abc")}
    resolved = resolve_decisions(history_after(*nights, ["b c undecided"]), record_hashes)
    assert [decision[:3] for decision in resolved] == [(0, 1, "duplicate"), (0, 2, "series")]


def test_an_id_needs_its_source_only_if_two_sources_have_it():
    present = [RecordKey("north", "a"), RecordKey("north", "b"), RecordKey("south", "b"), RecordKey("south", "c")]
    assert with_sources(given("a c distinct"), present, has_sources=True)[0].pair == {present[0], present[3]}
    with pytest.raises(InputError, match="'b' is in 'north' and 'south'"):
        with_sources(given("a b distinct"), present, has_sources=True)
    with pytest.raises(InputError, match="names 'a' of 'north' twice"):
        with_sources(given("a a distinct"), present, has_sources=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_queue_edited_in_a_spreadsheet_is_read(tmp_path, encoding):
    text = "Left_ID;right_id;verdict;decided_by;note\r\n007;'-x; Duplicate;Zoé;\r\n"
    text += "1;2;review;rule;\r\n3;4\r\n5;6;series;rule;"
    (tmp_path / "queue.csv").write_bytes(text.encode(encoding))
    found = read_decisions(tmp_path / "queue.csv", None)
    assert [(each.left.id, each.right.id, each.verdict, each.decided_by) for each in found] == [
        ("007", "-x", "duplicate", "Zoé"),
        ("5", "6", "series", "person"),
    ]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("sep=;\nleft_id;right_id;verdict\n1;2;distinct\n", 3),
        ('"sep=|"\r\nleft_id|right_id|verdict\r\n1|2|distinct\r\n', 3),
        ("left_id, right_id, verdict\n1, 2, distinct\n", 2),
        (";;\n\nleft_id;right_id;verdict\n1;2;distinct\n", 4),
        ("score;left_id;right_id;verdict;note\n0,9;1;2;distinct\n0,8;3;4\n0,7;5;6\n", 2),
    ],
)
def test_a_file_is_split_as_its_header_is(tmp_path, text, line):
    (tmp_path / "queue.csv").write_text(text)
    (found,) = read_decisions(tmp_path / "queue.csv", None)
    assert (found.left.id, found.right.id, found.verdict) == ("1", "2", "distinct")
    assert found.origin.endswith(f"queue.csv line {line}")


def test_a_pandas_table_is_read():
    table = pd.DataFrame({"left_id": [1, 3], "right_id": [2, 4], "verdict": ["distinct", None], "decided_at": NOW})
    assert read_decisions(table, None) == given("1 2 distinct 2026-06-01T02:00+02:00")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "left_id is missing"),
        ("left_id,right_id\n1,2\n", "verdict is missing"),
        ("left_id,right_id,verdict\n1,2,same\n", "line 2: the verdict 'same' is none of"),
        ("left_id,right_id,verdict\n1,,distinct\n", "line 2: right_id is empty"),
        ("left_id,right_id,verdict,decided_at\n1,2,distinct,3/4/26\n", "line 2: decided_at is '3/4/26'"),
        ('left_id,right_id,verdict\n"1,2,distinct\n3,4,distinct\n', "not valid CSV"),
        ("left_id,right_id;verdict\n", "header mixes delimiters"),
        ("PK\x03\x04", "not a CSV file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "decisions.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_decisions(tmp_path / "decisions.csv", None)
