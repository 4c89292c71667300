import csv
import json
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from scipy.special import expit

import dedupe_spark
from dedupe_spark.cli import main
from dedupe_spark.explain import explain
from dedupe_spark.publishing.stored_run import open_run
from tests.cli.runs import PRODUCTS, ROOT, Published

RECORDS = Path(__file__).with_name("records.csv")
CONFIG = YAML(typ="safe").load(PRODUCTS)
CONFIG |= {
    "source": "source",
    "one_per_source": ["solo"],
    "exclude": [{"source": "sandbox"}],
    "within": ["market"],
    "candidates": CONFIG["candidates"] | {"all_pairs_up_to": 0},
    "fields": CONFIG["fields"] | {"market": "category"},
    "rules": [{"series": {"number_conflict": 1, "brand": 1}, "reason": "another year"}, *CONFIG["rules"]],
}
DECISIONS = (
    "left_id,right_id,verdict,decided_by,decided_at\n20,21,distinct,Ann,2026-03-09\n50,51,duplicate,Bo,2026-03-09\n"
)


@pytest.fixture(scope="module")
def output(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explained")
    (folder / "config.yaml").write_text(json.dumps(CONFIG | {"partitions": 2}))
    (folder / "decisions.csv").write_text(DECISIONS)
    flags = ["--config", folder / "config.yaml", "--decisions", folder / "decisions.csv", "--keep-pairs", "all"]
    assert main([str(each) for each in ("run", RECORDS, "--output", folder / "out", *flags)]) == 0
    return str(folder / "out")


@pytest.fixture(scope="module")
def run(output):
    return open_run(output)


def test_one_id_gives_its_cluster_links_and_the_origin_of_each_value(run, output):
    found = explain(run, ["2"])
    assert found.cluster_id == Published(output).cluster_of["2"]
    assert [member.id for member in found.members] == ["1", "2", "3"]
    assert {(*sorted(end.id for end in link.ends), link.reason) for link in found.links} == {
        ("1", "2", "normalised key on title"),
        ("1", "3", "exact key on sku"),
    }
    assert found.weakest.reason == "exact key on sku"
    assert "4" in [link.right.id for link in found.nearest]
    assert explain(run, [found.cluster_id]).members == found.members

    values = explain(run, ["8"]).values
    assert values["brand"] == ("Corvid", [(("outlet", "7"), values["brand"].origins[0][1])])
    assert values["price"] == ("74.00", [(("bazaar", "8"), values["price"].origins[0][1])])
    assert {values[name].origins[0][1] for name in ("brand", "price")} == {"preferred", "filled_blank"}


@pytest.mark.parametrize(
    ("ids", "cause", "words"),
    [
        (["1", "4"], "veto", "different sizes"),
        (["1", "60"], "group", "differ in market"),
        (["1", "61"], "excluded", "covers '61'"),
        (["70", "71"], "series", "another year"),
        (["5", "6"], "rule", "accessory"),
        (["4", "30"], "blocking", "never proposed"),
        (["20", "21"], "person", "Ann, decided on 2026-03-09"),
        (["30", "31"], "one_per_source", "'solo'"),
        *(([copy, "43"], "score", "no `duplicate` rule") for copy in ("40", "41", "42")),
    ],
)
def test_two_ids_that_are_apart_get_the_cause(run, ids, cause, words):
    for found in (explain(run, ids), explain(run, ids[::-1])):
        assert (found.together, found.cause) == (False, cause)
        assert words in found.reasons[0]


@pytest.mark.parametrize(
    ("bridge", "rivals", "cause", "words"),
    [
        ("11", ["10", "12"], "consistency", "different brands"),
        ("22", ["20", "21"], "person", "one in each of their clusters"),
        ("32", ["30", "31"], "one_per_source", "Their clusters hold"),
    ],
)
def test_a_match_that_other_members_forbid_names_them(run, bridge, rivals, cause, words):
    joined, parted = sorted((explain(run, [bridge, rival]) for rival in rivals), key=lambda found: not found.together)
    assert joined.together
    assert (parted.cause, parted.verdict) == (cause, "duplicate")
    assert all(part in parted.reasons[0] for part in (words, *map(repr, rivals)))


def test_two_ids_that_are_together_get_their_values_and_the_links_between_them(run):
    direct, indirect, decided = (explain(run, ids) for ids in (["1", "2"], ["2", "3"], ["50", "51"]))
    title = direct.values["title"]
    assert title.left != title.right
    assert title.left_normalised == title.right_normalised == "alder stand mixer 4500ml brushed steel"
    assert (direct.rule, direct.signals["title"]) == ("normalised key on title", 1)
    assert "price" not in direct.signals
    assert [(link.left.id, link.right.id) for link in indirect.path] == [("2", "1"), ("1", "3")]
    assert decided.reasons == ["A person decided so: Bo."]
    assert "underlay\\nwith" in str(decided)


def test_every_pair_is_explained_as_the_run_judged_it(run, output):
    published = Published(output)
    for row in published["pairs"].query("rung != 'decision'").itertuples():
        found = explain(run, [row.left_id, row.right_id], [row.left_source, row.right_source])
        assert (found.score, found.rung) == (row.score, row.rung)
        assert found.signals.items() >= dict(row.signals).items()
        assert row.decided_by not in ("key", "rule") or (found.verdict, found.rule) == (row.verdict, row.reason)
    for one, other in combinations(["10", "11", "12", "20", "22", "30", "32"], 2):
        assert explain(run, [one, other]).together == (published.cluster_of[one] == published.cluster_of[other])


def test_a_source_picks_between_equal_ids(run):
    assert explain(run, ["7"], "hearth").members == [("hearth", "7")]
    assert explain(run, [7, 8], "outlet").together
    assert not explain(run, ["7", "8"], ["hearth", "bazaar"]).together
    assert explain(run, ["7", "7"], "outlet").right == ("hearth", "7")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["99"], "No record of this run has the id '99'"),
        (["7"], "several sources: 'hearth', 'outlet'"),
        (["1", "--source", "outlet"], "That id is in 'hearth'"),
        (["1", "2", "--source", "nowhere"], "'nowhere' has no record"),
        (["1", "1"], "Both ids name"),
        (["1", "2", "3"], "one id or two"),
        (["1", "--source", "hearth", "--source", "outlet"], "more sources than ids"),
    ],
)
def test_bad_ids_exit_2_and_name_the_cause(output, capsys, arguments, words):
    assert main(["explain", output, *arguments]) == 2
    assert words in capsys.readouterr().err


