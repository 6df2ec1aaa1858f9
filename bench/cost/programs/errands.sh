#!/bin/sh
# errands.sh SOURCES: runs some 40 different programs in turn, for ever, as a server's jobs do.
# It writes to the current folder.
set -e
export TMPDIR="$PWD"
while :; do
    find "$1/src/common" -name '*.c' -print0 | sort -z | xargs -0 cat >text
    tr -cs '[:alpha:]' '\n' <text | sort | uniq -c | sort -rn | cut -c 1-40 | tail
    awk '{ for (i = 1; i <= NF; i++) seen[$i]++ } END { print NR }' text
    sed -E 's/([a-z]+)_([a-z]+)/\2_\1/g' text >other
    diff text other | wc
    git diff --no-index --stat text other || true
    perl -ne '$words{$_}++ for split; END { print scalar %words }' text
    grep -rEc '\w+_t\b.*;' "$1/src"
    /usr/bin/rg --count '\w+_t\b.*;' "$1/src"
    tar -C "$1" -c src | gzip | sha256sum
    xz -1 <text | base64 | md5sum
    gcc -O2 -g -D_GNU_SOURCE -I"$1/src" -c -o buffer.o "$1/src/common/base/buffer.c"
    gcc -shared -fPIC -o job.so "$1/bench/cost/programs/job.c"
    objdump -d buffer.o
    readelf --debug-dump=info buffer.o
    nm -D job.so
    dpkg-query --list
    ls -lR /usr/share/doc
    du -s /usr/include
    bash -c 'for i in {1..5000}; do echo "$i"; done'
    /usr/bin/python3 -m tokenize "$1/bench/cost/meter.py"
    node -e 'console.log(require("fs").readFileSync("text", "utf8").split(/\W+/).sort().length)'
    php -r 'echo count(array_count_values(str_word_count(file_get_contents("text"), 1)));'
    javap java.lang.String
done
