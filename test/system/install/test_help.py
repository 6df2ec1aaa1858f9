"""What teaches the command line: --help, the man pages and completion."""

import re
import shlex

import pytest

import harness

COMPLETION = harness.ROOT / "src/cli/perfsnap.bash"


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


def test_man_pages_have_a_summary_and_perfsnaps_has_every_verb():
    for page in (harness.BUILD / "man").glob("*.[0-9]"):
        assert f'"{page.stem} - ' in harness.run("lexgrog", page).stdout
    page = harness.run("man", "--local-file", harness.BUILD / "man/perfsnap.1").stdout
    assert [verb for verb in verbs() if f"Usage: perfsnap {verb}" not in page] == []


def complete(line, socket):
    """What bash offers for a line, split into words as readline would."""
    words = re.findall(r"[^ :=]+|[:=]", line) + [""] * line.endswith(" ")
    script = f"""
        source /usr/share/bash-completion/bash_completion
        source {shlex.quote(str(COMPLETION))}
        PATH={shlex.quote(str(harness.BUILD))}:$PATH
        export PERFSNAP_SOCKET={socket}
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        _perfsnap perfsnap
        echo "${{COMPREPLY[@]}}"
    """
    return set(harness.run("bash", "-c", script, cwd=harness.ROOT).stdout.split())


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
    ],
)
def test_completion(line, offers, work):
    assert complete(line, work / "no-daemon") == offers
