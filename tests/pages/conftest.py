import os
import shutil

import pytest

from tests.pages.awkward import run_awkward
from tests.pages.clustered import run_clustered


@pytest.fixture(scope="session")
def awkward_output(spark, tmp_path_factory):
    """Tests copy it before they change it."""
    output = tmp_path_factory.mktemp("pages") / "out"
    run_awkward(output, "first")
    return output


@pytest.fixture(scope="session")
def clustered_output(spark, tmp_path_factory):
    """Tests copy it before they change it."""
    output = tmp_path_factory.mktemp("clustered") / "out"
    run_clustered(output, "first")
    return output


@pytest.fixture(scope="session")
def playwright():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(playwright):
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert chromium, "Install Chromium, or name it in CHROMIUM. `make test-browser` installs it."
    return playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def tab(browser):
    """Offline. It must raise no error, and load nothing but the pages themselves."""
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.split("#")[0].endswith(".html") or faults.append(request.url))
    yield page
    context.close()
    assert not faults
