"""The HTML page, used with a mouse and a keyboard in Chromium."""

import dataclasses
import datetime
import gzip

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys

import harness
from exporting import browser, long, made
from exporting.made import SHOP, Samples
from querying import documents, timed

SMALL_BYTES = 100 * 1024  # the least that --max-size takes


@pytest.fixture(scope="module")
def minutes(tmp_path_factory):
    """A folder that makes a page of several times SMALL_BYTES, and its functions' own samples."""
    folder = tmp_path_factory.mktemp("minutes")
    return folder, long.minutes(folder)


@pytest.fixture
def shop(show, work):
    return show("export", made.snapshot(work, SHOP), "-o")


def rewrite(path, old, new):
    text = gzip.decompress(path.read_bytes()).decode()
    path.write_bytes(gzip.compress(text.replace(old, new).encode()))


def test_the_heading_says_what_was_covered(show, work):
    made.snapshot(work / "in", SHOP)
    made.snapshot(work / "in", [Samples(["main"], 100)], host="web2",
                  start=made.START + datetime.timedelta(minutes=3))
    page = show("export", work / "in", "-o")
    assert page.text("#subject") == "web1, web2 · 2026-03-01 03:12:00 – 03:16:00 UTC"
    assert page.text("#summary") == (
        "On-CPU time (cpu-clock): 4 s in 120 s, or 0.033 cores · 200 samples, 1.0% without names, "
        "100 not on the timeline, 120 s not sampled")


def test_every_second_is_as_in_the_report(show, work):
    """The fixture has a seam in mid-second, a change of period, a pause and a loss."""
    page = show("export", documents.FIXTURE_1_1, "-o")
    assert page.text("#summary").startswith("On-CPU time (cpu-clock): 6.5 s in 6.5 s, or 1.000 c")
    assert "scaled up by an estimate" in page.text("#summary")
    assert "CPU 1 of shop1 had no counter" in page.text("#summary")
    drawn = browser.drawn_rates(page.driver)
    assert [rate / 1e9 for rate in drawn] == pytest.approx([1, 1, 1, 0, 0, 1, 1, 1, 1])
    reported = documents.ask_json("report", "--timeline", documents.FIXTURE_1_1)["timeline"]
    assert [point["cores"] for point in reported] == pytest.approx([r / 1e9 for r in drawn if r])

    page.drag(1.5 / 9, 5.5 / 9)
    assert "3 s in 3 s, or 1.000 cores" in page.text("#summary")
    assert "estimate" not in page.text("#summary")


def test_a_stall_is_named_and_estimated_as_in_the_report(show, work):
    path = timed.stalled().write(work / "in")
    for words, figures, stall in [([], "20 s in 20 s", 10), (["--pid", 2], "596 ms in 20 s", 10),
                                  (timed.between(7, 13), "120 ms in 6 s", 6)]:
        summary = show("export", path, *words, "-o").text("#summary")
        seconds = documents.ask_json("report", path, *words)["total"]["cpu_seconds"]
        number, unit = figures.split()[:2]
        assert seconds == pytest.approx(float(number) / (1000 if unit == "ms" else 1), rel=0.01)
        assert f"in {stall} s that lost most samples is not known" in summary
        assert figures in summary


def test_a_step_is_level_but_for_its_busiest_second(show, work):
    page = show("export", long.step(work), "-o")
    summary = page.text("#summary")
    assert "in steps of up to 10 min, 0.7% lack middle frames" in summary
    assert "thinned to fit" not in summary and "not on the timeline" not in summary
    drawn = browser.drawn_rates(page.driver)
    assert [rate / 1e9 for rate in drawn] == pytest.approx([0.5] * 300 + [2] + [0.5] * 299)

    page.point("#timelines canvas", 300.5 / 600, 40).click().perform()
    assert "03:05:00 – 03:05:01" in page.text("#subject")
    assert "2.000 cores" in page.text("#summary") and "cuts a step" not in page.text("#summary")
    page.drag(0.1, 0.3)
    assert "0.500 cores" in page.text("#summary") and "cuts a step" in page.text("#summary")


