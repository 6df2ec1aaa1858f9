"""The page's timeline in Chromium, and its figures against those of the other verbs."""

import datetime
import re

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.keys import Keys

import harness
from exporting import browser, long, made
from exporting.made import At, Samples
from querying import documents, timed

DAY_SECONDS = 86400
SPIKE_SECOND = 50_000  # 17:05:20


def open_span(page, start, end):
    """Takes seconds since 1970."""
    ends = (datetime.datetime.fromtimestamp(each, datetime.timezone.utc) for each in (start, end))
    page.driver.execute_script("location.hash = arguments[0]",
                               "span=" + "/".join(f"{each:%FT%TZ}" for each in ends))
    return ["--since", f"@{start:.0f}", "--until", f"@{end:.0f}"]


def seconds_by_function(page, figure):
    browser.settle(page.driver)
    rows = page.driver.execute_script(
        "const [side] = page.view.sides;"
        "return side.tree.names.map((name, fn) => [name, side[arguments[0]][fn]]);", figure)
    return sum_by_name((name, ns / 1e9) for name, ns in rows)


def sum_by_name(rows):
    """Without the names in brackets, which the page spells in its own way."""
    sums = {}
    for name, value in rows:
        if value > 0 and not name.startswith("["):
            sums[name] = sums.get(name, 0) + value
    return sums


def assert_as_reported(page, *selection):
    report = documents.ask_json("report", "-n", 0, *selection)
    unit = "seconds" if "--waiting" in selection else "cpu_seconds"
    own, total = (sum_by_name((row["name"], row[figure][unit]) for row in report["rows"])
                  for figure in ("own", "cumulative"))
    assert own and seconds_by_function(page, "functionOwn") == pytest.approx(own)
    shown = seconds_by_function(page, "functionTotal")
    assert {name: shown[name] for name in total} == pytest.approx(total)
    assert f"{report['total']['samples']:,} samples" in page.text("#summary")


def lanes(page):
    browser.settle(page.driver)
    return page.driver.execute_script(
        "return [...document.querySelectorAll('.lane')].map((lane) => lane.textContent)")


def shown_seconds(page):
    browser.settle(page.driver)
    return page.driver.execute_script("return page.timelines.all[0].scale.length") / 1000


@pytest.fixture(scope="module")
def day(module_work):
    """A fiftieth of a core every ten seconds, and ten cores in one second."""
    steady = dict.fromkeys(range(0, DAY_SECONDS, 10), 1)
    rows = [Samples(["main", "tick"], len(steady), steady),
            Samples(["main", "rotate", "deflate"], 500, {SPIKE_SECOND + 1: 500}, pid=9)]
    return made.snapshot(module_work / "day", rows, seconds=DAY_SECONDS)


def test_a_real_recording_has_the_figures_of_the_report(show, work, spin):
    path = work / "real.xml"
    harness.perfsnap("record", "-F", 999, "-o", path, "--", spin, 0.3)
    page = show("export", path, "-o")
    assert_as_reported(page, path)

    seconds = documents.ask_json("report", "--timeline", path)["timeline"]
    busiest = max(seconds, key=lambda second: second["samples"])
    start = datetime.datetime.fromisoformat(busiest["start"][:19] + "+00:00").timestamp()
    assert_as_reported(page, path, *open_span(page, start, start + 1))


@pytest.mark.parametrize("size, has_steps", [("10M", False), ("170K", True)])
def test_a_spike_of_one_second_shows_in_a_day_and_opens(show, work, day, size, has_steps):
    page = show("export", "--max-size", size, day, "-o")
    assert page.text(".bar span") == "peak 10.0 cores"
    page.point(".load", SPIKE_SECOND / DAY_SECONDS, 40).click().perform()
    assert "17:05:21 – 17:05:22" in page.text("#subject")
    assert page.own_samples() == {"deflate": 500} and "rotate" in page.table()
    assert ("in steps of" in page.text("#summary")) == has_steps

    page.find(".bar [aria-label^='Zoom in']").click()
    assert shown_seconds(page) == 10
    page.driver.refresh()
    assert shown_seconds(page) == 10 and page.own_samples() == {"deflate": 500}
    page.point(".load", 0.45, 40).perform()
    assert page.find("#tip").text.split("\n") == ["2026-03-01 17:05:21", "10.0 cores"]


