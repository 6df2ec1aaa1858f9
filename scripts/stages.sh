# shellcheck shell=bash
# shellcheck disable=SC2034 # scripts/test reads the tables
# The stages of scripts/test. Each builds what it needs, so any can run alone or beside another.

readonly logs=build-logs

# The longest come first, so that the short ones fill the end.
readonly stage_table=(
    system-asan "the real programs under ASan and UBSan"
    guest "the service on Debian's own kernel"
    tidy "clang-tidy on all C"
    system "the tests of the real programs that the sanitizers would distort"
    package "the Debian packages, and installing from a clone"
    threads "what has threads, under TSan"
    unit-asan "unit tests and the fuzz corpus under ASan and UBSan"
    unit "unit tests and the fuzz corpus"
    container "the units under a real systemd"
    format "clang-format"
    layers "no include points up or closes a cycle"
    shell "shellcheck"
    python "flake8 and mypy"
    javascript "eslint and tsc"
)
readonly lint_stages=(tidy format layers shell python javascript)

readonly threaded_unit_tests=(archive broker event-listing pinned-file pipeline pool sampler selection)
readonly threaded_system_tests=(test/system/{endurance/test_soak,service/test_snapshots}.py)

# Lets the build of a clone reuse this one's objects.
export CCACHE_NOHASHDIR=1
# Spares a file that is not in the cache a second run of the preprocessor.
export CCACHE_DEPEND=1
# The tests start thousands of short programs, which would spend their time on fresh pages.
export ASAN_OPTIONS=${ASAN_OPTIONS:-quarantine_size_mb=16:malloc_context_size=8}

# build FOLDER [TARGET]...: gives way to the tests of other stages.
build() {
    local options=()
    case $1 in
    build-asan) options=('-Db_sanitize=address,undefined') ;;
    build-tsan) options=(-Db_sanitize=thread) ;;
    esac
    # Sanitizers mislead GCC's warnings, so the plain build alone judges those.
    # -Og with lines but no variables compiles in half the time of -O1 -g.
    [ "$1" = build ] || options+=(-Db_lundef=false -Dwerror=false -Doptimization=g -Ddebug=false
        '-Dc_args=-g1 -fno-sanitize-recover=all')
    (
        flock 9
        configure "$1" "${options[@]}"
        nice ninja --quiet -C "$@"
    ) 9>"$logs/$1.lock"
}

wrapper=() # a stage may put a command before its tests

# unit_tests FOLDER [TEST]...
unit_tests() {
    "${wrapper[@]}" meson test --no-rebuild --print-errorlogs -C "$@"
}

# system_tests FOLDER MARKS [PATH]...: with Debian's Python, which has the packages.
system_tests() {
    PERFSNAP_BUILD=$1 "${wrapper[@]}" /usr/bin/python3 -m pytest -c test/pytest.ini --quiet \
        --durations=10 --numprocesses="$(nproc)" --dist=loadfile -m "$2 and not slow" \
        "${3:-test/system}" "${@:4}"
}

# project_files PATTERN...: also in a copy that git does not know.
project_files() {
    local pattern
    for pattern in "$@"; do
        find . \( -path './build*' -o -path ./.git -o -path './debian/*/*' -o -name corpus \
            -o -name __pycache__ \) -prune -o -type f -name "$pattern" -printf '%P\n'
    done | sort
}

# scripts_for INTERPRETER: the files whose first line names it.
scripts_for() {
    project_files '*' | xargs -d '\n' awk "/^#!.*$1/ { print FILENAME } { nextfile }"
}

readonly on_the_host="not container and not guest and not package"

stage_unit() {
    build build
    unit_tests build
}

stage_unit_asan() {
    build build-asan
    unit_tests build-asan
}

stage_system() {
    build build
    system_tests build "$on_the_host and unsanitized"
}

stage_system_asan() {
    build build-asan
    system_tests build-asan "$on_the_host and not unsanitized"
}

stage_threads() {
    build build-tsan perfsnap perfsnapd perfsnap-{exporter,history,symbolizer} \
        "${threaded_unit_tests[@]/#/test/test-}"
    export TSAN_OPTIONS=halt_on_error=1
    # GCC 12's runtime cannot cope with the wide address randomization of newer kernels.
    wrapper=(setarch --addr-no-randomize)
    unit_tests build-tsan "${threaded_unit_tests[@]}"
    system_tests build-tsan "$on_the_host and not unsanitized" "${threaded_system_tests[@]}"
}

stage_container() {
    build build
    system_tests build "container and not package"
}

stage_guest() {
    build build
    system_tests build guest
}

stage_package() {
    build build
    system_tests build package
}

stage_format() {
    project_files '*.[ch]' '*.cc' | xargs -d '\n' clang-format --dry-run --Werror
}

# The test programs are in no build, so clang-tidy borrows a neighbour's flags for them.
# Its path analysis stops far short of its usual depth, as it takes most of the stage's time.
stage_tidy() {
    local jdk
    jdk=$(realpath "$(type -P javac)")
    jdk=${jdk%/bin/javac}
    build build
    project_files '*.bpf.c' | xargs -d '\n' -I {} clang-tidy --quiet --header-filter=src/ {} -- \
        -target bpf -std=gnu11 -ffreestanding -g -fno-caret-diagnostics "-D__$(uname -m)__" -Isrc
    project_files '*.c' | grep -v '\.bpf\.c$' |
        xargs -d '\n' -P "$(nproc)" -n 4 nice -n 19 clang-tidy -p build --quiet \
        --extra-arg={-I"$PWD/src/client",-Wno-unknown-warning-option,-fno-caret-diagnostics} \
        --extra-arg=-isystem"$jdk"/include{,/linux} \
        --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes="${PERFSNAP_TIDY_NODES:-8000}"}
}

stage_layers() {
    scripts/check-layers
}

stage_shell() {
    { project_files '*.sh' '*.bash' && scripts_for 'sh\>'; } | sort -u | xargs -d '\n' shellcheck -x
}

stage_python() {
    local files
    files=$({ project_files '*.py' && scripts_for python; } | sort -u)
    xargs -d '\n' /usr/bin/python3 -m flake8 <<<"$files"
    grep -v '^test/' <<<"$files" |
        xargs -d '\n' /usr/bin/python3 -m mypy --strict --scripts-are-modules --cache-dir=$logs/mypy
}

stage_javascript() {
    local page=src/export/formats/page eslint=(eslint --max-warnings 0 --format unix)
    export NODE_PATH=/usr/share/nodejs # for a node that is not Debian's
    "${eslint[@]}" $page
    tsc -p $page

    project_files '*.js' | grep -v "^$page/" |
        xargs -d '\n' "${eslint[@]}" --config $page/.eslintrc.json --env node
    project_files '*.js' | grep '^bench/' |
        xargs -d '\n' tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2019
}