@pytest.mark.parametrize("merged", [False, True])
def test_a_thinned_page_fits_says_so_and_keeps_totals_and_the_spike(show, work, minutes, merged):
    source, own = minutes
    if merged:
        harness.perfsnap("export", source, "-o", work / "all.xml")
        source = work / "all.xml"
    whole = harness.perfsnap("export", source, "-o", work / "whole.html")
    assert (work / "whole.html").stat().st_size > 2 * SMALL_BYTES and "thinned" not in whole.stderr
    small = harness.perfsnap("export", source, "--max-size", SMALL_BYTES, "-o", work / "small.html")
    assert "the page is thinned" in small.stderr

    page = show("export", source, "--max-size", SMALL_BYTES, "-o")
    assert (work / "page.html").stat().st_size <= SMALL_BYTES
    assert "thinned to fit the page, in steps of up to" in page.text("#summary")
    assert page.own_samples() == pytest.approx(own)

    share = (long.SPIKE_MINUTE * 60 + 30.5) / (long.MINUTES * 60)
    page.point("#timelines canvas", share, 40).click().perform()
    assert "03:29:30 – 03:29:31" in page.text("#subject")
    page.sort_by(3)
    assert page.table()["rotate"][3] == "10 s"


def test_the_rarest_functions_give_way_where_their_names_would_fill_the_page(show, work):
    rows = [Samples(["main", f"f{n}_{'x' * 200}"], 1 + (n == 0)) for n in range(1000)]
    page = show("export", made.snapshot(work, rows), "--max-size", SMALL_BYTES, "-o")
    assert (work / "page.html").stat().st_size <= SMALL_BYTES
    assert "the rarest functions count as [thinned]" in page.text("#summary")
    own = page.own_samples()
    assert (sum(own.values()), own[rows[0].path[-1].name]) == (1001, 2)
    assert list(page.table())[0] == "[thinned]"


def test_a_difference_is_thinned_too(show, work, minutes):
    folder, own = minutes
    page = show("diff", made.snapshot(work, SHOP), folder, "--max-size", SMALL_BYTES, "--html")
    assert (work / "page.html").stat().st_size <= SMALL_BYTES
    assert "thinned to fit the page" in page.text("#summary").partition("after:")[2]
    assert page.own_samples() == pytest.approx({name: n / 2400 for name, n in own.items()})


def test_the_table_counts_recursion_once_and_sorts(shop):
    table = shop.table()
    assert list(table)[:2] == ["next_row", "deflate"]
    assert table["scan"] == ["10.0%", "200 ms", "50.0%", "1 s"]
    assert table["walk"] == ["0.0%", "0 s", "4.0%", "80 ms"]
    shop.sort_by(3)
    assert list(shop.table())[:3] == ["main", "serve", "scan"]
    shop.sort_by(5)
    assert list(shop.table()) == sorted(table)
    shop.sort_by(5)
    assert list(shop.table()) == sorted(table, reverse=True)


def test_a_long_table_grows_on_request(show, work):
    page = show("export", made.snapshot(work, [Samples([f"f{n}"], 1) for n in range(100)]), "-o")
    assert len(page.table()) < 100
    page.find("#more").click()
    assert len(page.table()) == 100


def test_frames_are_as_wide_as_their_share_and_zoom(shop):
    assert shop.tip_at(0.39, 5)[:3] == ["next_row", "app, inlined", "800 ms, 40.0% of all"]
    assert shop.tip_at(0.41, 5) == [""]
    assert shop.tip_at(0.71, 1)[0] == "gzip"
    shop.point_at_frame(0.1, 4).click().perform()
    assert [shop.tip_at(share, 5)[0] for share in (0.79, 0.81)] == ["next_row", ""]
    ActionChains(shop.driver).send_keys(Keys.ESCAPE).perform()
    assert shop.tip_at(0.79, 1)[0] == "gzip"


