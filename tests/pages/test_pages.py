import json
import re
import shutil
from datetime import UTC, datetime
from html.parser import HTMLParser

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dedupe_spark.config.models import Config
from dedupe_spark.display import as_texts
from dedupe_spark.explain import explain
from dedupe_spark.pages import charts, write_pages
from dedupe_spark.publishing.run_files import RunFiles
from dedupe_spark.publishing.stored_run import open_run
from tests.pages.awkward import MARKUP, TYPED


class Page(HTMLParser):
    """The tags of a page, and its text by the last id before it."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self._id = [], {}, None
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self._id = dict(attrs).get("id", {"dl": "totals", "script": "code"}.get(tag, self._id))

    def handle_data(self, data):
        self.text[self._id] = " ".join(f"{self.text.get(self._id, '')} {data}".split())


@pytest.fixture
def folder(awkward_output, tmp_path):
    return shutil.copytree(awkward_output / "runs/first", tmp_path / "run")


def rewrite(folder, earlier=(), **changes):
    run = open_run(str(folder))
    write_pages(run, run.report | changes, earlier)
    return Page(folder / "report.html").text, Page(folder / "review.html").text


@pytest.mark.parametrize(("name", "scripts"), [("report.html", 0), ("review.html", 2)])
def test_a_page_stands_alone_and_record_text_stays_text(folder, name, scripts):
    page = Page(folder / name)
    assert [tag for tag, _ in page.tags].count("script") == scripts
    assert not [tag for tag, attributes in page.tags if {"src", "onerror"} & attributes.keys()]
    assert not re.search(r"https?:|@import|url\(", (folder / name).read_text())
    assert MARKUP in (json.loads(page.text["queue"])["pairs"][0]["left"] if scripts else page.text["largest"])


def test_typed_columns_are_shown_as_text(folder):
    texts = ['["a", "b"]', "1.50", "2026-03-02 08:10:00", "ff"]
    assert json.loads(Page(folder / "review.html").text["queue"])["pairs"][0]["right"][-4:] == texts
    values = explain(open_run(str(folder)), ["=1+1"]).values
    assert [values[name].value for name in TYPED] == texts


def test_the_report_has_the_figures_of_the_run(folder):
    text = Page(folder / "report.html").text
    assert "Rows in 15 Rejected 0 Merged away 1 Rows out 14 Pairs to review 6" in text["totals"]
    assert "The same identifier 1 1 0 0" in text["funnel"]
    assert re.search(r"Similar text \d+ 0 6 ", text["funnel"])
    assert "Records 1 13 13 2 1 2" in text["sizes"]
    assert "title Product not found" in text["set-aside"]
    assert re.search("weak link is between twin . of north and twin . of north", text["weakest"])
    assert "This run looks healthy" in text["health"]
    assert not re.search("rung|minhash|margin", " ".join(text[name] for name in text if name), re.IGNORECASE)
    assert "first run" in text["changes"]


def test_the_report_tells_of_changes_and_of_a_queue_that_is_empty_or_growing(folder):
    earlier = [{"run_id": f"night-{at}", "rows_in": 12, "rows_out": 14, "review_pairs": at} for at in range(3)]
    news = {"changes": {"new": 3}, "previous": {"members": 12, "kept_id": 11}, "capped": ["a cluster was capped"]}
    text, _ = rewrite(folder, earlier, **news, hot_values=[{"source": "brand", "value": "Acme", "records": 5000}])
    assert "has grown in each of the last 3 runs" in text["queue"]
    assert "Rows in 15 +3 since the last run" in text["totals"]
    assert "A cluster was capped" in text["warnings"]
    assert "This run needs a look" in text["health"]
    assert "11 of the 12 records of run night-2" in text["changes"]
    assert "brand Acme" in text["set-aside"]
    assert "has grown" not in rewrite(folder, earlier[::-1])[0]["queue"]
    report, review = rewrite(folder, review_pairs=0)
    assert "The queue is empty" in report["queue"]
    assert "nothing to review" in review["no-pair"]


@pytest.mark.parametrize(
    ("filler", "fewest", "most"), [("x", 2000, 2000), ("<日" * 5000, 100, 500)], ids=["short", "long"]
)
def test_the_review_page_stays_under_5_mb(folder, filler, fewest, most):
    queue = pq.read_table(folder / "review")
    row = queue.to_pylist()[0]
    row["left_record"]["title"] = row["right_record"]["title"] = filler
    shutil.rmtree(folder / "review")
    (folder / "review").mkdir()
    for part in range(3):
        rows = [row | {"left_id": str(at)} for at in range(part * 900, (part + 1) * 900)]
        pq.write_table(pa.Table.from_pylist(rows, queue.schema), folder / f"review/part-{part:05}.parquet")
    members = pq.read_table(folder / "members")
    more = [
        {"source": row["left_source"], "record_id": str(at), "cluster_id": f"c{at}", "is_preferred": True}
        for at in range(2700)
    ]
    pq.write_table(pa.Table.from_pylist(more, members.schema), folder / "members/part-99999.parquet")
    RunFiles(open_run(str(folder)).folder).finish(json.loads((folder / "report.json").read_text()), has_exports=False)
    _, text = rewrite(folder, review_pairs=2700)
    shown = [pair["ends"][0] for pair in json.loads(text["queue"])["pairs"]]
    assert (folder / "review.html").stat().st_size < 5_000_000
    assert fewest <= len(shown) <= most
    assert shown == list(map(str, range(len(shown))))
    assert f"the likeliest {len(shown):,} of 2,700 pairs" in text["mates"]


@pytest.mark.parametrize(
    ("config", "bands", "marks"),
    [
        ({"threshold": 0.5}, [("distinct", 0), ("review", 0.2), ("duplicate", 0.5)], []),
        (
            {"threshold": 0.8, "rules": [{"duplicate": {"score": 0.6}}]},
            [("distinct", 0), ("review", 0.6), ("duplicate", 0.8)],
            [],
        ),
        (
            {"rules": [{"duplicate": {"score": 0.9, "title": 1}}, {"review": {"score": 0.3}}]},
            [("distinct", 0), ("review", 0.3)],
            [0.9],
        ),
    ],
)
def test_the_histogram_has_the_bands_of_the_config(config, bands, marks):
    histogram = charts.score_histogram({"duplicate": [0] * 19 + [7]}, Config.model_validate(config))
    assert [(band["verdict"], band["start"]) for band in histogram["bands"]] == bands
    assert histogram["marks"] == marks


@pytest.mark.parametrize(
    ("column", "text"),
    [
        (pa.array([datetime(2026, 3, 2, 8, 10, tzinfo=UTC), None]), "2026-03-02 08:10:00"),
        (pa.array([3_000_000, None], pa.date32()), "10183-09-21"),
        (pa.array([b"caf\xe9", None]).view(pa.string()), "caf\ufffd"),
        (pa.array([b"\x00\xff", None]), "00ff"),
        (pa.array([{"tags": ["é"]}, None]), '{"tags": ["é"]}'),
        (pa.array(["日" * 50, None]), "日" * 20 + "…"),
    ],
)
def test_a_value_of_any_type_can_be_shown(column, text):
    assert as_texts(column, 20) == [text, None]
