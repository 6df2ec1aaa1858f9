"""The packages of release 1.0, built from the git history and upgraded by apt while they run."""

import json

import pytest

import harness
from install import packages
from testbed import Container
from testbed.checkout import clone

pytestmark = [pytest.mark.package, pytest.mark.slow]

RELEASE = "419bf40"

STORE = r"""#!/bin/bash
while read -r _; do
    while read -r name value && [[ $name != $'\r' ]]; do
        [[ $name != Content-Length: ]] || length=${value%$'\r'}
    done
    head -c "$length" >/dev/null
    printf 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n'
done
"""

# Standard input is empty, so a question from dpkg fails the upgrade.
SCRIPT = r"""
install_debs() { apt-get install --yes --no-install-recommends "$@"; }
checksums() {
    find /etc/perfsnap /etc/systemd/system/perfsnap* /var/lib/perfsnap/{snapshots,counters} \
        -type f -printf '%p %u %g %m ' -exec sh -c 'sha256sum <"$0"' {} \; | sort
}
units() { systemctl show -p ActiveState -p UnitFileState -p Nice perfsnapd perfsnap-push.timer; }
note() {
    checksums >"out/$1.files"
    units >"out/$1.units"
    perfsnap status --json >"out/$1.status"
    perfsnap counters --json >"out/$1.counters"
}
push() {
    systemctl start perfsnap-push
    journalctl --sync
    journalctl -u perfsnap-push -o cat | grep Sent | tail -n 1
}

install_debs /old/*.deb
systemd-run --unit=store -E LD_LIBRARY_PATH \
    /test/socat TCP-LISTEN:4040,bind=127.0.0.1,fork EXEC:/test/store
wait_until bash -c ': </dev/tcp/127.0.0.1/4040'
sed -i 's/^#Interval=.*/Interval=0/; s/^#Keep=.*/Keep=3d/' /etc/perfsnap/perfsnap.conf
printf '[Daemon]\nFrequency=499\nLabel=role=db\n' >/etc/perfsnap/perfsnap.conf.d/site.conf
echo URL=http://127.0.0.1:4040 >/etc/perfsnap/push.env
mkdir /etc/systemd/system/perfsnap{d.service,-push.timer}.d
printf '[Service]\nNice=-1\n' >/etc/systemd/system/perfsnapd.service.d/nice.conf
printf '[Timer]\nOnCalendar=\nOnCalendar=2099-01-01\n' \
    >/etc/systemd/system/perfsnap-push.timer.d/never.conf
usermod -aG perfsnap nobody
systemctl daemon-reload
systemctl enable --now perfsnapd perfsnap-push.timer
perfsnap disable 0 5
for job in first second open unpacked; do cp spin "/tmp/$job"; done
for job in first second; do "/tmp/$job" 0.5 && perfsnap snapshot; done
push >out/before.push

# Among many packages, this one stays unpacked for long. A daemon that ran on would start workers of
# the new build, as it does here for another user's program.
chown nobody /tmp/unpacked
cat >/usr/local/bin/meanwhile <<'END'
#!/bin/sh
[ "$DPKG_HOOK_ACTION" = unpack ] || exit 0
systemctl is-active perfsnapd >/test/out/meanwhile
exec setpriv --reuid=nobody --regid=nogroup --clear-groups /tmp/unpacked 0.5
END
chmod +x /usr/local/bin/meanwhile

/tmp/open 0.5
note before
install_debs -o DPkg::Options::=--post-invoke=/usr/local/bin/meanwhile /new/*.deb >out/apt 2>&1
note after

/tmp/first 0.1
perfsnap snapshot -o out/new.xml
has_entered() { perfsnap status --json | tr -d ' \n' | grep -q '"waiting":0'; }
wait_until has_entered
cp -r /var/lib/perfsnap/snapshots out/
push >out/after.push
systemctl stop perfsnapd
rm /var/lib/perfsnap/snapshots/*
setpriv --reuid=nobody --regid=nogroup --init-groups \
    perfsnap report --json --by program --history /var/lib/perfsnap/history >out/history.json
journalctl -u perfsnapd -p warning -q -o cat >out/warnings

apt-get purge --yes perfsnap
find /etc/perfsnap -type f -printf '%P\n' >out/purged
"""