def test_inverted_it_starts_from_what_was_running(shop):
    shop.find("#invert").click()
    assert [shop.tip_at(0.1, depth)[0] for depth in range(1, 6)] == [
        "next_row", "scan", "serve", "main", "app"]
    assert shop.tip_at(0.85, 1)[:3] == ["memcpy", "libc.so.6, user code", "200 ms, 10.0% of all"]
    shop.point_at_frame(0.85, 1).click().perform()
    assert [shop.tip_at(share, 2)[0] for share in (0.59, 0.61)] == ["serve", "walk"]


def test_search_marks_frames_and_counts_each_stack_once(shop):
    plain = shop.colour_at(0.3, 4)
    ActionChains(shop.driver).send_keys("/", "SCAN").perform()
    assert (shop.text("#matched"), list(shop.table())) == ("in 50.0% of all", ["scan"])
    assert shop.colour_at(0.3, 4) != plain and shop.colour_at(0.3, 3)[3] < 255
    for query, found in ("/^(walk|memcpy)$/", "in 10.0% of all"), ("(", "no match"):
        shop.find("#reset").click()
        shop.find("#search").send_keys(query)
        assert shop.text("#matched") == found


def test_dragging_on_the_timeline_opens_a_spike(shop):
    shop.drag(30.8 / 60, 30.2 / 60)
    assert "03:12:30 – 03:12:31" in shop.text("#subject")
    assert "0.600 cores" in shop.text("#summary")
    assert list(shop.table()) == ["deflate", "main"]
    shop.point("#timelines canvas", 0.9, 40).click().perform()
    assert "100 samples" in shop.text("#summary")


def test_programs_processes_and_events_can_be_chosen(show, work):
    others = [Samples(["idler"], 25, pid=813), Samples(["grow"], 7, event="page-faults")]
    page = show("export", made.snapshot(work, [*SHOP, *others]), "-o")
    page.choose("#process", "gzip 900 (24.0%)")
    assert list(page.table()) == ["deflate", "main"]
    page.choose("#process", "\u2003app 813 (20.0%)")
    assert page.table() == {"idler": ["100.0%", "500 ms", "100.0%", "500 ms"]}
    page.choose("#event", "page-faults")
    assert page.table() == {"grow": ["100.0%", "700", "100.0%", "700"]}


def test_a_deep_stack_can_be_scrolled_to(show, work):
    page = show("export", made.snapshot(work, [Samples([f"f{n}" for n in range(2000)], 1)]), "-o")
    page.driver.execute_script("arguments[0].scrollTop = arguments[1]", page.find("#flame"),
                               1900 * browser.ROW_PIXELS)
    assert page.tip_at(0.5, 2)[0] == "f1900"


def test_names_stay_text(show, work):
    hostile = made.AWKWARD_NAMES[0]
    rows = [Samples([name], 1, program=hostile) for name in made.AWKWARD_NAMES]
    page = show("export", made.snapshot(work, rows).rename(work / "odd.xml.gz"), "-o")
    assert set(page.table()) == set(made.AWKWARD_NAMES)
    assert page.tip_at(0.5, 1)[0] == hostile
    assert page.text("#process :last-child") == f"{hostile} 812 (100.0%)"
    assert page.driver.title.startswith("web1") and not page.driver.find_elements("tag name", "img")


def test_a_span_across_a_change_of_the_clocks_names_both_zones(shop):
    def set_zone(zone):
        shop.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": zone})

    change = datetime.datetime(2026, 11, 1, 6, tzinfo=datetime.timezone.utc).timestamp() * 1000
    set_zone("America/New_York")
    try:
        text = shop.driver.execute_script("return formatSpan(...arguments)",
                                          change - 60_000, change + 60_000)
    finally:
        set_zone("")
    assert text == "2026-11-01 01:59:00 EDT – 01:01:00 EST"


def test_a_window_without_samples_says_so(show, work):
    page = show("export", made.snapshot(work, []), "-o")
    page.find("#invert").click()
    page.drag(0.2, 0.4)
    assert page.table() == {} and "0 samples" in page.text("#summary")


