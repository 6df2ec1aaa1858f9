# shellcheck shell=sh
# Runs in the arm64 guest, on CPUs 0-3 with CPU 3 offline at the start. Its results go to out/.

CPUS=/sys/devices/system/cpu
MAX_RATE=/proc/sys/kernel/perf_event_max_sample_rate

start_daemon() {
    perfsnapd --interval 0 --cpu-budget 0 \
        --waiting-frequency 0 --separate-cpu -g fp "$@" 2>>out/daemon.log &
    daemon=$!
    wait_until perfsnap status >/dev/null 2>&1
}

stop_daemon() {
    kill "$daemon"
    wait "$daemon"
}

# refused NAME COMMAND...: the command must fail, and what it says is kept.
refused() {
    name=$1
    shift
    if "$@" 2>"out/$name.refusal"; then return 1; fi
}

spin_on() {
    for cpu in "$@"; do taskset -c "$cpu" spin 0.04; done
}

is_sampled() {
    perfsnap counters -u -C "$1" | grep -q running
}

# Emulated interrupts are slow, and the kernel would lower its limit in the middle of a scenario.
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
start_daemon -e CPU_CYCLES -c 1000000
perfsnap events --json >out/events.json
perfsnap counters --json >out/counters.json
spin_on 0 1 2
perfsnap snapshot -o out/cycles.xml

# A CPU that was offline at the start, one that goes and returns, and a gap in the numbering.
refused offline-at-start perfsnap disable 3 16
echo 0 >$CPUS/cpu1/online
refused offline perfsnap enable 1 16
echo 1 >$CPUS/cpu3/online
perfsnap counters --json >out/gap.json
echo 1 >$CPUS/cpu1/online
wait_until is_sampled 1
perfsnap snapshot
spin_on 1 3
perfsnap snapshot -o out/returned.xml

# It is back before the daemon can see that it was gone.
kill -STOP "$daemon"
echo 0 >$CPUS/cpu2/online
echo 1 >$CPUS/cpu2/online
kill -CONT "$daemon"
perfsnap snapshot
spin_on 2
perfsnap snapshot -o out/blinked.xml

# This comes after all that needs samples. In one run of ten or so, the emulated PMU interrupts no
# more for a second once these cycles have left the CPU, though the sampling event is open.
perfsnap stat --json -C 1 -e cpu-clock,cycles -I 10ms -o out/across-hotplug.json -- sh -c "
    echo 0 >$CPUS/cpu1/online
    echo 1 >$CPUS/cpu1/online
    taskset -c 1 spin 0.2"

# The seventh counter takes cycles alone, so seven other events share six.
refused held perfsnap disable all 16
perfsnap pause
perfsnap stat --json -o out/alone.json -e INST_RETIRED:u,CPU_CYCLES:u -- loops
seven=INST_RETIRED:u,INST_RETIRED:u,INST_RETIRED:u,INST_RETIRED:u,INST_RETIRED:u,INST_RETIRED:u,INST_RETIRED:u
perfsnap stat --json -o out/multiplexed.json -e $seven -- loops
perfsnap stat -o out/multiplexed.txt -e $seven -- spin 0.05
refused eighth perfsnap stat -e $seven,cycles -- true
perfsnap stat -o out/defaults.txt -- spin 0.02

for pmc in 16 17 18 19 20 21 22; do perfsnap disable all $pmc; done
refused disabled-system perfsnap stat -e cycles -C 0 -d 1ms
refused disabled-process perfsnap stat -e CPU_CYCLES -- true
refused disabled-record perfsnap record -e cycles -d 1ms -o out/none.xml
perfsnap resume
perfsnap status --json >out/starved.json
perfsnap enable all 20
spin_on 0
perfsnap snapshot -o out/enabled-again.xml
perfsnap enable all all
stop_daemon

# The kernel takes a new limit only while it may adjust that itself.
echo 25 >/proc/sys/kernel/perf_cpu_time_max_percent
echo 500 >$MAX_RATE
echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
perfsnap record -g none -F 4000 -o out/lowered.xml -- spin 0.05 2>out/lowered.txt
perfsnap record -g none -e cycles -c 100000 -o out/throttled.xml -- spin 0.05

# Debian's own setting keeps every event from ordinary users.
refused paranoid su nobody -c "/usr/local/bin/perfsnap stat -- true"