@pytest.fixture(scope="module")
def out(module_work, spin):
    git = ["git", "-C", harness.ROOT]
    if harness.run(*git, "cat-file", "-e", f"{RELEASE}^{{commit}}", status=None).returncode:
        pytest.skip(f"this copy lacks the git history with {RELEASE}")
    old, new = module_work / "old/checkout", module_work / "new/checkout"
    old.mkdir(parents=True)
    harness.run(*git, "archive", "-o", module_work / "old.tar", RELEASE)
    harness.run("tar", "-xf", module_work / "old.tar", "-C", old)

    container = Container(module_work, installed=False)
    packages.stock(container, "old", packages.build(old))
    packages.stock(container, "new", packages.build(clone(new)))
    (module_work / "store").write_text(STORE)
    (module_work / "store").chmod(0o755)
    return container.run(SCRIPT, files=[spin, module_work / "store", "/usr/bin/socat"]).out


def both(out, kind, parse=str):
    return [parse((out / f"{when}.{kind}").read_text()) for when in ("before", "after")]


def samples_of(out, program):
    return sum(snapshot.own_samples(name=program).total()
               for snapshot in harness.snapshots_in(out / "snapshots"))


def test_dpkg_asks_nothing_and_the_service_returns_as_the_new_version(out):
    assert "Configuration file" not in (out / "apt").read_text()
    versions = [status["daemon_version"] for status in both(out, "status", json.loads)]
    assert versions == ["1.0.0", harness.perfsnap("--version").stdout.split()[1]]
    before, after = both(out, "units")
    assert before == after and after.count("=active") == after.count("=enabled") == 2
    assert (out / "warnings").read_text() == ""


def test_every_file_keeps_its_bytes_and_one_snapshot_is_added(out):
    before, after = both(out, "files", lambda text: set(text.splitlines()))
    assert len(before) == 8 and before < after
    (added,) = after - before
    assert "-3.xml.gz " in added


def test_the_settings_and_disabled_counters_are_in_force(out):
    for status in both(out, "status", json.loads):
        assert (status["interval_seconds"], status["events"][0]["frequency"]) == (0, 499)
    assert status["keep_seconds"] == status["history_store"]["keep_seconds"] == 3 * 86400
    assert harness.Snapshot(out / "new.xml").root.find(".//Label").get("key") == "role"
    for listing in both(out, "counters", json.loads):
        assert [(row["cpu"], row["pmc"]) for row in listing["counters"]
                if row["state"] == "disabled"] == [(0, 5)]


def test_the_open_window_is_written_whole_by_the_old_workers(out):
    assert (out / "meanwhile").read_text() == "inactive\n"
    old = harness.snapshots_in(out / "snapshots")[:3]
    assert old[-1].root.get("version") == "1.0"
    assert old[-1].own_samples(name="open")["hot"] > 200  # of 250 in half a second
    assert sum(snapshot.total("lost") for snapshot in old) == 0
    before, _ = both(out, "status", json.loads)
    assert sum(snapshot.total() for snapshot in old) >= before["samples"]


def test_the_old_snapshots_enter_the_history(out):
    kept = {row["name"]: row["own"]["samples"]
            for row in json.loads((out / "history.json").read_text())["rows"]}
    for program in "first", "second", "open":
        assert kept[program] == samples_of(out, program) > 0


def test_push_sends_only_what_it_had_not(out):
    before, after = both(out, "push")
    assert before.startswith("Sent 2 ")
    assert after.startswith("Sent 2 ") and "2 dealt with before" in after


def test_purging_removes_the_former_conffile_and_leaves_the_administrators_own(out):
    assert set((out / "purged").read_text().split()) == {"perfsnap.conf.d/site.conf", "push.env"}
