"""perfsnap's page in headless Chromium."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

import harness

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1280,900",
]


def start():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = Service(shutil.which("chromedriver"), env={**os.environ, "TZ": "UTC"})
    driver = webdriver.Chrome(service=service, options=options)
    driver.set_script_timeout(harness.PATIENCE_S)
    return driver


def settle(driver):
    """Waits until the page has drawn what was asked of it."""
    driver.execute_async_script("""
        const wait = () => requestAnimationFrame(
            document.body.getAttribute("aria-busy") === "true" ? wait : arguments[0]);
        requestAnimationFrame(wait);
    """)


def drawn_rates(driver, side=0):
    """The timeline's weight a second, for each of its seconds."""
    return driver.execute_script("""
        const {load, scale: {whole: [start, end]}} = page.timelines.all[arguments[0]];
        return Array.from({length: (end - start) / 1000},
                          (_, second) => load.rateOf(load.cellAt(start + 1000 * second)));
    """, side)