def test_the_wheel_zooms_around_the_pointer(show, work):
    page = show("export", long.step(work), "-o")
    for pixels, seconds in (-300, 150), (-900, 10), (1200, 600):
        origin = ScrollOrigin.from_element(page.find(".load"))
        ActionChains(page.driver).scroll_from_origin(origin, 0, pixels).perform()
        harness.wait_until(lambda: shown_seconds(page) == seconds)
        assert page.text(".bar span") == "peak 2.000 cores"


def test_the_keyboard_alone_chooses_and_zooms_in_a_narrow_window(show, work):
    page = show("export", made.snapshot(work, made.SHOP), "-o")

    def press(*keys):
        page.find(".load").send_keys(*keys)
        return page.text("#subject").partition("2026-03-01 ")[2]

    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    try:
        ActionChains(page.driver).send_keys(Keys.TAB * 4).perform()
        assert page.driver.switch_to.active_element == page.find(".load")
        assert press(Keys.RIGHT, Keys.RIGHT) == "03:12:02 – 03:12:04 UTC"
        assert press(Keys.SHIFT, Keys.RIGHT) == "03:12:02 – 03:12:06 UTC"
        assert page.own_samples() == {"next_row": 20}
        assert press("b", "+") == "03:12:30 – 03:12:31 UTC" and shown_seconds(page) == 10
        assert press(Keys.LEFT * 21) == "03:12:09 – 03:12:10 UTC"
        assert page.text(".bar span") == "peak 0.400 cores", "it follows the span"
        assert press(Keys.ESCAPE * 2) == "03:12:00 – 03:13:00 UTC" and shown_seconds(page) == 60
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 400
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_lost_samples_are_those_of_the_span(show, work):
    path = timed.steady(0, 20000, {3: 10, 4: 5, 12: 20}).write(work)
    page = show("export", path, "-o")
    assert ", 35 lost" in page.text("#summary")
    start = documents.START.timestamp()
    for first, end, lost in (2, 4, 10), (4, 13, 25), (5, 12, 0):
        span = open_span(page, start + first, start + end)
        assert_as_reported(page, path, *span)
        assert documents.ask_json("report", path, *span)["coverage"]["lost"] == lost
        assert re.findall(r"(\d+) lost", page.text("#summary")) == ([str(lost)] if lost else [])


def test_one_page_switches_between_cpu_and_waiting(show):
    page = show("export", made.WAITING, "-o")
    assert page.text("#kinds [aria-pressed=true]") == "CPU"
    assert_as_reported(page, made.WAITING)
    assert "kind of wait" not in page.text("#legend")
    page.find("#kinds :last-child").click()
    assert "kind of wait" in page.text("#legend")
    page.driver.refresh()
    assert page.text("#kinds [aria-pressed=true]") == "Waiting"
    assert_as_reported(page, "--waiting", made.WAITING)
    assert {"[wait: disk]", "[on /srv/app.db]"} <= set(page.table())
    assert not show("export", documents.FIXTURE_1_1, "-o").find("#kinds").is_displayed()


def test_the_resources_are_those_of_the_verb_for_any_span(show):
    page = show("export", made.WAITING, "-o")
    assert page.text("#cgroup :checked") == "/system.slice/app.service (met a limit)"
    assert lanes(page) == ["CPU 0.26 of 0.5 cores", "Throttled in 62.0% of its periods",
                           "Memory up to 77.5 MB of 1.0 GB"]
    start = documents.START.timestamp()
    for first, end in (0, 10), (5, 15), (15, 20):
        span = open_span(page, start + first, start + end)
        [row] = documents.ask_json("resources", made.WAITING, *span)["rows"]
        cpu, throttled, _ = lanes(page)
        assert cpu.startswith(f"CPU {row['cores']:.2f} ")
        assert throttled == f"Throttled in {row['throttled_percent']:.1f}% of its periods"
    page.choose("#cgroup", "[machine]")
    page.driver.refresh()
    assert lanes(page)[0] == "Pressure CPU 16.4%, memory 0.0%, I/O 14.9%"


def test_a_redacted_page_names_no_cgroup_host_or_target(show, work):
    page = show("export", "--redact", made.WAITING, "-o")
    assert page.text("#cgroup") == "[machine]" and page.find("#kinds").is_displayed()
    assert not re.search(r"system\.slice|shop1|app\.db", (work / "page.html").read_text())


