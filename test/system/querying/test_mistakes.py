"""A filter that matches nothing, or a time that is not one instant, is never taken in silence."""

import re

import pytest

from querying.documents import ask, ask_json, write
from querying.timed import Window, between, steady

BERLIN = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture
def shop(work):
    folder = work / "in"
    stacks = {"main;shop::render_page(int)": 9, "main;checksum": 5}
    for minute, (name, unit) in enumerate([("nginx", "checkout"), ("postgres", "postgresql@14")]):
        path = write(folder, stacks, minute, "web1.example.org", pid=4711 + 3000 * minute)
        edit(path, '"app"><Thread', f'"{name}" cgroup="/a.slice/{unit}.service"><Thread')
        edit(path, 'Z"/><Event', 'Z"><Label key="role" value="canary"/></Source><Event')
    return folder


@pytest.mark.parametrize(
    "option, typed, offer, status",
    [
        ("--unit", "chekout", "did you mean checkout.service?", 0),
        ("--unit", "postgersql", "did you mean postgresql@14.service?", 0),
        ("--unit", "chekout*", "did you mean checkout.service?", 0),
        ("--cgroup", "/chekout.service", "did you mean /a.slice/checkout.service?", 0),
        ("--cgroup", "/sys/fs/cgroup/unified/a.slcie", "did you mean /a.slice?", 0),
        ("--cgroup", "che", "did you mean /a.slice/checkout.service?", 0),
        ("--comm", "Nginx", "did you mean nginx?", 0),
        ("--comm", "zzzzzz", "they have nginx, postgres", 0),
        ("--pid", "4712", "they have 4711 (nginx)", 0),
        ("--host", "wbe1", "did you mean web1.example.org?", 1),
        ("--label", "role=canry", "did you mean role=canary?", 1),
        ("--event", "cpu-clok", "did you mean cpu-clock?", 1),
    ],
)
def test_every_verb_offers_the_nearest_names(shop, option, typed, offer, status):
    for words, expected in [
        (["report", "--json"], status), (["export", "-f", "folded", "-o", "-"], status),
        (["diff", shop], status), (["annotate", "main"], 1), (["snapshots"], 0),
    ]:
        said = ask(*words, shop, option, typed, status=expected).stderr
        assert f'{option} "{typed}" matches nothing' in said and offer in said, words


@pytest.mark.parametrize("words, complaint", [
    ("explian", "no verb explian; did you mean explain?"),
    ("explain --basline=x", "no option --basline; did you mean --baseline?"),
    ("explain --sort x", "no option --sort"),
    ("report --user root", "no option --user; did you mean --uid?"),
    ("report --json -since -1h", "no option -since; did you mean --since?"),
    ("report --json -x", "no option -x"),
    ("report --json=yes", "--json takes no value"),
    ("report --since 5m", "write -5m"),
])
def test_a_mistyped_word_is_named_with_what_was_meant(words, complaint):
    assert f"{complaint}\n" in ask(*words.split(), status=2).stderr


def test_explain_gives_no_all_clear_for_a_filter_that_matches_nothing(shop):
    assert "Nothing was judged, as --unit" in ask("explain", "--unit", "chekout", shop).stdout
    for more in (["--unit", "chekout"], ["--ignore", "absent"]):
        assert "Nothing unusual" in ask("explain", "--unit", "checkout", *more, shop).stdout


def test_pressure_says_when_it_is_of_a_part_of_the_span(shop):
    usage = '<Usage at="0" seconds="{}" cpuNs="1" cpuPressureNs="10000000000"/>'
    edit(min(shop.iterdir()), "</Source>",
         f'<Machine>{usage.format(60)}</Machine><CgroupList><Cgroup path="/a.slice/'
         f'checkout.service">{usage.format(20)}</Cgroup></CgroupList></Source>')
    assert "pressure 50% of the time, over 20s\n" in ask("report", "--comm", "nginx", shop).stdout
    assert "pressure 17% of the time\n" in ask("report", shop).stdout


def test_a_mistake_is_named_among_values_that_match(shop):
    said = ask("report", "--unit", "checkout", "--unit", "postgres", shop).stderr
    assert said.count("matches nothing") == 1 and "postgresql@14.service" in said
    assert ask("report", "--unit", "postgresql@*", "--host", "web1", shop).stderr == ""


@pytest.mark.parametrize("start", ["", "/", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                   "/sys/fs/cgroup/systemd/"])
def test_a_cgroup_may_be_spelt_with_its_mount_point(shop, start):
    rows = ask_json("report", "--by", "cgroup", "--cgroup", f"{start}a.slice/checkout.service/",
                    shop)["rows"]
    assert [row["name"] for row in rows] == ["/a.slice/checkout.service"]


def test_a_pause_is_not_blamed_on_the_filter(work):
    windows = [steady(0, 4000), Window(4000, 8000, event=None), steady(8000, 9000)]
    paths = [window.write(work / "in") for window in windows]
    ask("export", "-o", work / "merged.xml", work / "in")
    for files in (paths, [work / "merged.xml"]):
        answer = ask("report", "--comm", "app1", *between(5, 7), *files)
        assert answer.stdout.startswith("Nothing was sampled: the recording was paused.")
        assert "paused throughout" in answer.stderr and "matches" not in answer.stderr


def test_a_mistyped_zone_is_named(shop):
    said = ask("report", "--since", "03:12 Europe/Berln", shop, status=2).stderr
    assert '"Europe/Berln" is no time zone' in said


def test_filters_that_exclude_each_other_say_so(shop):
    said = ask("snapshots", "--unit", "checkout", "--comm", "postgres", shop).stderr
    assert "no sample in the span matches all" in said


@pytest.mark.parametrize("words", [["annotate"], ["report", "--callers"], ["report", "--callees"]])
def test_a_mistyped_function_gets_the_nearest(shop, words):
    assert "try checksum" in ask(*words, "chekcsum", shop, status=1).stderr
    assert "try shop::render_page(int)" in ask(*words, "rendr_page", shop, status=1).stderr


@pytest.mark.parametrize(
    "time, word", [("2026-10-25 02:30", "ambiguous"), ("2026-03-29 02:30", "does not exist")]
)
def test_every_verb_refuses_a_time_that_is_not_one_instant(work, time, word):
    for words in [
        ["report", "--since", time], ["annotate", "f", "--until", time],
        ["snapshots", "--since", time], ["export", "--until", time], ["push", "--since", time],
        ["diff", "--before", f"..{time}", "--after", "-1h.."],
    ]:
        said = ask(*words, work, env=BERLIN, status=2).stderr
        assert word in said and f"'{time}:00 +01:00'" in said and f"'{time}:00 +02:00'" in said


def test_the_times_of_the_repeated_hour_can_be_pasted(work):
    for hour, samples in (0, 10), (1, 20):
        path = write(work, {"f": samples}, minute=40)
        edit(path, "2026-03-01T10", f"2026-10-25T0{hour}")
        path.rename(work / f"{hour}.xml")
    starts = re.findall(r"^(2026\S+ \S+ \S+)", ask("snapshots", work, env=BERLIN).stdout, re.M)
    answers = [ask_json("report", "--since", start, work, env=BERLIN) for start in starts]
    assert [answer["total"]["samples"] for answer in answers] == [30, 20]
