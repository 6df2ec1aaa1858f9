"""The warnings of status and doctor, and that their advice works when it is followed."""

import json
import os
import pathlib
import re
import shlex
import shutil

import pytest

import harness
from harness.commands import BUILD, ISOLATED
from querying.documents import ask_json, write


def watch(daemons, name, *flags, **options):
    return daemons("-F", 499, "--include", f"program:{name}", *flags, **options)


def warnings_after(daemon, kind, *words):
    harness.run(*words)
    daemon.snapshot()
    return [each for each in daemon.status()["warnings"] if each["kind"] == kind]


def findings(daemon, check):
    report = json.loads(daemon.cli("doctor", "--json", status=None).stdout)
    return [each for each in report["findings"] if each["check"] == check]


def follow(daemon, finding):
    assert finding["mends"]
    harness.run("sh", "-c", finding["command"], env={
        "PATH": f"{BUILD}:{os.environ['PATH']}", "PERFSNAP_SOCKET": str(daemon.socket)})


def test_the_command_for_a_small_stack_copy_mends_it(daemons, work):
    deep = harness.compile_program(work / "deep", "deep.c")
    daemon = watch(daemons, deep)
    warning = warnings_after(daemon, "stacks", deep, 0.5, 45)[0]
    assert warning["programs"] == ["deep"] and "raise StackSize=" in warning["advice"]
    assert re.search(r"Warning: +only .* in deep:\n.*StackSize=", daemon.cli("status").stdout)

    follow(daemon, findings(daemon, "stacks")[0])
    daemon.await_recording()
    assert warnings_after(daemon, "stacks", deep, 0.5, 45) == []
    assert daemon.status()["recent_stacks"] > 100

    advice = warnings_after(daemon, "stacks", deep, 0.5, 100)[0]["advice"]
    assert "raise StackSize=" not in advice and "CallGraph=fp" in advice


def test_a_setting_that_a_flag_overrides_is_not_said_to_be_mended_by_a_file(daemons, work):
    deep = harness.compile_program(work / "deep", "deep.c")
    daemon = watch(daemons, deep, "--stack-size", "4K")
    assert "flag" in warnings_after(daemon, "stacks", deep, 0.3, 10)[0]["advice"]
    assert not findings(daemon, "stacks")[0]["mends"]


def test_missing_unwind_tables_are_named_until_the_program_is_built_with_them(daemons, work):
    bare = harness.compile_program(work / "bare", "endless.c",
                                   flags=("-O1", "-fno-asynchronous-unwind-tables"))
    daemon = watch(daemons, bare)
    warning = warnings_after(daemon, "stacks", bare, 0.5)[0]
    assert str(bare) in warning["message"] and "-fasynchronous-unwind-tables" in warning["advice"]

    bare.unlink()
    harness.compile_program(bare, "endless.c", flags=("-O1", "-fasynchronous-unwind-tables"))
    assert warnings_after(daemon, "stacks", bare, 0.5) == []