def test_the_command_needs_no_java(output, run):
    environment = {"PYTHONPATH": str(ROOT), "PATH": "", "JAVA_HOME": "/nowhere"}
    command = [sys.executable, "-m", "dedupe_spark", "explain", output, "1", "4"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout == f"{explain(run, ['1', '4'])}\n"
    assert all(words in done.stdout for words in ("Cause: veto", "6900ml", "size_conflict=1"))


def test_the_python_result_says_the_same(spark, run):
    with RECORDS.open(newline="") as file:
        header, *rows = ([cell or None for cell in row] for row in csv.reader(file))
    decisions = list(csv.DictReader(DECISIONS.splitlines()))
    result = dedupe_spark.deduplicate(spark.createDataFrame(rows, header), CONFIG, decisions=decisions)
    assert str(result.explain("7", source="outlet")) == str(explain(run, ["7"], "outlet"))
    assert str(result.explain(20, 21)) == str(explain(run, ["20", "21"]))
    with pytest.raises(dedupe_spark.InputError, match="No record"):
        result.explain("99")


@pytest.mark.parametrize("ids", [["1", "2"], ["1", "4"], ["1", "8"]])
def test_the_parts_of_a_score_add_up_to_it(run, ids):
    found = explain(run, ids)
    assert expit(sum(found.parts.values())) == pytest.approx(found.score, abs=0.01)
    assert len(found.parts) > 5
    assert list(found.parts)[1] in repr(found)


def test_the_pushes_of_the_fields_add_up_to_the_score(run):
    pair = explain(run, ["1", "4"])
    assert expit(pair.baseline + sum(pair.pushes.values())) == pytest.approx(pair.score, abs=0.02)
    assert pair.pushes["brand"] >= 0 > pair.pushes["sku"]
    assert "How each field pushed the score" in str(pair)


@pytest.mark.parametrize(
    ("ids", "rows"),
    [
        (["1", "4"], ["1,4,duplicate"]),
        (["1", "3"], ["1,3,distinct"]),
        (["2"], ["2,1,distinct", "2,3,distinct"]),
    ],
)
def test_it_ends_with_the_decisions_that_would_change_the_outcome(run, ids, rows):
    lines = str(explain(run, ids)).splitlines()[-len(rows) - 1 :]
    assert [",".join(line.split(",")[:3]) for line in lines] == ["left_id,right_id,verdict", *rows]
