import contextlib
import socket
import urllib.request

import pytest

import harness
from names.stage import Stage


@pytest.fixture
def stage(daemons, spawn, work):
    return Stage(daemons, spawn, work)


@pytest.fixture
def debuginfod(spawn, work, monkeypatch):
    """Serves a folder with elfutils' server. Gives its URL once it knows a build ID."""
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(work / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)

    def serve(folder, build_id):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        spawn("debuginfod", "-F", "-p", port, "-d", work / "index.sqlite", folder)

        def knows_it():
            with contextlib.suppress(OSError):
                url = f"http://127.0.0.1:{port}/buildid/{build_id}/debuginfo"
                return urllib.request.build_opener().open(url).read()

        harness.wait_until(knows_it, "debuginfod")
        return f"http://127.0.0.1:{port}"

    return serve
