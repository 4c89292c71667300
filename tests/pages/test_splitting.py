"""Moving records out of a cluster and back, through to the next run."""

import json
import shutil

import pytest

from dedupe_spark.cli import main
from tests.pages.outcomes import assert_run_gives, published_outcome, shown_outcome
from tests.pages.reviewing import groups_shown, press, row_of, saved, visit
from tests.publishing.listings import CONFIG, DRILL, HOSE, KETTLE, LAMP, SOFA, TENT, Published, arguments_for, listings

pytestmark = pytest.mark.integration
# Only h links a with b. The cluster of c and d is in doubt with e. The five from v to z are copies.
RECORDS = listings(
    a=(TENT, "TT-100", "0"),
    h=(DRILL, "TT-100", "0"),
    b=DRILL,
    c=(KETTLE, "AK-200", "0"),
    d=(LAMP, "AK-200", "0"),
    e=KETTLE + " deluxe",
    **dict.fromkeys("vwxyz", SOFA),
    **{f"many{at}": HOSE for at in range(230)},
)


@pytest.fixture(scope="module")
def first_run(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("splitting")
    arguments = arguments_for(folder, RECORDS)
    (folder / "config.yaml").write_text(json.dumps(CONFIG | {"max_count": 1000}))
    assert main(["run", *arguments]) == 0
    return folder / "out"


@pytest.fixture
def output(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "out", symlinks=True)


@pytest.fixture
def page(tab, output):
    return visit(tab, output)


def open_cluster(page, output, name):
    page.goto(f"{(output / 'current/review.html').as_uri()}#{Published(output).ids[name]}")
    row_of(page, name).wait_for()


def click(page, name, text):
    row_of(page, name).get_by_role("button", name=text).click()


def update(page, output):
    """The small clusters and the questions of the run that takes the page's decisions."""
    saved(page, file := output.parent / "decisions.csv")
    assert main(["update", "--output", str(output), "--decisions", str(file)]) == 0
    return {cluster for cluster in Published(output).clusters if "many" not in cluster}, Published(output).review


@pytest.mark.parametrize("name", "cde")
def test_putting_a_record_back_restores_the_decision_that_taking_it_out_replaced(page, tmp_path, name):
    press(page, "y")
    answer = [(each.pair, each.verdict) for each in saved(page, tmp_path / "answer.csv")]
    page.click("text=Confirm or split it")
    click(page, name, "Take out")
    assert groups_shown(page) == [set("cde") - {name}, {name}]
    page.reload()
    click(page, name, "Put back")
    assert groups_shown(page) == [set("cde")]
    assert [(each.pair, each.verdict) for each in saved(page, tmp_path / "again.csv")] == answer


def test_the_rest_stay_together_without_the_record_that_linked_them_until_it_is_put_back(page, output):
    open_cluster(page, output, "h")
    click(page, "h", "Take out")
    assert groups_shown(page) == [set("ab"), {"h"}]
    assert update(page, output)[0] >= {"ab", "h"}
    page.reload()
    click(page, "h", "Put back")
    assert update(page, output)[0] >= {"abh"}
    assert not any(is_current for (is_current,) in Published(output).rows("decisions", "is_current"))


def test_a_cluster_is_split_three_ways(page, output):
    open_cluster(page, output, "v")
    click(page, "w", "Take out")
    click(page, "y", "Take out")
    row_of(page, "x").locator("select").select_option(label="Group 2")
    row_of(page, "z").locator("select").select_option(label="Group 3")
    assert groups_shown(page) == [{"v"}, set("wx"), set("yz")]
    assert update(page, output)[0] >= {"v", "wx", "yz"}


def test_a_question_stays_with_the_record_that_it_is_about(page, output):
    before = published_outcome(output)
    open_cluster(page, output, "c")
    click(page, "c", "Take out")
    shown = shown_outcome(page)
    assert shown.questions == [{frozenset("c"), frozenset("e")}]
    assert update(page, output)[1] == {"ce"}
    # The page lists only some members of the large cluster.
    small = shown._replace(clusters={cluster for cluster in shown.clusters if len(cluster) < 100})
    assert_run_gives(small, before, published_outcome(output))


def test_the_page_says_that_it_cannot_foresee_the_split_of_a_cluster_that_it_holds_in_part(page, output, tmp_path):
    open_cluster(page, output, "many1")
    assert "And 30 more records, not shown" in page.inner_text("#view-clusters")
    assert "the next run may split it otherwise" in page.inner_text("#effects")
    click(page, "many1", "Take out")
    assert "Group 1 · 229 records" in page.inner_text("#view-clusters")
    assert [each.verdict for each in saved(page, tmp_path / "out.csv")] == ["distinct"] * 199