def test_few_samples_and_a_setting_without_stacks_give_no_warning(daemons, work):
    stripped = harness.compile_program(work / "stripped", "spin.c", flags=("-O1", "-s"))
    daemon = watch(daemons, stripped, "-g", "none")
    assert warnings_after(daemon, "names", stripped, 0.03) == []
    assert warnings_after(daemon, "stacks", stripped, 0.5) == []
    assert findings(daemon, "names")[0]["mends"]
    assert daemon.status()["warnings"][0]["programs"] == ["stripped"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_the_advice_for_node_names_its_code(daemons, work):
    """By its other name, as the tests beside this one run a `node` without a map."""
    node = work / "nodejs"
    node.symlink_to(shutil.which("node"))
    loop = ("let sum = 0; function hot() { for (let i = 0; i < 1e7; i++) sum = sum * 3 + i | 0 }"
            "while (process.cpuUsage().user < 1.5e6) hot()")
    daemon = watch(daemons, node.name, "--runtimes", "none")
    advice = warnings_after(daemon, "names", node, "-e", loop)[0]["advice"]
    (flag,) = re.findall(r"--[\w-]+", advice)
    assert warnings_after(daemon, "names", node, flag, "--logfile=/dev/null",
                          "--no-logfile-per-isolate", "-e", loop) == []


def own_java(work):
    """A launcher at a path of its own, which tells its process from those of other tests."""
    launcher = pathlib.Path(shutil.which("java")).resolve()
    (work / "lib").symlink_to(launcher.parents[1] / "lib")
    (work / "bin").mkdir()
    return shutil.copy(launcher, work / "bin")


@pytest.mark.skipif(not shutil.which("jcmd"), reason="needs a JDK")
def test_a_perf_map_that_is_written_late_ends_the_warning(daemons, spawn, work):
    (work / "Hot.java").write_text("""public class Hot { static long sum;
        static void hot() { for (int i = 0; i < 1000000; i++) sum = sum * 3 + i; }
        public static void main(String[] words) { for (;;) hot(); } }""")
    harness.run("javac", work / "Hot.java")
    launcher = own_java(work)
    daemon = watch(daemons, launcher, "--runtimes", "none")
    java = spawn(launcher, "-cp", work, "Hot")
    harness.wait_until(lambda: daemon.status()["recent_unnamed_samples"] > 200)
    assert any("jcmd PID Compiler.perfmap" in each["advice"] and each["programs"] == ["java"]
               for each in daemon.status()["warnings"])
    harness.run("jcmd", java.pid, "Compiler.perfmap")
    try:
        assert warnings_after(daemon, "names", "true") == []
    finally:
        os.unlink(f"/tmp/perf-{java.pid}.map")


def test_the_reach_of_max_size_is_told_early_and_its_command_mends_it(daemons):
    daemon = daemons("-e", "none", settings="Interval=1s\nMaxSize=1M\nKeep=1d\n")
    harness.wait_until(lambda: daemon.status()["history_snapshots"] >= 2)
    status = daemon.status()
    each = daemon.snapshot_paths()[1].stat().st_size
    assert status["max_size_reach_seconds"] == pytest.approx(2**20 / each, rel=0.2)
    assert [warning["kind"] for warning in status["warnings"]] == ["retention"]
    follow(daemon, findings(daemon, "retention")[0])
    assert daemon.status()["warnings"] == []


SUM = "/usr/bin/sha512sum"


def advice_with_lists(work, snapshot, stanzas, *mounts):
    (work / "lists").mkdir(exist_ok=True)
    (work / "lists/test_Packages").write_text(stanzas)
    wrapper = harness.mounted(f"--bind {work}/lists /var/lib/apt/lists", *mounts)
    report = harness.run(*wrapper, BUILD / "perfsnap", "report", "--json", snapshot,
                         env={**os.environ, **ISOLATED}).stdout
    return next(row["advice"] for row in json.loads(report)["unnamed"] if row["module"] == SUM)


def test_a_debug_package_must_be_of_the_installed_version_and_hold_the_build(daemons, work):
    daemon = watch(daemons, "sha512sum")
    harness.run("prlimit", "--cpu=1", SUM, "/dev/zero", status=None)
    snapshot = daemon.snapshot().path
    build_id = re.search(r"Build ID: (\w+)", harness.run("readelf", "-n", SUM).stdout)[1]
    version = harness.run("dpkg-query", "--show", "--showformat=${Version}", "coreutils").stdout
    newer = "Package: coreutils-dbgsym\nVersion: 99\nBuild-Ids: 00ff\n\n"
    right = f"Package: odd-name-dbg\nVersion: {version}\nBuild-Ids: 00aa {build_id}\n\n"
    rebuilt = f"Package: coreutils-dbgsym\nVersion: {version}\nBuild-Ids: 00aa\n\n"

    advice = advice_with_lists(work, snapshot, newer + right)
    assert shlex.split(advice) == ["install", f"odd-name-dbg={version}"]
    assert "add the debug archive" in advice_with_lists(work, snapshot, "")
    for stanzas, mounts, cause in [(newer, [], "only for other builds"), (rebuilt, [], build_id),
                                   (right, [f"--bind /usr/bin/md5sum {SUM}"], "replaced")]:
        advice = advice_with_lists(work, snapshot, stanzas, *mounts)
        assert cause in advice and build_id in advice and "install " not in advice


def test_a_search_of_the_packages_is_remembered_unless_it_failed(work):
    snapshot = write(work, {"sha512sum+0x0": 10}, module=SUM, build_id="ab" * 20)
    snapshot.write_text(snapshot.read_text().replace("buildId=", 'resolved="false" buildId='))
    cache = work / "perfsnap" / "debug-packages"

    def advice(**env):
        answer = ask_json("report", snapshot, env={"XDG_CACHE_HOME": str(work), **env})
        return answer["unnamed"][0]["advice"]

    assert "replaced" not in advice(PATH="/nonexistent") and not cache.exists()
    assert "replaced" in advice()
    assert "replaced" in advice(PATH="/nonexistent")
    cache.write_bytes(cache.read_bytes()[::-1])
    assert "replaced" in advice()

    assert "replaced" in advice(XDG_CACHE_HOME="", HOME="")
    if os.geteuid() == 0:
        (work / "home").mkdir()
        shutil.chown(work / "home", "nobody")
        assert "replaced" in advice(XDG_CACHE_HOME="", HOME=str(work / "home"))
        assert list((work / "home").iterdir()) == [], "sudo leaves another user's home alone"


@pytest.mark.parametrize("module", ["[kernel]", "/bin/app"])
def test_names_that_were_pending_are_not_blamed_on_the_set_up(work, module):
    pending = write(work, {"[unknown]": 10}, module=module, build_id="")
    pending.write_text(pending.read_text().replace('buildId=""', 'resolved="false"'))
    named = write(work, {"read": 90}, minute=1, module=module, build_id="aa01")
    (alone,) = ask_json("report", pending)["unnamed"]
    assert ("CAP_SYSLOG" if module == "[kernel]" else "--build-id") in alone["advice"]
    (together,) = ask_json("report", pending, named)["unnamed"]
    assert together["advice"].startswith("nothing to install")
