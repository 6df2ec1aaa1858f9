"""What teaches the command line: --help, the man pages and completion."""

import functools
import os
import re
import shlex

import pytest

import harness

SOURCES = harness.ROOT / "src"


def verbs():
    return re.findall(r"^  ([a-z]+) ", harness.perfsnap("--help").stdout, re.MULTILINE)


def test_every_verb_has_help_with_examples_whose_options_it_lists():
    assert {"status", "record", "report", "doctor"} <= set(verbs())
    for verb in verbs():
        text = harness.perfsnap(verb, "--help").stdout
        assert text.startswith(f"Usage: perfsnap {verb}"), verb
        description, _, examples = text.partition("\nExamples:\n")
        commands = re.findall(rf"perfsnap {verb}\b(.*?)(?: -- | \||  |$)", examples, re.MULTILINE)
        assert commands, verb
        for option in re.findall(r" (--[a-z][a-z-]*)", " ".join(commands)):
            assert option in description, (verb, option)
        assert max(map(len, text.splitlines())) <= 100, verb


def test_every_verb_refuses_an_unknown_option_as_wrong_usage():
    for verb in verbs():
        assert f"perfsnap {verb} --help" in harness.perfsnap(verb, "--nonsense", status=2).stderr


@pytest.mark.parametrize("verb, options", [
    ("stat", "-e task-clock -o out --socket none"),
    ("stat", "--output out -e task-clock --"),
    ("record", "-o out"),
    ("record", "-g -o out --socket none -g fp"),
])
def test_help_and_socket_after_a_command_are_the_commands(work, verb, options):
    own = ["-h", "--socket", "x", "--help"]
    assert harness.perfsnap(verb, *options.split(), "echo", *own, cwd=work).stdout.split() == own
    usage = harness.perfsnap(verb, *options.removesuffix(" --").split(), "-h", "echo", cwd=work)
    assert usage.stdout.startswith(f"Usage: perfsnap {verb}")


def test_both_programs_tell_the_same_version():
    version = re.fullmatch(r"perfsnap (\d+\.\d+\.\d+)\n", harness.perfsnap("--version").stdout)[1]
    assert harness.run(harness.BUILD / "perfsnapd", "--version").stdout == f"perfsnapd {version}\n"


@functools.cache
def man_page(name):
    environment = {**os.environ, "MANWIDTH": "1000", "LC_ALL": "C"}
    return harness.run("man", "--local-file", harness.BUILD / "man" / name, env=environment).stdout


def words_in(text):
    return set(re.findall(r"[\w-]+", text))


def in_sources(pattern, *places):
    """All matches in the C files at or below the places that exist."""
    paths = [path for place in places for path in (SOURCES / place, *(SOURCES / place).rglob("*"))]
    return {match for path in paths if path.is_file() and path.suffix in (".c", ".h")
            for match in re.findall(pattern, path.read_text())}


def options_in(*places):
    """The long options in tables for getopt_long()."""
    return {f"--{name}" for name in in_sources(r'\{"([a-z-]+)",\s+[a-z]+_argument,', *places)}


def complete(line):
    """What bash offers for a line, split into words as readline would."""
    words = re.findall(r"[^ :=]+|[:=]", line) + [""] * line.endswith(" ")
    script = f"""
        source /usr/share/bash-completion/bash_completion
        source {shlex.quote(str(SOURCES / "cli/perfsnap.bash"))}
        PATH={shlex.quote(str(harness.BUILD))}:$PATH
        export PERFSNAP_SOCKET=/nonexistent
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _{words[0]} {words[0]}
        echo "${{COMPREPLY[@]}}"
    """
    return set(harness.run("bash", "-c", script, cwd=harness.ROOT).stdout.split())


def test_man_pages_have_a_summary_and_no_markdown():
    for page in (harness.BUILD / "man").glob("*.[0-9]"):
        assert f'"{page.stem} - ' in harness.run("lexgrog", page).stdout
        assert re.findall(r"\[\*.*|.*\]\(.*|^ *[|:] .*", man_page(page.name), re.MULTILINE) == []


@pytest.mark.unsanitized
def test_the_man_page_and_the_completion_have_every_verb_and_option():
    defined = in_sources(r"const Verb (\w+)_verb = ", "cli")
    parts = dict(re.findall(r"^   ([a-z]+)\n(.*?)(?=^ {0,3}\S)", man_page("perfsnap.1"),
                            re.MULTILINE | re.DOTALL))
    assert defined == set(parts) == complete("perfsnap ")

    offered = {verb: complete(f"perfsnap {verb} --") - {"--help", "--socket"} for verb in defined}
    for verb, options in offered.items():
        assert options_in(f"cli/verbs/{verb}.c", f"cli/verbs/{verb}") <= options, verb
        assert options <= words_in(parts[verb]), verb
    assert set().union(*offered.values()) == options_in("cli")


