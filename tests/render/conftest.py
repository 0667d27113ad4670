import shutil

import pytest
from playwright.sync_api import sync_playwright

PATIENCE = 120  # s; only so that a failure ends


@pytest.fixture(scope="module")  # playwright's event loop must not linger into other tests
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def page(browser):
    """A tab that fails the test if a script fails, or if the page asks for anything from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 800, "height": 600}), []

    def check(request):
        if not request.url.startswith(("file:", "blob:", "data:", "http://127.0.0.1:")):
            faults.append(request.url)

    page.set_default_timeout(PATIENCE * 1000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", check)
    yield page
    page.close()
    assert faults == []


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
