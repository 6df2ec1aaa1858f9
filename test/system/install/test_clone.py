"""Installing with meson, under a prefix of the user's choice."""

import os
import shutil

import pytest

import harness
from install import main_job
from testbed import debian
from testbed.checkout import clone

pytestmark = pytest.mark.package

PROMISED = """
    bin/perfsnap sbin/perfsnapd include/perfsnap/pmc.h lib/libperfsnap.so lib/pkgconfig/perfsnap.pc
    lib/systemd/system/perfsnapd.service lib/systemd/system/perfsnap-snapshot.service
    lib/systemd/system/perfsnap-snapshot.timer lib/sysusers.d/perfsnap.conf
    share/bash-completion/completions/perfsnap share/bash-completion/completions/perfsnapd
    share/perfsnap/profile.xsd
    share/man/man1/perfsnap.1 share/man/man3/pmc_enable.3 share/man/man3/pmc_disable.3
    share/man/man5/perfsnap.conf.5 share/man/man5/perfsnap-xml.5
    share/man/man7/perfsnap-protocol.7 share/man/man8/perfsnapd.8
""".split()


def test_an_installed_clone_stays_in_its_prefix_and_runs_without_the_checkout(work, spin, daemons):
    checkout, prefix, staging = clone(work / "checkout"), work / "any 100% prefix", work / "staging"
    options = ["--prefix", prefix, "--libdir=lib", "-Dtests=false"]
    debian.prepare("meson", "setup", "build", *options, cwd=checkout)

    debian.prepare("meson", "install", "-C", checkout / "build", "--destdir", staging)
    files = ["/" / path.relative_to(staging) for path in staging.rglob("*") if not path.is_dir()]
    assert [file for file in files if prefix not in file.parents] == []

    debian.prepare("meson", "install", "-C", checkout / "build")
    shutil.rmtree(checkout)
    assert [name for name in PROMISED if not (prefix / name).exists()] == []
    harness.run("systemd-analyze", "verify", "--man=no", *prefix.glob("lib/systemd/system/*"))

    profile = work / "profile.xml"
    perfsnap = [prefix / "bin/perfsnap", "--socket", work / "no-daemon"]
    harness.run(*perfsnap, "record", "-o", profile, "--", spin, "0.3")
    harness.run(*perfsnap, "validate", profile)
    harness.run("xmllint", "--noout", "--schema", prefix / "share/perfsnap/profile.xsd", profile)
    assert " hot" in harness.run(*perfsnap, "report", profile).stdout

    daemon = daemons("--group", "users", *main_job.only_its_programs(work / "out"),
                     settings=main_job.SETTINGS, programs=prefix / "sbin")
    (work / "out").mkdir()
    (work / "out").chmod(0o777)
    path = f"{prefix}/bin:{spin.parent}:{os.environ['PATH']}"
    harness.run(main_job.SCRIPT, "users", daemon.state, cwd=work,
                env={"PATH": path, "PERFSNAP_SOCKET": str(daemon.socket)})
    main_job.check(work / "out")