def test_the_man_pages_and_the_completion_have_every_setting_and_flag():
    settings = in_sources(r'\{"(\w+)",\s+"([a-z-]+)",\s+\S+,\s+SETTING_', "daemon/settings")
    own, flags = options_in("daemon/settings"), {f"--{flag}" for _, flag in settings}
    assert complete("perfsnapd --") == own | flags
    assert own <= words_in(man_page("perfsnapd.8"))
    assert flags <= words_in(man_page("perfsnap.conf.5"))
    example = (SOURCES / "daemon/settings/perfsnap.conf").read_text()
    for key, _ in settings:
        assert f"{key}=" in man_page("perfsnap.conf.5") and f"#{key}=" in example, key


def test_the_man_page_has_every_exit_status_and_variable():
    page = man_page("perfsnap.1")
    statuses = in_sources(r"\bEXIT_(?!RESTART)\w+ = (\d+)", "cli", "common/base")
    assert {"2"} < statuses <= words_in(re.search(r"^EXIT STATUS$(.*?)^\S", page, re.M | re.S)[1])
    variables = in_sources(r'getenv\("(\w+)"', "cli", "common", "query") - {"HOME", "PATH"}
    assert {"TZ"} < variables <= words_in(page)


@pytest.mark.unsanitized
@pytest.mark.parametrize("line", [
    *(f"perfsnap {verb} --by" for verb in ("report", "diff", "top", "resources", "export")),
    "perfsnap report --wait", "perfsnap export -o - --format", "perfsnap push --store",
    "perfsnap record -g", "perfsnap record --bytes", "perfsnap record --runtimes",
    "perfsnapd --call-graph", "perfsnapd --bytes", "perfsnapd --runtimes", "perfsnapd --log-level",
])
def test_the_values_that_a_refusal_lists_are_offered_and_in_the_man_page(line):
    program, *words = line.split()
    refusal = harness.run(harness.BUILD / program, *words, "0", status=2).stderr
    listed = words_in(re.search(r"(\w+, )*\w+ (or|and) \w+", refusal)[0]) - {"or", "and"}
    offered = complete(f"{line} ")
    assert listed <= offered <= words_in(refusal)
    assert offered <= words_in(man_page("perfsnap.conf.5" if program == "perfsnapd" else
                                        "perfsnap.1"))


@pytest.mark.parametrize(
    "line, offers",
    [
        ("perfsnap snap", {"snapshot", "snapshots"}),
        ("perfsnap --socket /run/x doc", {"doctor"}),
        ("perfsnap --v", {"--version"}),
        ("perfsnap report --cal", {"--callers", "--callees"}),
        ("perfsnap report --by c", {"cgroup", "cpu"}),
        ("perfsnap report --by pro", {"process", "program"}),
        ("perfsnap top --si", {"--since"}),
        ("perfsnap top --by cg", {"cgroup"}),
        ("perfsnap import --history-k", {"--history-keep"}),
        ("perfsnap report --history m", {"man"}),
        ("perfsnap export --format p", {"pprof"}),
        ("perfsnap record -g d", {"dwarf"}),
        ("perfsnap record -e cpu-clo", {"cpu-clock"}),
        ("perfsnap stat --event=task-c", {"task-clock"}),
        ("perfsnap stat -e page-faults,context-s", {"page-faults,context-switches"}),
        ("perfsnap validate meson_o", {"meson_options.txt"}),
        ("perfsnap report --json -- meson_o", {"meson_options.txt"}),
        ("perfsnap diff --before meson_o", {"meson_options.txt"}),
        ("perfsnap snapshot -o meson_o", {"meson_options.txt"}),
        ("perfsnap status meson_o", set()),
        ("perfsnap report --limit meson_o", set()),
        ("perfsnap annotate --source-dir m", {"man"}),
        ("perfsnap explain --since y", {"yesterday"}),
        ("perfsnap record --runtimes php,j", {"php,java"}),
        ("perfsnap disable 0 a", {"all"}),
        ("perfsnapd --state-dir m", {"man"}),
        ("perfsnapd -e cpu-clo", {"cpu-clock"}),
    ],
)
def test_completion(line, offers):
    assert complete(line) == offers
