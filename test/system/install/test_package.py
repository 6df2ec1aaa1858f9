"""The Debian packages: built, checked by lintian, and installed, upgraded and removed for real."""

import json
import re

import pytest

import harness
from install import main_job, packages
from testbed import Container, debian
from testbed.checkout import clone

pytestmark = pytest.mark.package

SCRIPT = r"""
export DEBIAN_FRONTEND=noninteractive
install_debs() { apt-get install --yes --no-install-recommends "$@"; }
state() { systemctl show --value -p ActiveState perfsnapd; }
pid() { systemctl show --value -p MainPID perfsnapd; }

install_debs /debs/*.deb
state >out/installed
cmp /usr/share/perfsnap/perfsnap.conf /etc/perfsnap/perfsnap.conf
cp main-job.conf /etc/perfsnap/perfsnap.conf.d/
systemctl start perfsnapd
main_job.sh perfsnap /var/lib/perfsnap
systemctl stop perfsnapd
rm /etc/perfsnap/perfsnap.conf.d/main-job.conf

printf '%s\n' '[Daemon]' Interval=0 CpuBudget=0 Frequency=499 Label=kept=yes \
    >>/etc/perfsnap/perfsnap.conf
systemctl start perfsnapd
spin 0.5
first=$(perfsnap snapshot -o out/first.xml)
perfsnap disable 0 5
before=$(pid)

install_debs ./newer.deb
[ "$(pid)" != "$before" ]
state >out/upgraded
[ -f "$first" ]
perfsnap snapshot -o out/upgraded.xml
perfsnap counters --json >out/counters.json

before=$(pid)
install_debs --reinstall ./clashing.deb && exit 1
[ "$(pid)" != "$before" ]
state >out/upgrade-undone

systemctl stop perfsnapd
install_debs --reinstall ./newer.deb
state >out/upgraded-while-stopped

systemctl start perfsnapd
apt-get remove --yes perfsnap
pgrep -l -u perfsnap >out/left-running || true
[ -f "$first" ]
[ -f /etc/perfsnap/perfsnap.conf ]
apt-get purge --yes perfsnap libperfsnap1 libperfsnap-dev
find /etc /usr /var -name '*perfsnap*' >out/left-behind
"""


@pytest.fixture(scope="module")
def debs(module_work):
    return packages.build(clone(module_work / "checkout"))


def repack_as_newer(deb, folder):
    """Returns it, and the same with a file of another package, which dpkg gives up unpacking."""
    harness.run("dpkg-deb", "--raw-extract", deb, folder / "newer")
    harness.run("sed", "-i", "s/^Version: .*/&.1/", folder / "newer/DEBIAN/control")
    harness.run("dpkg-deb", "-Znone", "--build", folder / "newer")
    (folder / "newer/usr/bin/env").touch()
    harness.run("dpkg-deb", "-Znone", "--build", folder / "newer", folder / "clashing.deb")
    return folder / "newer.deb", folder / "clashing.deb"


@pytest.fixture(scope="module")
def out(debs, spin):
    container = Container(debs, installed=False)
    packages.stock(container, "debs", debs)
    newer = repack_as_newer(next(debs.glob("perfsnap_*.deb")), container.folder)
    settings = container.folder / "main-job.conf"
    settings.write_text(main_job.SETTINGS)
    return container.run(SCRIPT, files=[*newer, spin, settings, main_job.SCRIPT, main_job.PHP]).out


def test_the_packages_have_the_programs_version(debs):
    version = harness.perfsnap("--version").stdout.split()[1]
    assert {tuple(deb.name.split("_")[:2]) for deb in debs.glob("*.deb")} == {
        (name, version) for name in ("perfsnap", "libperfsnap1", "libperfsnap-dev")
    }


def test_the_build_dependencies_are_those_of_the_scripts():
    """This machine has both sets, so the build above would not notice one that is missing."""
    lists = (harness.ROOT / "scripts/packages" / name for name in ("build", "libraries"))
    lines = {line for path in lists for line in path.read_text().splitlines() if line[0] != "#"}
    control = (harness.ROOT / "debian/control").read_text().split("\n\n")[0]
    declared = set(re.findall(r"^ ([^ ,]+)", control, re.MULTILINE))
    implied, for_tests = {"gcc", "libc6-dev", "ninja-build"}, {"check", "libc6-dbg"}
    assert lines - declared == implied | for_tests
    assert declared - lines == {"debhelper-compat", "dh-sequence-installsysusers"}


def test_lintian_finds_no_error(debs):
    result = debian.prepare("lintian", "--fail-on", "error", *debs.glob("*.changes"), status=None)
    assert result.returncode == 0, result.stdout


def test_installing_and_starting_give_snapshots(out):
    assert (out / "installed").read_text() == "inactive\n"
    assert harness.Snapshot(out / "first.xml").own_samples(name="spin")["hot"] > 100


def test_a_member_of_the_group_gets_everything_from_the_sandboxed_service(out):
    main_job.check(out)
    rows = json.loads((out / "resources.json").read_text())["rows"]
    assert any(row["cpu_seconds"] for row in rows if row["name"].endswith("/perfsnapd.service"))


def test_an_upgrade_that_fails_starts_the_former_daemon_again(out):
    assert (out / "upgrade-undone").read_text() == "active\n"


def test_an_upgrade_restarts_with_the_settings_and_disabled_counters(out):
    assert (out / "upgraded").read_text() == "active\n"
    assert harness.Snapshot(out / "upgraded.xml").root.find(".//Label").get("key") == "kept"
    counters = json.loads((out / "counters.json").read_text())["counters"]
    assert [(row["cpu"], row["pmc"]) for row in counters if row["state"] == "disabled"] == [(0, 5)]


def test_an_upgrade_does_not_start_a_stopped_daemon(out):
    assert (out / "upgraded-while-stopped").read_text() == "inactive\n"


def test_removal_stops_the_service_and_purging_leaves_nothing(out):
    assert (out / "left-running").read_text() == ""
    assert (out / "left-behind").read_text() == ""
