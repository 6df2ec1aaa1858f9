"""perfsnap top, in a real terminal and in a pipe."""

import re
import shlex
import time

import pytest

import harness
from querying import waits
from querying.documents import ask
from querying.waits import Process, Wait

SINCE = ("--since", "2026-03-01 10:00")
ODD = "名前\u009b2J\nend"
CGROUPS = (
    '<CgroupList><Cgroup path="/shop" cpuLimit="0.5"><Usage at="0" seconds="60"'
    ' cpuNs="15000000000" periods="600" throttledPeriods="150" memory="1048576"/></Cgroup>'
    '<Cgroup path="/shop/jobs"><Usage at="0" seconds="60" cpuNs="0" memory="2097152"/></Cgroup>'
    "</CgroupList>")


class Tmux:
    """A terminal that runs top, and then says how it ended."""

    def __init__(self, spawn, folder, *words):
        self.socket = folder / "tmux"
        spawn("tmux", "-u", "-S", self.socket, "-f", "/dev/null", "-D")
        harness.wait_until(
            lambda: harness.run("tmux", "-S", self.socket, "ls", status=None).returncode == 0)
        top = shlex.join(map(str, [
            "env", "-u", "COLUMNS", "-u", "LINES", "-u", "NO_COLOR", "TZ=UTC", "LC_ALL=C.UTF-8",
            *map("=".join, harness.commands.ISOLATED.items()),
            harness.BUILD / "perfsnap", "top", *words]))
        script = f'a=$(stty -g); {top}; echo "ended with $?"; [ $a = $(stty -g) ] && echo sane; cat'
        self.ask("new-session", "-d", "-x", 100, "-y", 24, "sh", "-c", f"trap : INT; {script}")

    def ask(self, *words):
        return harness.run("tmux", "-u", "-S", self.socket, *words).stdout

    def expect(self, pattern, *options):
        """Waits for the screen to match. In the pattern, a space stands for any number."""
        try:
            harness.wait_until(lambda: re.search(
                pattern.replace(" ", " +"), self.ask("capture-pane", "-p", *options), re.S))
        except AssertionError:
            raise AssertionError(f"no {pattern} in:\n{self.ask('capture-pane', '-p')}") from None

    def press(self, keys, pattern):
        self.ask("send-keys", *keys.split())
        self.expect(pattern)

    def expect_cursor(self, name):
        self.expect(rf"\x1b\[(\d+;)*7m[^\n]*{name}", "-e")

    def resize(self, width, height):
        self.ask("resize-window", "-x", width, "-y", height)


@pytest.fixture(scope="module")
def snapshots(module_work):
    """Minutes 0, 1 and 30. In the second, `parse` overtakes `total`."""
    source = module_work / "app.c"
    source.write_text("".join(f"\tstatement {line};\n" for line in range(1, 200)))
    folder = module_work / "snapshots"
    for minute, parse in ((0, 100), (1, 2000), (30, 10)):
        stacks = {"main;checkout;total": 450, "main;browse;total": 150, "main;parse": parse,
                  "main;c:memcpy": 100}
        path = waits.write(folder, [
            Process(10, "shop", stacks, [Wait("disk", "main;save;c:fsync", on="/srv/db")],
                    {"cgroup": "/shop"}),
            Process(11, "cron", {"main;total": 200}, more={"cgroup": "/shop"}),
            Process(12, "job", {f"main;{ODD}": 500}, more={"cgroup": "/shop/jobs"}),
        ], minute)
        text = re.sub("(<Source [^>]*)/>", rf"\1>{CGROUPS}</Source>", path.read_text())
        path.write_text(text.replace("/src/app.c", str(source)))
    return folder


def test_it_goes_from_cgroups_to_lines_and_back(spawn, work, snapshots):
    top = Tmux(spawn, work, *SINCE, "--by", "cgroup", snapshots)
    top.expect(r"10:00:00 to 10:01:00 UTC.*66\.7%[^\n]* 1000 /shop\n")
    top.press("Enter", r"1000 samples.*All > /shop\n.*80\.0%[^\n]*shop\n20\.0%[^\n]*cron\n\n")
    top.press("Enter", r"All > /shop > shop\n.*75\.0% 75\.0% 0\.60 0\.010 600 total")
    top.press("Enter", r"by symbol, cumulative: .*"
                       r"callers of total.* 450 checkout[^\n]*\n[^\n]* 150 browse")
    top.press("Down Right", r"total > callers of browse.* 150 main")
    top.press("a", r"by line, cumulative: .*lines of main.* 800 app\.c:2 statement 2;")
    top.press("Left Left", "callers of total")
    top.expect_cursor("browse")
    top.press("p", r"by process: [^\n]* 600 samples.*shop > total\n.* 10 shop\n\n")
    top.press("BSpace 2", r"waiting by symbol: 1\.00 threads.*save app disk /srv/db")
    top.press("Left 3", r"resources by cgroup.*0\.25 25% 1(\.0)? MB 0\.50 /shop")
    top.press("M", r"most memory first.*/shop/jobs\n.*/shop\n")
    top.press("End Enter", r"1500 samples.*All > /shop and below.*job")
    top.press("q", "^ended with 0\nsane")


def test_a_day_of_the_history_is_narrowed_as_well(spawn, work, snapshots):
    ask("import", "--history", work / "history", "--history-keep", "36500d", snapshots)
    top = Tmux(spawn, work, "--history", work / "history", "--since", "2026-03-01", "-d", "1d",
               "--by", "program")
    top.expect(" 4210 [^\\n]*shop")
    top.press("Enter", r" 4210 samples.* 2110 parse.* 1800 total.* 100\.0%[^\n]* main")
    top.press("q", "^ended with 0")


