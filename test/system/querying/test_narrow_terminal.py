"""In a terminal of 80 columns nothing wraps."""

import re
import unicodedata

from exporting import long
from querying import documents
from querying.documents import FIXTURE_1_1
from querying.screen import Screen
from querying.test_explain import write_incidents
from querying.waits import Process, Wait, write

LONG = "void shop::checkout::" + "Basket<std::vector<int> >::" * 6 + "total<int>(char const*)"
WIDE = "合計を計算する" * 9
GROUPINGS = "symbol module line stack program process thread user parent cgroup cpu host".split()


def columns(line):
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in line)


def shown(spawn, *words):
    """Both streams, without their colours."""
    screen = Screen(spawn, "stdout", *words, wrapper=("sh", "-c", '"$@" 2>&1; true', "sh"),
                    COLUMNS="80")
    return re.sub(r"\033\[[0-9;]*m", "", screen.finish()).replace("\r\n", "\n")


def write_side(folder, samples, host):
    deep = ";".join(f"level{i}" for i in range(45))
    cpu = {f"main;{LONG};{WIDE}": samples, f"{deep};/srv/{WIDE}.py@{WIDE}": 900, LONG: 50}
    waits = (Wait("network", f"main;{LONG};k:schedule", on=f"/run/{WIDE}"),
             Wait("disk", f"main;{LONG};k:schedule", range(20)))
    more = {"uid": 1000, "user": WIDE, "parent": WIDE, "cgroup": f"/{WIDE}/{WIDE}.service"}
    path = write(folder, [Process(4_000_000, WIDE, cpu, waits, more)])
    path.write_text(path.read_text().replace("web1", host).replace("/bin/app", f"/opt/{WIDE}"))
    return path


def test_no_line_is_wider_than_the_terminal(spawn, work, daemons):
    folder = work / WIDE
    before = write_side(folder / "before", 100, "a" * 60)
    after = write_side(folder / "after", 5000, "b" * 60)
    usage = folder / "usage.xml"
    usage.write_text(FIXTURE_1_1.with_name("snapshot-1.1-waiting.xml").read_text()
                     .replace("app.service", WIDE).replace("shop1", "c" * 60))
    questions = [
        *(["report", "--timeline", "--by", by, folder] for by in GROUPINGS),
        *(["report", "--waiting", "--by", by, folder] for by in ("line", "stack", "thread")),
        *(["diff", "--by", by, "--fail-above", 1, before, after]
          for by in ("symbol", "line", "stack", "thread", "wait")),
        ["report", "--tree", folder], ["report", "--callers", LONG, "--callees", WIDE, folder],
        ["report", FIXTURE_1_1], ["report", "--focus", WIDE[:-1], "--comm", LONG, folder],
        ["report", "--by", WIDE], ["report", "--until", "2002-01-01", folder],
        ["annotate", LONG, folder], ["annotate", WIDE, folder], ["resources", folder],
        ["resources", "--timeline", folder], ["resources", "--by", "process", folder],
        ["snapshots", folder], ["validate", usage], ["doctor"], ["--help"],
        ["explain", before], ["explain", write_incidents(work / "incidents.xml")],
        *([verb, "--help"]
          for verb in ("explain", "report", "diff", "annotate", "resources", "snapshots")),
        ["status", "--socket", daemons().socket],
    ]
    for words in questions:
        lines = re.split("[\r\n]", shown(spawn, *words))
        assert len(lines) > 1 and max(map(columns, lines)) <= 80, (words, lines)


def test_call_paths_keep_the_inner_frames_that_tell_them_apart(spawn, work):
    stacks = [f"main;serve_for_ever;{view};render_the_template;escape_the_text"
              for view in ("show_the_basket", "show_the_catalog")]
    sides = [documents.write(work / str(samples), dict.fromkeys(stacks, samples))
             for samples in (1000, 9000)]
    text = " ".join(shown(spawn, "diff", *sides).split())
    for view in "show_the_basket", "show_the_catalog":
        assert f"escape_the_text < render_the_template < {view} < ..." in text


def test_the_notes_of_a_thinned_export_fit(spawn, work):
    long.minutes(work / "in")
    for limit, name in ("--max-size=100K", "page.html"), ("--max-memory=1M", "all.xml"):
        text = shown(spawn, "export", work / "in", limit, "-o", work / name)
        assert "thinned to fit" in text and max(map(columns, re.split("[\r\n]", text))) <= 80
