"""Fixtures for the tests of the page."""

import pytest

import harness
from exporting import browser


@pytest.fixture(scope="module")
def driver():
    with browser.start() as started:
        yield started


@pytest.fixture
def show(driver, work):
    """Opens the page that a verb writes, and expects no error and no request from it."""
    def open_page(*words):
        harness.perfsnap(*words, work / "page.html")
        driver.get((work / "page.html").as_uri())
        browser.settle(driver)
        return browser.Page(driver)

    yield open_page
    assert driver.get_log("browser") == []
    assert driver.execute_script("return performance.getEntriesByType('resource')") == []
