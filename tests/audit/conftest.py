import os
import shutil

import pytest

# Playwright drives Firefox through WebDriver BiDi, which needs a recent release. Set this to the path of one.
FIREFOX = os.environ.get("XLOGIC_FIREFOX")


@pytest.fixture(scope="module", params=["chromium", *["firefox"] * bool(FIREFOX)])
def browser(request):
    """One for all of a file's tests, since each new one starts a process."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("XLOGIC_REQUIRE_BROWSER") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    options = {
        "chromium": {"executable_path": chromium},
        "firefox": {"executable_path": FIREFOX, "channel": "moz-firefox"},
    }
    with sync_playwright() as playwright:
        yield getattr(playwright, request.param).launch(**options[request.param])


@pytest.fixture
def show(browser, tmp_path):
    """Opens an audit's report. The page must raise no error, and ask for nothing but itself."""
    page, events, path = browser.new_page(viewport={"width": 1280, "height": 800}), set(), tmp_path / "shown.html"
    page.on("request", lambda request: events.add(request.url.partition("#")[0]))
    page.on("pageerror", lambda error: events.add(str(error)))
    page.on("console", lambda message: events.add(message.text))

    def opened(audit, address=""):
        audit.to_html(path)
        page.goto(path.as_uri() + address)
        page.wait_for_selector("#shown:has-text('row'):not(:has-text('loading'))", timeout=120_000)
        return page

    yield opened
    page.close()
    assert events <= {path.as_uri()}