def test_it_steps_through_time_and_keeps_its_row(spawn, work, snapshots):
    top = Tmux(spawn, work, *SINCE, "--comm", "shop", snapshots)
    top.expect(" 800 samples")
    top.ask("send-keys", "Home")
    top.expect_cursor("total")
    top.press("]", r"10:01:00 to 10:02:00.* 2000 parse.* 600 total")
    top.expect_cursor("total")
    top.press("]", r"10:30:00 to 10:31:00.* 710 samples")
    top.press("]", "Nothing later is recorded")
    top.press("L", "Files have no present")
    top.press("T 10:15 Enter", r"10:15:00 to 10:16:00.*No data.*10:02:00")
    top.press("[ +", r"\(5min\).* 2700 samples.*only 1min of the span")
    top.press("/ PAR", r"row 1 of 1.*parse.*Filter: PAR")
    top.press("x", "No row matches")
    top.press("Escape", "total")
    top.press("C-c", "^ended with 0\nsane")


def test_it_fits_any_window_and_shows_odd_names_as_text(spawn, work, snapshots):
    top = Tmux(spawn, work, *SINCE, "--comm", "job", snapshots)
    row = r"100\.0%[^\n]*名前\\xc2\\x9b2J\\x0aend app\n"
    top.expect(row)
    top.resize(30, 4)
    top.expect(r"^ Own Function[^\n]*\n100\.0% 名前[^\n]*\n[^\n]*main[^\n]*\n[^\n]*\[q\]uit\n$")
    top.resize(1, 1)
    top.ask("send-keys", "End", "?", "NPage", "x", "/", "Enter")
    top.resize(400, 120)
    top.expect(row + r".*\n{100}[^\n]*\[q\]uit\n$")
    top.press("?", "What it does.*quit.*Any key returns")
    top.press("x q", "^ended with 0\nsane")


def test_it_goes_from_live_to_the_past_and_back(daemons, spawn, work, spin):
    daemon = daemons("-g", "fp")
    process = spawn(spin, 600)
    top = Tmux(spawn, work, "--socket", daemon.socket, "-d", "300ms", "-p", process.pid)
    top.expect(r"^live.*by symbol.*\bhot\b.*\[q\]uit")
    top.press("p", rf"by process.* {process.pid} spin")
    top.ask("send-keys", "Space")
    top.resize(60, 6)
    top.expect(r"^([^\n]*\n){5}Frozen")
    top.resize(100, 24)

    # The past ends with the last whole second that the daemon has written.
    later = "--by", "process", "--pid", process.pid, "--since", f"@{int(time.time()) + 1}"
    harness.wait_until(lambda: "spin" in daemon.cli("report", *later, status=None).stdout,
                       "the daemon's past")
    top.press("[", rf"\(10s\).* {process.pid} spin")
    top.press("L", rf"^live.* {process.pid} spin")
    top.press("2", r"^live, the.*waiting by process: ")
    top.press("q", "ended with 0\nsane")


def test_keys_work_while_the_daemon_owes_a_view(daemons, spawn, work, spin):
    daemon = daemons("-g", "fp")
    top = Tmux(spawn, work, "--socket", daemon.socket, "-d", "100ms", "-p", spawn(spin, 600).pid)
    top.expect(r"^live.*by symbol.*\bhot\b")
    with harness.frozen(daemon.process):
        top.expect("The next view is late")
        top.press("p", "by process")
        top.press("q", "ended with 0\nsane")


def tables(text):
    return re.findall(r"^ *(?:Own|Share) .*\n(?:.+\n)*", text, re.M)


@pytest.mark.parametrize("options", [
    "--by symbol --cumulative", "--by program --cgroup /shop/jobs", "--waiting --by wait",
    "--by process --focus total --ignore browse", "--by line --module libc",
])
def test_it_prints_the_tables_of_report(snapshots, options):
    shown = ask("top", *SINCE, *options.split(), snapshots).stdout
    spans = [("--since", f"2026-03-01 10:{m:02}", "--until", f"2026-03-01 10:{m + 1:02}")
             for m in (0, 1, 30)]
    wanted = [tables(ask("report", *span, *options.split(), snapshots).stdout)[0] for span in spans]
    assert tables(shown) == wanted


def test_the_printed_past_ends_where_it_is_told_to(snapshots):
    def titles(*words):
        shown = ask("top", *words, snapshots).stdout
        return re.findall(r"(\S+) to (\S+) UTC .*: (\d+) samples", shown)

    until = ("--until", "2026-03-01 10:01:30")
    assert titles(*SINCE, *until) == [("10:00:00", "10:01:30", "4900")]
    assert titles(*SINCE, *until, "-d", "1min")[1:] == [("10:01:00", "10:01:30", "3400")]
    assert titles("--since=2020-01-01", "-n", 1) == [("10:00:00", "10:01:00", "1500")]
    assert "cover 2026-03-01" in ask("top", "--since", "2026-03-02", snapshots, status=1).stderr


@pytest.mark.parametrize("words, complaint", [
    ("--until now", "add --since"),
    ("a.xml", "add --since for snapshots"),
    ("--since -1h -F 99", "do not go with --since"),
    ("--since -1h -d 500ms", "whole seconds"),
    ("--since -1h -", "not from a pipe"),
])
def test_options_of_the_present_and_the_past_do_not_mix(words, complaint):
    assert complaint in ask("top", *words.split(), status=2).stderr


def test_a_view_that_would_wrap_around_to_the_past_is_refused():
    assert "too far in the future" in ask("top", "--since=2400-01-01", "-d200y", status=2).stderr