def test_a_difference_of_fleets_is_drawn_for_each_host_as_in_the_table(show, work):
    for side, loads in ("old", {"a": 10, "b": 20, "c": 30}), ("new", {"d": 40, "e": 10}):
        for host, samples in loads.items():
            row = Samples(["main"], 60 * samples, dict.fromkeys(range(60), samples))
            made.snapshot(work / side, [row], host=host)
    page = show("diff", work / "old", work / "new", "--html")
    total = documents.ask_json("diff", work / "old", work / "new")["total"]
    assert [total["before"], total["after"]] == pytest.approx([0.4, 0.5])
    for side, cores in enumerate([0.4, 0.5]):
        assert browser.drawn_rates(page.driver, side) == pytest.approx([cores * 1e9] * 60)
    assert page.text(".bar span") == "Before: peak 0.400 cores per host"
    assert lanes(page) == ["c 0.600 cores", "b 0.400 cores", "a 0.200 cores", "d 0.800 cores",
                           "e 0.200 cores"]
    page.drag(0.2, 0.6)
    assert page.table()["main"][1:3] == ["0.400 cores", "0.500 cores"]


def test_a_difference_has_the_rows_order_and_figures_of_the_verb(show, work):
    """The largest rise is noise, and two programs have a function of one name."""
    counts = {"big": (20000, 21500), "fell": (900, 100), "rose": (10, 300),
              At("rose", "/bin/other"): (400, 390), At("old", "/lib/libx.so.1"): (500, 0),
              At("old", "/lib/libx.so.2"): (0, 480)}
    runs = [made.snapshot(work / f"side{side}", [
        Samples(["main", name], pair[side], {0: pair[side]})
        for name, pair in counts.items() if pair[side]]) for side in (0, 1)]
    page = show("diff", *runs, "--html")
    listed = documents.ask_json("diff", "--all", *runs)["functions"]
    assert [row["name"] for row in listed[:2]] == ["rose", "fell"]
    rows = page.driver.execute_script("""return [...arguments[0].rows].map(({cells}) => [
        cells[6].textContent, !cells[0].matches(".noise"), !cells[3].matches(".noise"),
        ...[1, 2, 4, 5].map((i) => cells[i].textContent)])""", page.find("#functions tbody"))
    assert rows == [
        [row["name"], row["own"]["real"], row["cumulative"]["real"],
         *(f"{row[figure][side]:.3f} cores" for figure in ("own", "cumulative")
           for side in ("before", "after"))] for row in listed]
    assert "within the noise" in page.text("#summary")


def test_the_findings_of_explain_are_marks_that_choose_their_span(show, work):
    steady = dict.fromkeys(range(300), 10)
    spike = dict.fromkeys(range(200, 210), 100)
    framework = ["main", *(f"layer{i}" for i in range(60))]
    path = made.snapshot(work / "in", [Samples(["main", "serve"], 3000, steady),
                                       Samples([*framework, "<b>sort"], 1000, spike)],
                         seconds=300)
    [finding] = documents.ask_json("explain", path)["findings"]
    page = show("export", path, "-o")
    page.drag(0.1, 0.2)
    assert page.text("#findings") == ""
    assert "<b>sort" not in page.labels()
    page.find("#marks button").send_keys(Keys.ENTER)
    assert "03:15:20 – 03:15:30" in page.text("#subject")
    assert page.text("#findings") == f"1. 03:15:20 to 03:15:30 {finding['summary']}"
    assert "<b>sort" in finding["summary"]
    assert "<b>sort" in page.labels()
    assert page.own_samples() == {"serve": 100, "<b>sort": 1000}
    page.find("#marks button").click()
    assert "03:12:00 – 03:17:00" in page.text("#subject")

    made.snapshot(work / "earlier", [Samples(["main", "serve"], 3000, steady)], seconds=300,
                  start=made.START - datetime.timedelta(days=1))
    page = show("export", work / "earlier", path, "-o")
    assert page.text("#findings").startswith("1. 2026-03-01 03:15:20 to 03:15:30 ")

    page = show("export", "--redact", path, "-o")
    assert page.text("#findings") == "1. 03:15:20 to 03:15:30 The use of the CPU was unusual."
    assert not re.search(r"shop\.service|web1|secret", (work / "page.html").read_text())
