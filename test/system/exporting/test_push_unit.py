"""perfsnap-push.timer and its service, under a real systemd."""

import pytest

import harness
from exporting.stores import Store
from testbed import Container

# The container has no Python, so its store only keeps the requests. They are judged outside.
STORE = r"""#!/bin/bash
while read -r _; do
    request=$(mktemp /test/out/request-XXXXXX)
    while read -r name value && [[ $name != $'\r' ]]; do
        echo "$name ${value%$'\r'}" >>"$request.headers"
        [[ $name != Content-Length: ]] || length=${value%$'\r'}
    done
    head -c "$length" >"$request"
    printf 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n'
done
"""

SCRIPT = r"""
    test "$(systemctl is-enabled perfsnap-push.timer)" = disabled

    cp lib/* /usr/local/lib && ldconfig
    systemd-run --unit=store socat TCP-LISTEN:4040,bind=127.0.0.1,fork EXEC:/test/store
    wait_until bash -c ': </dev/tcp/127.0.0.1/4040'
    mkdir -p /etc/perfsnap /etc/systemd/system/perfsnap-push.{service,timer}.d
    printf 'URL=http://localhost:4040\nOPTIONS=--tenant ops\n' >/etc/perfsnap/push.env
    (umask 077 && echo s3cret >/etc/perfsnap/push.token)
    printf '[Service]\nLoadCredential=token:/etc/perfsnap/push.token\n' \
        >/etc/systemd/system/perfsnap-push.service.d/token.conf
    printf '[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\n' \
        >/etc/systemd/system/perfsnap-push.timer.d/now.conf
    systemctl daemon-reload

    systemctl start perfsnapd
    # The snapshot comes while the unit's cgroup still exists to be named.
    systemd-run --unit=shop --wait sh -c '/test/spin 0.5 && /usr/local/bin/perfsnap snapshot'
    systemctl stop perfsnapd
    cp /var/lib/perfsnap/snapshots/* out/

    systemctl start perfsnap-push.timer
    wait_until sh -c 'journalctl -u perfsnap-push | grep "Sent [1-9]"'
    systemctl stop perfsnap-push.timer
    wait_until sh -c 'systemctl show -p ActiveState perfsnap-push.service | grep =inactive'
    systemctl start perfsnap-push.service
    wait_until sh -c 'journalctl -u perfsnap-push | grep "Sent 0 .* dealt with before"'
    systemd-analyze security --threshold=15 perfsnap-push.service
"""

# systemd reads the machine ID once, so each host of the fleet is a new run of it.
FLEET_SCRIPT = r"""
    note_second() {
        next=$(systemctl show --value -p NextElapseUSecRealtime perfsnap-push.timer)
        [ -n "$next" ] && date -d "$next" +%S >>out/seconds
    }
    touch /run/host-id
    mount --bind /run/host-id /etc/machine-id
    for host in 1 2 3 4 5 6 1; do
        echo "$host" | md5sum | cut -c -32 >/run/host-id
        systemctl daemon-reexec
        wait_until systemctl start perfsnap-push.timer
        wait_until note_second
        systemctl stop perfsnap-push.timer
    done
"""


@pytest.mark.container
def test_each_host_pushes_in_a_second_of_its_own_after_the_minutes_snapshot(work):
    out = Container(work).run(FLEET_SCRIPT).out
    *fleet, first_again = map(int, (out / "seconds").read_text().split())
    assert first_again == fleet[0]
    assert min(fleet) >= 5 and max(fleet) - min(fleet) >= 30 and len(set(fleet)) >= 5


@pytest.mark.container
def test_the_timer_pushes_the_daemons_snapshots_once(work):
    (work / "store").write_text(STORE)
    (work / "store").chmod(0o755)
    spin = harness.compile_program(work / "spin", "spin.c")
    libcurl = harness.run("gcc", "-print-file-name=libcurl.so.4").stdout.strip()
    (work / "lib").mkdir()
    harness.run("cp", libcurl, work / "lib")
    out = Container(work).run(SCRIPT, [spin, work / "store", work / "lib", "/usr/bin/socat"]).out

    with Store() as store:
        for path in out.glob("request-*.headers"):
            headers = dict(line.split(": ") for line in path.read_text().splitlines())
            assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer s3cret", "ops")
            reply = store.answer_as_pyroscope(headers, path.with_suffix("").read_bytes())
            assert reply.status == 200, reply.body

    recorded = sum(stack.samples for path in out.glob("*.xml.gz")
                   for stack in harness.Snapshot(path).stacks(name="spin"))
    assert 0 < recorded <= store.samples(service_name="shop")
    assert store.paths(service_name="shop").most_common(1)[0][0].endswith("main;hot")
