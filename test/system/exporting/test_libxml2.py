"""The XML code against another libxml2 than the system's, such as the newest."""

import os
import pathlib

import pytest

import harness

PREFIX = os.environ.get("PERFSNAP_OTHER_LIBXML2")


@pytest.mark.slow
@pytest.mark.skipif(not PREFIX, reason="PERFSNAP_OTHER_LIBXML2 names no installation of libxml2")
def test_another_libxml2_builds_without_warnings_and_round_trips(work):
    libraries = pathlib.Path(PREFIX, "lib")
    harness.run("meson", "setup", work, harness.ROOT, f"-Dpkg_config_path={libraries}/pkgconfig")
    harness.run("ninja", "-C", work, "test/test-xml", timeout=600)
    assert f"{libraries}/libxml2.so" in harness.run("ldd", work / "test/test-xml").stdout
    harness.run(work / "test/test-xml", cwd=harness.ROOT / "test")
