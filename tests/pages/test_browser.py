import shutil

import pytest

from tests.cli.runs import Published
from tests.pages.awkward import MARKUP, PAIRS, run_awkward
from tests.pages.reviewing import press, saved, visit

pytestmark = pytest.mark.integration


@pytest.fixture
def page(tab, awkward_output):
    return visit(tab, awkward_output)


def queue_of(output):
    rows = Published(output)["review"].itertuples()
    return [frozenset({(row.left_source, row.left_id), (row.right_source, row.right_id)}) for row in rows]


def test_the_next_run_obeys_what_was_decided_from_the_keyboard(page, awkward_output, tmp_path):
    output = shutil.copytree(awkward_output, tmp_path / "out", symlinks=True)
    queue = queue_of(output)
    page.fill("#name", "Ann Synn")
    press(page, "Enter", "y", "y", "u", "n", "ArrowRight", "s")
    page.reload()
    assert page.inner_text("#position") == "Pair 5 of 6"
    press(page, "Y", "n", "Control+z", "y")
    assert page.inner_text("#progress") == "5 of 6 decided · 3 duplicate · 1 distinct · 1 series"
    assert page.inner_text("#position") == "Pair 3 of 6"
    saved(page, tmp_path / "decisions.csv")

    run_awkward(output, "second", "--decisions", tmp_path / "decisions.csv")
    after = Published(output)
    cluster_of = {(row.source, row.record_id): row.cluster_id for row in after["members"].itertuples()}
    assert [len({cluster_of[key] for key in pair}) == 1 for pair in queue] == [True, False, False, False, True, True]
    assert queue_of(output) == [queue[2]]
    assert list(after["relations"].relation) == ["series"]
    assert set(after["decisions"].decided_by) == {"Ann Synn"}

    page.goto((output / "current/review.html").as_uri())
    assert page.inner_text("#progress") == "0 of 1 decided"
    page.click("text=Report")
    assert "The last 2 runs, from first" in page.inner_text("#queue")
    page.goto((awkward_output / "current/review.html").as_uri())
    assert page.inner_text("#progress").startswith("5 of 6")


def test_the_file_names_every_awkward_record_exactly(page, tmp_path):
    for _ in PAIRS:
        page.click("#duplicate")
    assert page.is_visible("#finished")
    decisions = saved(page, tmp_path / "decisions.csv")
    assert {decision.pair for decision in decisions} == {frozenset(pair[:2]) for pair in PAIRS}
    assert '"=' not in (tmp_path / "decisions.csv").read_text()


def test_undo_brings_back_the_verdict_that_was_replaced_even_after_a_reload(page, tmp_path):
    press(page, "y", "ArrowLeft", "n")
    page.reload()
    press(page, "u")
    assert [decision.verdict for decision in saved(page, tmp_path / "decisions.csv")] == ["duplicate"]


def test_a_held_key_decides_one_pair(page):
    for _ in range(3):
        page.keyboard.down("y")
    assert page.inner_text("#progress").startswith("1 of 6")


def test_differences_are_marked_and_markup_stays_text(page):
    assert sorted(page.locator("mark").all_inner_texts()) == ["crimson", "turquoise"]
    assert page.locator("td", has_text=MARKUP).count() == 2
    assert not page.locator("img").count()
    page.click("text=Report")
    assert MARKUP in page.inner_text("#largest")
    assert not page.locator("img").count()


@pytest.mark.parametrize(
    ("text", "other", "marked"),
    [
        ("Drill CD210", "Drill CD260", "Drill <mark>CD2<b>1</b>0</mark>"),
        ("Café lamp", "CAFE lamp", '<mark class="respelled">Café</mark> lamp'),
        ("PU lamp", "Pivova lamp", "<mark>PU</mark> lamp"),
        ("1.5 l", "5.1 l", "<mark>1.5</mark> l"),
        ("03/04", "04/03", '<mark class="respelled">03</mark>/<mark class="respelled">04</mark>'),
        ("赤い傘", "青い傘", "<mark>赤</mark>い傘"),
    ],
)
def test_kinds_of_difference(page, text, other, marked):
    assert page.evaluate("(texts) => element('p', ...markedText(...texts)).innerHTML", [text, other]) == marked


def test_a_contradiction_is_found(page):
    script = """(verdicts) => {
        const triangle = ["ab", "bc", "ac"].map((ids, at) => ({ ends: [...ids, null, null], verdict: verdicts[at] }));
        return new Forecast(triangle).contradiction?.ends.join("");
    }"""
    assert page.evaluate(script, ["duplicate", "distinct", "duplicate"]) == "bc"
    assert page.evaluate(script, ["duplicate", "distinct", "distinct"]) is None


def test_without_storage_the_page_still_works_and_says_so(page, tmp_path):
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('denied'); } })")
    page.reload()
    press(page, "y")
    assert page.is_visible("#no-storage")
    assert len(saved(page, tmp_path / "decisions.csv")) == 1
