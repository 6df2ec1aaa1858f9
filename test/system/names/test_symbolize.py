"""perfsnap symbolize"""

import http.server
import shutil
import threading
import xml.etree.ElementTree as ElementTree

import pytest

import harness
from names.stage import STEP_IN_HOT, Seen, build, build_id, split_debug


@pytest.fixture
def unnamed(stage, work):
    """A snapshot of a stripped program, which is gone. Its debug files are below `debug`."""
    programs = [build(work / name, "-g") for name in ("spin", "twin")]
    (work / "debug").mkdir()
    harness.run("dwz", "-m", work / "debug" / "common", "-M", "/nowhere", *programs)
    split_debug(work / "spin", work / "debug" / "deep" / "any name")
    seen = stage.watch(work / "spin", flags=("--bytes", "all", "-g", "fp"))[0]
    assert seen.is_blank(work / "spin")
    (work / "spin").rename(work / "debug" / "a-stripped-copy")
    return seen


def symbolize(seen, work, *words, **options):
    result = harness.perfsnap("symbolize", *words, "-o", work / "named.xml.gz", seen.snapshot.path,
                              **options)
    pid = seen.stacks[0].process.get("pid")
    return Seen(harness.Snapshot(work / "named.xml.gz"), pid=pid), result.stderr


def test_from_a_folder(unnamed, work):
    named, message = symbolize(unnamed, work, "--debug-dir", work / "debug")
    assert STEP_IN_HOT in named.sources("hot")
    assert named.samples["hot"] == unnamed.samples[unnamed.top]
    assert named.snapshot.total() == unnamed.snapshot.total()
    code = unnamed.frames(unnamed.top)[0].symbol.findtext("Bytes")
    assert code and named.frames("hot")[0].symbol.findtext("Bytes") == code
    assert "gave names to" in message

    again, message = symbolize(named, work, "--debug-dir", work / "debug")
    assert again.samples == named.samples
    assert "gave names to 0 samples and lines to 0" in message


def test_from_debuginfod_only_when_asked(unnamed, work, debuginfod):
    url = debuginfod(work / "debug", build_id(work / "debug" / "a-stripped-copy"))
    (work / "empty").mkdir()
    environment = {"DEBUGINFOD_URLS": url}
    seen, _ = symbolize(unnamed, work, "--debug-dir", work / "empty", env=environment)
    assert seen.samples == unnamed.samples
    assert symbolize(unnamed, work, "--debuginfod", env=environment)[0].top == "hot"
    assert symbolize(unnamed, work, f"--debuginfod={url}")[0].top == "hot"


def test_a_server_that_sends_another_file_or_has_gone(unnamed, work, monkeypatch):
    other = build(work / "other", "-g", "-DHOT=other").read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(other)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(work / "cache"))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        flag = f"--debuginfod=http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        seen, _ = symbolize(unnamed, work, flag)
        server.shutdown()
    assert seen.samples == unnamed.samples

    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(work / "other-cache"))
    _, message = symbolize(unnamed, work, flag, status=1)
    assert "cannot fetch from debuginfod" in message


def test_kernel_lines_count_from_the_start_of_the_text(stage, work):
    """A program with an `_stext` stands in for vmlinux."""
    program = build(work / "vmlinux", "-g", "-Wl,--defsym=_stext=0x1000")
    harness.run("objcopy", "--strip-debug", program, work / "spin")
    seen = stage.watch(work / "spin")[0]
    root = seen.snapshot.root
    for element in root.iter():
        for key in ("module", "name"):
            if element.get(key) == str(work / "spin"):
                element.set(key, "[kernel]")
        if element.get("module") == "[kernel]":
            element.set("address", hex(int(element.get("address"), 16) - 0x1000))
    seen.snapshot.path = work / "kernel.xml"
    ElementTree.ElementTree(root).write(seen.snapshot.path)

    named, _ = symbolize(seen, work, "--debug-dir", program)
    assert STEP_IN_HOT in named.sources("hot")
    assert len({each.frames("hot")[0].symbol.get("address") for each in (named, seen)}) == 1


@pytest.mark.parametrize("words, status, complaint", [
    ("-o b.xml a.xml", 2, "--debug-dir DIR or --debuginfod"),
    ("--debug-dir . a.xml", 2, "needs -o FILE"),
    ("--debug-dir . -o b.xml a.xml a.xml", 2, "takes one snapshot"),
    ("--debuginfod http://localhost -o b.xml a.xml", 2, "--debuginfod=http://localhost"),
    ("--debug-dir . -o b.xml missing.xml", 1, "cannot read missing.xml"),
    ("--debug-dir missing -o b.xml a.xml", 1, "cannot read the debug files in missing"),
    ("--debuginfod -o b.xml a.xml", 1, "set DEBUGINFOD_URLS"),
])
def test_refusals(work, words, status, complaint):
    shutil.copy(next((harness.ROOT / "test/fixtures").rglob("*.xml")), work / "a.xml")
    result = harness.perfsnap("symbolize", *words.split(), cwd=work, status=status,
                              env={"DEBUGINFOD_URLS": ""})
    assert complaint in result.stderr
    assert not (work / "b.xml").exists()
