import shutil

import pytest

from tests.cli.runs import Published
from tests.pages.clustered import run_clustered
from tests.pages.reviewing import decided, press, saved, visit

pytestmark = pytest.mark.integration


@pytest.fixture
def output(clustered_output, tmp_path):
    return shutil.copytree(clustered_output, tmp_path / "out", symlinks=True)


@pytest.fixture
def page(tab, output):
    return visit(tab, output)


def publish(page, output, run_id):
    """Save the page's decisions, and run with them."""
    saved(page, file := output.parent / f"{run_id}.csv")
    run_clustered(output, run_id, "--decisions", file)
    return Published(output).cluster_of


def go_to_the_two_clusters(page):
    while not page.inner_text("#mates"):
        page.click("#skip")


def test_a_cluster_is_split_from_the_report_through_to_the_next_run(page, output):
    before = Published(output).cluster_of
    visit(page, output, "report.html")
    page.click("#largest summary")
    assert all(text in page.inner_text("#largest") for text in ("a3", "school kitchen", "weak link", "Merged row"))
    page.click(f"#largest >> text=Confirm or split cluster {before['a1']}")
    page.locator("#view-clusters tr", has_text="school kitchen").get_by_text("Take out").click()
    page.click("#confirm")
    after = publish(page, output, "second")
    assert after["a1"] == after["a2"] == before["a1"] != after["a3"]

    weakest = visit(page, output, "report.html").inner_text("#weakest")
    assert before["b1"] in weakest
    assert page.locator("#weakest details").count() == 1


def test_two_clusters_are_asked_about_once(page, output):
    assert page.inner_text("#progress") == "0 of 13 decided"
    go_to_the_two_clusters(page)
    assert all(id in page.inner_text("#mates") for id in ("a1", "a2", "a3", "b1", "b2"))
    assert "in one cluster of 5" in page.inner_text("#effects")
    assert "settles all 6 doubtful pairs" in page.inner_text("#effects")
    press(page, "y")
    after = publish(page, output, "second")
    assert len({after[id] for id in ("a1", "a2", "a3", "b1", "b2")}) == 1
    assert Published(output).report["review_pairs"] == 12


def test_one_act_decides_one_pair(page):
    page.click("#duplicate")
    press(page, "Space", "Enter")
    assert decided(page) == 1
    page.dblclick("#distinct")
    assert decided(page) == 2
    page.focus("#duplicate")
    for _ in range(20):
        page.keyboard.down("Enter")
    assert decided(page) == 3


def test_the_next_pair_opens_at_the_top_and_the_buttons_stay(page):
    places = set()
    for _ in range(12):
        page.locator("#fields tr").last.scroll_into_view_if_needed()
        assert page.evaluate("byId('main').scrollTop") > 0
        places.add(tuple(page.locator("#duplicate").bounding_box().values()))
        press(page, "n")
        assert page.evaluate("byId('main').scrollTop + scrollY") == 0
    assert len(places) == 1


def test_work_that_was_not_saved_outlasts_a_run(page, output, tmp_path):
    press(page, "y", "n")
    run_clustered(output, "second")
    page.reload()
    assert "run second" in page.inner_text("h1")
    assert [each.verdict for each in saved(page, tmp_path / "kept.csv")] == ["duplicate", "distinct"]


def test_undoing_a_decision_that_a_run_has_taken_withdraws_it(page, output):
    go_to_the_two_clusters(page)
    press(page, "y")
    joined = publish(page, output, "second")
    assert joined["a1"] == joined["b1"]
    page.reload()
    press(page, "u")
    parted = publish(page, output, "third")
    assert parted["a1"] != parted["b1"]
    assert Published(output).report["review_pairs"] == 18


def test_a_refused_download_is_not_called_saved(browser, output):
    context = browser.new_context(accept_downloads=False)
    page = visit(context.new_page(), output)
    press(page, "y")
    with page.expect_download() as download:
        press(page, "Control+s")
    assert download.value.failure()
    assert "saved" not in page.inner_text("body").lower()
    assert "1 decision not yet in a run" in page.inner_text("#status")
    page.click("#tab-decisions")
    page.click("#as-text summary")
    page.wait_for_function("byId('csv').value.includes(',duplicate,')")
    context.close()


def test_a_name_typed_last_is_on_every_row(page, tmp_path):
    press(page, "y", "n")
    page.type("#name", "Bo Yuns")
    assert [each.decided_by for each in saved(page, tmp_path / "named.csv")] == ["Bo Yuns"] * 2


def test_redo(page):
    press(page, "y", "n", "Control+z")
    assert decided(page) == 1
    press(page, "Control+Shift+Z")
    assert page.inner_text("#progress") == "2 of 13 decided · 1 duplicate · 1 distinct"


def test_the_funnel_counts_each_decision_once(page, output):
    def row(name):
        cells = visit(page, output, "report.html").locator("#funnel tr", has_text=name).locator(".number")
        return list(map(int, cells.all_inner_texts()))

    press(page, *"yyyyyyynnnns")
    saved(page, file := output.parent / "twelve.csv")
    all_pairs = row("All")[0]
    run_clustered(output, "second", "--decisions", file)
    assert row("decision") == [12, 7, 0, 1, 4]
    assert row("All")[0] == all_pairs


@pytest.mark.parametrize("name", ["review.html", "report.html"])
def test_a_narrow_window_breaks_no_field_name_and_needs_no_scrolling_sideways(page, output, name):
    page.set_viewport_size({"width": 500, "height": 800})
    lines = visit(page, output, name).evaluate(
        """() => [...document.querySelectorAll("#fields th, details[open] .merged tbody th")].map((cell) => {
            const range = document.createRange();
            range.selectNodeContents(cell.firstChild);
            return range.getClientRects().length;
        })"""
    )
    assert len(lines) > 30
    assert set(lines) == {1}
    assert page.evaluate("document.documentElement.scrollWidth") <= 500


def test_equal_runs_in_two_folders_keep_their_progress_apart(page, output, clustered_output):
    press(page, "y")
    assert decided(visit(page, clustered_output)) == 0
    page.goto((output / "runs/first/review.html").as_uri())
    assert decided(page) == 1
