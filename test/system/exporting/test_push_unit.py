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
    mkdir -p /etc/perfsnap /etc/systemd/system/perfsnap-push.{service,timer}.d
    printf 'URL=http://localhost:4040\nOPTIONS=--tenant ops\n' >/etc/perfsnap/push.env
    (umask 077 && echo s3cret >/etc/perfsnap/push.token)
    printf '[Service]\nLoadCredential=token:/etc/perfsnap/push.token\n' \
        >/etc/systemd/system/perfsnap-push.service.d/token.conf
    printf '[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\n' \
        >/etc/systemd/system/perfsnap-push.timer.d/now.conf
    systemctl daemon-reload

    systemctl start perfsnapd
    systemd-run --unit=shop --wait /test/spin 0.5
    systemctl stop perfsnapd
    cp /var/lib/perfsnap/snapshots/* out/

    systemctl start perfsnap-push.timer
    wait_until sh -c 'journalctl -u perfsnap-push | grep "Sent [1-9]"'
    systemctl start perfsnap-push.service
    wait_until sh -c 'journalctl -u perfsnap-push | grep "Sent 0 .* dealt with before"'
    systemd-analyze security --threshold=15 perfsnap-push.service
"""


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