def test_a_difference_names_the_modules_that_share_a_name(show, work):
    rows = [Samples([made.At("f", f"/lib/{name}")], 1) for name in ("ab", "a", "b", "c", "d")]
    page = show("diff", made.snapshot(work, rows[:2]), made.snapshot(work, rows[2:], seconds=9),
                "--html")
    assert page.text("tbody td:last-child") == "ab, a, b, ..."


def test_a_difference_is_coloured_and_matches_functions_across_builds(show, work):
    before = [Samples(["main", "parse.isra.0"], 200), Samples(["main", "hash"], 400),
              Samples(["main", "steady"], 150)]
    after = [Samples(["main", "parse"], 1600), Samples(["main", "hash"], 200),
             Samples(["main", "steady"], 310)]
    after = [dataclasses.replace(row, program="app2", at={0: row.count}) for row in after]
    page = show("diff", made.snapshot(work, before), made.snapshot(work, after, seconds=120),
                "--html")
    table = page.table()
    assert list(table)[0] == "parse"
    assert table["parse"][:3] == ["+0.200 cores", "0.067 cores", "0.267 cores"]

    tips = [page.tip_at(share, 2) for share in (0.3, 0.7, 0.95)]
    assert [tip[0] for tip in tips] == ["parse", "hash", "steady"]
    assert ["within the noise" in tip[2] for tip in tips] == [False, False, True]
    more, less, same = (page.colour_at(share, 2) for share in (0.3, 0.7, 0.95))
    assert more[0] > more[2] + 50 and less[2] > less[0] + 50 and abs(same[0] - same[2]) < 15

    page.drag(0, 59.5 / 120, ".timeline:last-child .load")
    assert page.table()["parse"][2] == "0.533 cores"


def test_a_wait_shows_its_kind_and_target_and_belongs_to_its_caller(show):
    page = show("export", "--waiting", "--idle", made.WAITING, "-o")
    assert page.text("#summary").startswith(
        "Waiting: 4.9 s in 19.5 s, or 0.251 threads · disk 61.2%, idle 38.8% · 5 samples")
    assert "kind of wait" in page.text("#legend")
    table = page.table()
    assert table["main"] == ["61.2%", "3 s", "61.2%", "3 s"]
    assert table["fsync"] == table["[on /srv/app.db]"] == ["0.0%", "0 s", "61.2%", "3 s"]
    assert [page.tip_at(0.3, depth)[0] for depth in range(2, 6)] == [
        "main", "[wait: disk]", "[on /srv/app.db]", "fsync"]
    page.find("#invert").click()
    assert {page.tip_at(share, 1)[0] for share in (0.1, 0.9)} == {"[wait: disk]", "[wait: idle]"}


def test_a_function_shows_its_file_and_its_lines_in_the_span(shop):
    assert shop.tip_at(0.1, 4)[3:] == [
        "/home/secret/app.c", "Lines, in all stacks: app.c:42 80.0%, app.c:44 20.0%"]
    assert shop.tip_at(0.1, 5)[3:] == ["/home/secret/row.h", "Lines, in all stacks: row.h:7 100.0%"]
    shop.point_at_frame(0.1, 4).click().perform()
    assert shop.text("#details h2") == "scan" and "/home/secret/app.c" in shop.text("#details")
    assert shop.lines() == [["app.c:42", "0 s", "800 ms", "80.0%"],
                            ["app.c:44", "200 ms", "200 ms", "20.0%"]]
    shop.drag(6.5 / 60, 9.5 / 60)
    assert shop.lines() == [["app.c:42", "0 s", "400 ms", "66.7%"],
                            ["app.c:44", "200 ms", "200 ms", "33.3%"]]
    shop.pick("walk")
    assert shop.lines() == [["app.c:42", "0 s", "80 ms", "100.0%"]]


def test_calls_from_two_lines_are_one_frame(show, work):
    rows = [Samples([made.At("main", offset=line - 8, line=line), "f"], line) for line in (10, 11)]
    page = show("export", made.snapshot(work, rows), "-o")
    assert page.labels() == ["all", "app", "main", "f"]
    page.pick("main")
    assert [line[::2] for line in page.lines()] == [["app.c:11", "220 ms"], ["app.c:10", "200 ms"]]


