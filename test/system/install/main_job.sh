#!/bin/bash
# main_job.sh GROUP STATE: gives a running daemon work of every kind, and has a member of its GROUP
# ask about it. It needs perfsnap, spin and php on its PATH, and writes to out/ for main_job.py.
set -ex
group=$1 state=$2
as_nobody=(setpriv --reuid=nobody --regid=nogroup)

ask() { "${as_nobody[@]}" --groups="$group" perfsnap "$@"; }
shows() { ask "${@:2}" | grep -qE "$1"; }
repeat_until() { until "$@"; do sleep 0.3; ((SECONDS < 80)); done; }
# shellcheck disable=SC2046 # a word for each job
trap 'kill -KILL $(jobs -p)' EXIT

exec 9>out/held
flock 9
"${as_nobody[@]}" --clear-groups flock out/held true 9>&- &
waiter=$!
# shellcheck disable=SC2016 # PHP's variables
"${as_nobody[@]}" --clear-groups php -n -r '
    function render_page() { for ($i = 0; $i < 1000000; $i++); }
    for (;; usleep(20000)) render_page();' 9>&- &
script=$!
install "$(type -P spin)" out/short-job

is_recorded() {
    "${as_nobody[@]}" --clear-groups out/short-job 0.2 && ask snapshot &&
        shows libc_start report --wait lock --pid $waiter --cumulative &&
        shows render_page report --pid $script &&
        shows ' hot\b' report --comm short-job --history "$state/history"
}
repeat_until is_recorded
kill -STOP $script
sleep 1 # "--until now" leaves out the second that is under way

ask report --json --waiting --by wait --pid $waiter >out/waits.json
ask report --json --pid $script >out/script.json
ask report --json --comm short-job --by parent >out/parents.json
ask report --json --comm short-job --by user >out/users.json
ask report --json --comm short-job --history "$state/history" >out/history.json
ask resources --json --limit 0 >out/resources.json
ask explain --json >out/explain.json
ask annotate --json --comm short-job hot >out/annotate.json
ask export --format html -o out/page.html --pid $script
ask top --since -1h --until now -n 1 --comm short-job >out/top-past
ask doctor --json >out/doctor.json || true
kill -CONT $script
# Each run of top starts cold, so its first views may lack the script's frames.
repeat_until shows render_page top -n 40 --delay 500ms --pid $script
kill -STOP $script
repeat_until shows '"used_percent": [0.]*[1-9]' status --json
ask status --json >out/status.json

find "$state/cache" -type f -size +0 >out/cache
cp -r "$state/snapshots" out/
