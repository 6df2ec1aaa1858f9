"""perfsnap's page in headless Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

import harness

ROW_PIXELS = 19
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


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        settle(self.driver)
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def table(self):
        """The other cells by function, in the table's order."""
        rows = self.driver.execute_script(
            "return [...arguments[0].rows].map(row => [...row.cells].map(c => c.textContent))",
            self.find("tbody"))
        return {row[-2]: row[:-2] for row in rows}

    def own_samples(self):
        """By function, of the last side, for made.py's cpu-clock."""
        weights = self.driver.execute_script(
            "const side = page.view.sides.at(-1);"
            "return side.tree.names.map((name, i) => [name, side.functionOwn[i]]);")
        return {name: weight / 20e6 for name, weight in weights if weight > 0}

    def cells(self, selector):
        settle(self.driver)
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map(row => [...row.cells].map(cell => cell.textContent))", selector)

    def lines(self):
        return self.cells("#details tr")[1:]

    def pick(self, name):
        names = [row[-2] for row in self.cells("#functions tbody tr")]
        self.find(f"#functions tbody tr:nth-child({names.index(name) + 1})").click()

    def processes(self):
        return [option.get_property("text").strip()
                for option in Select(self.find("#process")).options]

    def labels(self):
        """The names that the flame graph paints within its window."""
        settle(self.driver)
        return self.driver.execute_script("""
            const [labels, context] = [[], page.flame.canvas.getContext("2d")];
            context.fillText = (label) => labels.push(label);
            page.flame.draw();
            delete context.fillText;
            return labels;
        """)

    def shown(self):
        """All that a reader sees of the view."""
        return self.labels(), self.driver.execute_script("""
            const one = (selector) => document.querySelector(selector);
            return [one("#search").value, one("#invert").ariaPressed, ...[
                "header", "#process :checked", "#functions", "#details",
            ].map((selector) => one(selector).textContent)];
        """)

    def travel(self, way):
        """Goes back or forward, and waits until the page has got there."""
        before = self.driver.current_url
        (self.driver.back if way < 0 else self.driver.forward)()
        harness.wait_until(lambda: self.driver.execute_script("return location.href") != before)

    def press(self, *keys):
        for key in keys:
            ActionChains(self.driver).send_keys(key).perform()
            settle(self.driver)

    def tab_to(self, selector):
        for _ in range(30):
            self.press(Keys.TAB)
            if self.driver.execute_script("return document.activeElement.matches(arguments[0])",
                                          selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    def sort_by(self, column):
        self.find(f"th:nth-child({column})").click()

    def choose(self, box, label):
        Select(self.find(box)).select_by_visible_text(label)

    def point(self, canvas, share, y):
        """Moves the mouse to a share of a canvas's width."""
        box = self.find(canvas).rect
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(
            int(box["x"] + share * box["width"]), int(box["y"] + y))
        return actions

    def point_at_frame(self, share, depth):
        return self.point("#flame canvas", share, (depth + 0.5) * ROW_PIXELS)

    def tip_at(self, share, depth):
        self.point_at_frame(share, depth).perform()
        return self.find("#tip").text.split("\n")

    def colour_at(self, share, depth):
        return self.driver.execute_script(
            "const [canvas, share, y] = arguments;"
            "return [...canvas.getContext('2d').getImageData(share * canvas.width, y, 1, 1).data]",
            self.find("#flame canvas"), share, depth * ROW_PIXELS + 1)

    def drag(self, start, end, canvas="#timelines canvas"):
        """In one go: between two, the browser may move the mouse itself, with no button held."""
        actions = self.point(canvas, start, 40).click_and_hold()
        width = self.find(canvas).rect["width"]
        actions.move_by_offset(round((end - start) * width), 0).release().perform()