def test_a_header_spelled_in_two_ways_has_each_line_once(show, work):
    for minute in range(2):
        path = made.snapshot(work / "in", [Samples([made.At("f", inlined=("g",))], 10)],
                             start=made.START + datetime.timedelta(minutes=minute))
    rewrite(path, "secret/row.h", "secret/build/../row.h")
    page = show("export", work / "in", "-o")
    page.pick("g")
    assert page.lines() == [["row.h:7", "400 ms", "400 ms", "100.0%"]]


def test_lines_are_the_first_to_give_way(show, work):
    rows = [Samples([made.At("f", offset=n % 6, line=n)], 1) for n in range(1, 5000)]
    page = show("export", made.snapshot(work, rows), "--max-size", SMALL_BYTES, "-o")
    page.pick("f")
    assert "app.c" in page.text("#details") and "left out to fit" in page.text("#details")
    assert page.lines() == [] and "thinned" not in page.text("#summary")


def test_the_address_holds_the_view_through_reload_back_and_forward(shop):
    # A full history drops the entries that the driver made without a real click.
    shop.driver.execute_cdp_cmd("Page.resetNavigationHistory", {})
    views = [shop.shown()]
    for step in (lambda: shop.choose("#process", "gzip 900 (30.0%)"),
                 lambda: shop.choose("#process", "app 812 (70.0%)"),
                 lambda: shop.drag(6.5 / 60, 9.5 / 60),
                 lambda: shop.point_at_frame(0.1, 3).click().perform(),
                 lambda: shop.find("#invert").click(),
                 lambda: shop.find("#search").send_keys("/e|&#%/"),
                 lambda: shop.sort_by(5),
                 lambda: shop.pick("serve")):
        step()
        views.append(shop.shown())
    address = shop.driver.current_url
    shop.driver.refresh()
    assert shop.shown() == views[-1]
    for way, expected in (-1, views[-2::-1]), (1, views[1:]):
        for view in expected:
            shop.travel(way)
            assert shop.shown() == view
    shop.driver.get("about:blank")
    shop.driver.get(address)
    assert shop.shown() == views[-1]


def test_an_address_that_is_not_of_this_page_is_ignored(shop):
    first, address = shop.shown(), shop.driver.current_url
    shop.driver.get("about:blank")
    shop.driver.get(address + "#event=x&span=2020-01-01/2020-01-02&range=%&zoom=a.b&sort=99"
                    "&function=1&pid=3&callers=z&seek=1")
    assert shop.shown() == first


def test_the_list_has_the_processes_of_the_span(show, work):
    other = Samples(["idler"], 10, at={30: 10}, pid=813)
    page = show("export", made.snapshot(work, [*SHOP, other]), "-o")
    assert page.processes()[1:] == [
        "app, 2 processes (72.7%)", "app 812 (63.6%)", "app 813 (9.1%)", "gzip 900 (27.3%)"]
    page.choose("#process", "\u2003app 812 (63.6%)")
    page.drag(29.5 / 60, 31.5 / 60)
    assert page.processes()[1:] == ["gzip 900 (75.0%)", "app 813 (25.0%)", "app 812 (0.0%)"]
    assert page.text("#process :checked") == "app 812 (0.0%)"


@pytest.mark.parametrize("inverted", [False, True])
def test_a_deep_or_narrow_function_comes_into_view(show, work, inverted):
    rows = [Samples([f"f{n}" for n in range(200)], 5000), Samples(["f0", "rare", "needle"], 1)]
    page = show("export", made.snapshot(work, rows), "-o")
    if inverted:
        page.find("#invert").click()
    first = page.labels()
    for name in "f100", "rare":
        assert name not in page.labels()
        page.find("#search").send_keys(name)
        assert name in page.labels()
        page.find("#search").send_keys(Keys.BACKSPACE * 4)
        assert page.labels() == first
    page.pick("needle")
    assert "needle" in page.labels()
    page.point_at_frame(0.5, 0).click().perform()
    assert page.labels() == first


