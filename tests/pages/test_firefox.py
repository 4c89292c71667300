"""Playwright cannot drive Debian's Firefox, so Mozilla's own client does."""

import os
import shutil
import socket

import pytest

from dedupe_spark.decisions.file import read_decisions
from tests.pages.awkward import PAIRS

pytestmark = pytest.mark.integration


@pytest.fixture
def firefox(tmp_path):
    from marionette_driver.marionette import Marionette

    program = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Install Firefox, or name it in FIREFOX. `make test-browser` installs it."
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    prefs = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(tmp_path),
        "network.manage-offline-status": False,
    }
    browser = Marionette(
        bin=os.path.realpath(program), port=port, headless=True, prefs=prefs, gecko_log=str(tmp_path / "log")
    )
    browser.start_session()
    yield browser
    browser.quit(in_app=False)
    browser.cleanup()


def test_firefox_keeps_and_saves_the_decisions(firefox, awkward_output, tmp_path):
    from marionette_driver import Wait

    firefox.navigate((awkward_output / "current/review.html").as_uri())
    firefox.find_element("id", "main").send_keys("yyyyyn")
    firefox.refresh()
    firefox.find_element("id", "save").click()
    file = tmp_path / "decisions-first.csv"
    Wait(firefox, timeout=60).until(lambda _: file.exists() and file.stat().st_size)
    decisions = read_decisions(file, None)
    assert {decision.pair for decision in decisions} == {frozenset(pair[:2]) for pair in PAIRS}
    assert sorted(decision.verdict for decision in decisions) == ["distinct", *["duplicate"] * 5]
