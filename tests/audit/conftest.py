import os
import shutil

import pytest


def program(name):
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("XLOGIC_REQUIRE_BROWSER") else pytest.skip)(f"{name} is not on PATH")
    return path


@pytest.fixture(scope="module")
def browser():
    """One for all of a file's tests, since each new one starts a process."""
    chromium = program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def firefox():
    """Playwright drives only its own build of Firefox, so Selenium drives the one that users have."""
    driver = program("geckodriver")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as firefox:
        yield firefox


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