def test_invert_shows_the_callers_of_the_zoomed_function(shop):
    first = shop.shown()
    shop.point_at_frame(0.55, 4).click().perform()
    zoomed = shop.labels()
    assert zoomed[-2:] == ["serve", "memcpy"]
    shop.find("#invert").click()
    assert shop.labels()[:4] == ["all", "memcpy", "serve", "walk"]
    assert [shop.tip_at(share, 2)[2] for share in (0.59, 0.61)] == [
        "120 ms, 6.0% of all", "80 ms, 4.0% of all"]
    shop.find("#invert").click()
    assert shop.labels() == zoomed

    shop.pick("serve")  # which has no time of its own
    shop.find("#invert").click()
    assert shop.labels() == ["all", "serve", "main", "app"]
    shop.find("#reset").click()
    assert shop.shown() == first and not shop.find("#reset").is_enabled()


def test_the_keyboard_alone_reaches_the_graph_and_the_table(shop):
    shop.tab_to("#flame")
    shop.press(*[Keys.DOWN] * 4, Keys.RIGHT, Keys.RIGHT, Keys.LEFT)
    assert shop.find("#tip").text.split("\n")[:3:2] == ["memcpy", "120 ms, 6.0% of all"]
    shop.press(Keys.UP, Keys.ENTER)
    assert shop.labels() == ["all", "app", "main", "serve", "scan", "memcpy", "next_row"]
    shop.press(Keys.ESCAPE)
    assert "gzip" in shop.labels()
    shop.tab_to("tbody tr")
    shop.press(Keys.DOWN, Keys.ENTER)
    assert shop.text("#details h2") == "deflate"


def test_a_narrow_window_shows_every_name_and_figure(show, driver, work):
    name = "shop::Cart::total(std::vector<Item, std::allocator<Item> > const&, Currency) const"
    path = made.snapshot(work, [*SHOP, Samples(["main", name], 50)])
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
        "width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    try:
        for words in ("export", path, "-o"), ("diff", path, path, "--html"):
            page = show(*words)
            page.pick(name)
            assert page.text("#details h2") == name
            assert driver.execute_script("""
                return [...document.querySelectorAll("html, nav > *, td, th, canvas")]
                    .filter((part) => part.getBoundingClientRect().right > innerWidth ||
                        (!part.matches("select") && part.scrollWidth > part.clientWidth))
                    .map((part) => part.outerHTML.slice(0, 80))""") == []
    finally:
        driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_two_builds_of_a_function_are_named_as_in_the_report(show, work):
    for minute, build in enumerate(["aaaaaa01", "bbbbbb02"]):
        path = made.snapshot(work / "in", [Samples(["parse"], 20 - 10 * minute)],
                             start=made.START + datetime.timedelta(minutes=minute))
        rewrite(path, made.build_id(made.APP), build)
    page = show("export", work / "in", "-o")
    rows = page.cells("#functions tbody tr")
    assert [row[1:2] + row[-2:] for row in rows] == [
        ["400 ms", "parse", "app@aaaaaa"], ["200 ms", "parse", "app@bbbbbb"]]
    report = harness.perfsnap("report", work / "in").stdout
    assert all(row[-1] in report for row in rows)


def test_a_broken_regular_expression_gets_a_message(shop):
    table = shop.table()
    shop.find("#search").send_keys("/scan(/")
    assert shop.text("#matched") == "Not a regular expression: unterminated group"
    assert shop.table() == table


def test_a_new_selection_puts_the_table_at_its_top_and_ends_the_tip(show, work):
    rows = [Samples([f"f{n}"], 2, at={5: 1, 40: 1}) for n in range(40)]
    page = show("export", made.snapshot(work, rows), "-o")
    page.driver.execute_script("arguments[0].scrollTop = 300", page.find("#functions"))
    assert page.find("#functions").get_property("scrollTop") == 300
    page.drag(0.5, 0.9)
    assert page.find("#functions").get_property("scrollTop") == 0
    assert not page.find("#tip").is_displayed()
    assert page.tip_at(0.5, 1)[0] == "app"
    page.travel(-1)
    assert not page.find("#tip").is_displayed()
