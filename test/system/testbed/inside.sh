#!/bin/sh
# Runs /test/script in a container or guest, and hands its results out. $1 is a guest's exchange disk.

# wait_until COMMAND...: repeats a command until it succeeds, and fails after 300 tries.
wait_until() (
    set +x
    for _ in $(seq 300); do
        "$@" && return
        sleep 0.2
    done
    echo "gave up waiting for: $*" >&2
    return 1
)

# power_cut: ends a guest at once. What the kernel has not yet written to the root disk is lost.
power_cut() {
    hand_out 0
    echo b >/proc/sysrq-trigger
}

hand_out() {
    echo "$1" >/test/report/status
    { journalctl --boot --no-pager || dmesg; } >/test/report/log 2>/dev/null
    [ -z "$exchange_disk" ] ||
        tar -cf - -C /test report out | dd of="$exchange_disk" bs=1M conv=fsync 2>/dev/null
}

exchange_disk=${1:-}
export PATH="/test:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
cd /test || exit
mkdir -m 777 out report
[ -z "$(ls lib)" ] || export LD_LIBRARY_PATH=/test/lib

# The console is all that is left of a machine that hangs.
touch report/stderr
tail -f report/stderr >/dev/console &
(
    set -ex
    # shellcheck source=/dev/null
    . ./script
) </dev/null >report/stdout 2>report/stderr
hand_out $?
