#!/usr/bin/python3
"""Measures the HTML page in headless Chromium, with 10,000 and with 100,000 distinct stacks.

Each figure is the median CPU time of the page's thread from an action until it has been drawn.
"""

import argparse
import os
import pathlib
import shutil
import statistics
import subprocess
import tempfile

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

ROOT = pathlib.Path(__file__).resolve().parents[2]
STACK_COUNTS = [10_000, 100_000]
REPEATS = 7
FLAGS = [
    "--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update",
    "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1600,1000",
]

# Each is run with `turn` counting up from 0, and leaves the page as the next one needs it.
ACTIONS = {
    "hover": "mouse('mousemove', 10 + turn, 70)",
    "scroll": "page.flame.window.scrollTop = turn % 2 * 200",
    "zoom in or out": "mouse('click', 10, turn % 2 ? 105 : 5)",
    "sort": "page.table.headings[2].click()",
    "search": "set('#search', turn % 2 ? 'part1' : '', 'input')",
    "choose a process": "set('#process', document.querySelector('#process')[turn % 2 * 2].value,"
                        " 'change')",
    "drag": "drag(turn); clearTimeout(gestures.pauseTimer)",
    "end a drag": "drag(turn); gestures.release()",
    "lines of a span": "page.view.lines.measured = ''; mouse('mousemove', 10, 70)",
    "pick a row": "page.table.body.rows[30].click(); if (turn == 6) mouse('click', 10, 5)",
    "invert or back": "page.controls.invertButton.click()",
    "end one, inverted": "drag(turn); gestures.release()",
}

ACT = """
    const [turn, done] = arguments;
    const corner = page.flame.canvas.getBoundingClientRect();
    const mouse = (kind, x, y) => page.flame.canvas.dispatchEvent(
        new MouseEvent(kind, {clientX: corner.x + x, clientY: corner.y + y}));
    const set = (selector, value, kind) => Object.assign(
        document.querySelector(selector), {value}).dispatchEvent(new Event(kind));
    const [{canvas, gestures}] = page.timelines.all;
    const drag = (x) => {
        gestures.drag = {x: 1400, span: null};
        canvas.dispatchEvent(new PointerEvent("pointermove", {clientX: 99 + x}));
    };
    %s;
    requestAnimationFrame(() => requestAnimationFrame(done));
"""


def start_browser() -> WebDriver:
    options = Options()
    options.binary_location = shutil.which("chromium") or ""
    options.arguments.extend(FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []))
    return WebDriver(service=Service(shutil.which("chromedriver") or ""), options=options)


def cpu_ms(driver: WebDriver) -> float:
    metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return 1000 * float(next(each["value"] for each in metrics if each["name"] == "ThreadTime"))


def act(driver: WebDriver, script: str, turn: int) -> float:
    before = cpu_ms(driver)
    driver.execute_async_script(ACT % script, turn)
    return cpu_ms(driver) - before


def measure(page: pathlib.Path) -> dict[str, float]:
    driver = start_browser()
    try:
        driver.get(page.as_uri())
        driver.execute_cdp_cmd("Performance.enable", {})
        driver.refresh()
        act(driver, "", 0)
        figures = {"open": cpu_ms(driver)}
        for name, script in {"nothing": "", **ACTIONS}.items():
            figures[name] = statistics.median(act(driver, script, n) for n in range(REPEATS))
        return figures
    finally:
        driver.quit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=pathlib.Path, default=ROOT / "build")
    generator = parser.parse_args().build / "bench" / "page" / "bench-page"

    columns = []
    with tempfile.TemporaryDirectory() as folder:
        for count in STACK_COUNTS:
            page = pathlib.Path(folder, "page.html")
            page.write_bytes(subprocess.check_output([generator, str(count)]))
            columns.append({"size, MB": page.stat().st_size / 1e6, **measure(page)})

    few, many = columns
    print(f"{'ms':<18}{STACK_COUNTS[0]:>9,}{STACK_COUNTS[1]:>9,}{'ratio':>7}")
    for name in few:
        print(f"{name:<18}{few[name]:>9.1f}{many[name]:>9.1f}{many[name] / few[name]:>7.1f}")


if __name__ == "__main__":
    main()
