"""Building and running with other releases' compilers and libraries, and without some of them."""

import os
import re
import shlex

import pytest

import harness
from testbed import debian
from testbed.builder import Builder

MAIN_JOB = """
    service/test_record.py::test_a_command_is_recorded_with_its_children_beside_the_always_on
    service/test_record.py::test_without_a_daemon_a_private_one_records_the_machine
    service/test_history.py::test_each_window_enters_once_and_status_shows_the_reach
    stacks/test_sampled.py::test_hard_frames_reach_their_root
    querying/test_up_to_now.py::test_a_window_counts_once_as_it_moves_on
"""

WITH_CLANG_AND_BPF = """
    names/test_builds.py::test_files_lines_and_inlined_functions
    'names/test_shapes.py::test_split_dwarf[clang -gdwarf-5--gsplit-dwarf-llvm-dwp]'
    names/test_shapes.py::test_zstd_and_32_bits
    querying/test_history.py::test_a_history_answers_as_its_snapshots_do
    sampling/test_waiting.py::test_each_wait_has_its_kind_its_target_its_stack_and_its_time
    sampling/test_lineage.py::test_a_storm_of_short_runs_has_one_program_one_starter_and_one_user
    runtimes/test_python.py::test_a_waiting_thread_shows_its_line
"""

FOR_TESTS = "ccache libxml2-utils llvm python3-pytest tzdata"
OPTIONAL = "libcurl4-openssl-dev libdebuginfod-dev libncurses-dev"


@pytest.fixture(scope="module")
def builder(request):
    builder = Builder(request.param)
    with debian.locked(builder.root):
        builder.update()
        builder.run(f"""
            . scripts/common.sh
            install_packages build libraries
            apt-get install --yes --no-install-recommends {FOR_TESTS}
        """)
        yield builder


def on(*releases):
    def mark(test):
        return pytest.mark.slow(pytest.mark.parametrize("builder", releases, indirect=True)(test))

    return mark


def system_tests(names):
    paths = shlex.join(f"test/system/{name}" for name in shlex.split(names))
    return f"python3 -m pytest -c test/pytest.ini --quiet -m 'not slow' {paths}"


def assert_no_warning(output):
    assert not re.search("warning|deprecat", output, re.IGNORECASE), output


def assert_none_skipped(output):
    assert re.search(r"^\d+ passed(, \d+ deselected)? in ", output, re.MULTILINE), output


@on("bookworm", "trixie", "sid")
def test_all_builds_without_a_warning_and_does_its_main_job(builder):
    assert_no_warning(builder.run("[ -f build/build.ninja ] || meson setup build\n"
                                  "ninja -C build -k0 --quiet"))
    assert "The profile is build/try.xml" in builder.run("scripts/try")
    assert_none_skipped(builder.run(system_tests(MAIN_JOB + WITH_CLANG_AND_BPF)))
    builder.run("meson test -C build --no-rebuild --print-errorlogs")


@on("bookworm")
def test_without_the_optional_libraries_each_verb_says_what_it_lacks(builder):
    output = builder.run(lasting=False, script=f"""
        apt-get remove --yes {OPTIONAL} libbpf-dev clang protobuf-compiler >/dev/null
        rm -rf build
        meson setup build -Dbpf=disabled
        ninja -C build -k0 --quiet
        {system_tests(MAIN_JOB)}

        cd build
        ./perfsnap record -d 1s -o a.xml -- sha256sum /dev/zero
        ./perfsnap push --store parca --url http://localhost a.xml || echo "push: $?"
        ./perfsnap symbolize --debuginfod=http://localhost -o b.xml a.xml || echo "symbolize: $?"
        ./perfsnap symbolize --debug-dir /usr/lib/debug -o b.xml a.xml
        script --quiet --return --command './perfsnap top --since -1h -d 2h a.xml' /dev/null
    """)
    assert_none_skipped(output)
    assert_no_warning(output.split(" passed")[0])
    assert "-Dcurl=enabled\npush: 1\n" in output
    assert "-Ddebuginfod=enabled\nsymbolize: 1\n" in output
    assert re.search("without ncurses.*-Dncurses=enabled.*sha256sum", output, re.DOTALL)


@on("bookworm")
def test_try_goes_on_in_a_tree_that_is_laid_out_like_fedora(builder):
    output = builder.run(lasting=False, script=f"""
        apt-get remove --yes {OPTIONAL} >/dev/null
        mv /usr/include/libiberty/* /usr/include
        rm -rf build /usr/bin/protoc-c
        echo ID=fedora >/etc/os-release
        scripts/try
    """)
    assert "dnf install libcurl-devel elfutils-debuginfod-client-devel ncurses-devel\n" in output
    assert "The profile is build/try.xml" in output


@pytest.mark.unsanitized
@pytest.mark.parametrize("release, command, package", [
    ("ID=fedora", "sudo dnf install", "elfutils-devel"),
    ('ID="rocky"\nID_LIKE="rhel centos fedora"', "sudo dnf install", "sqlite-devel"),
    ('ID="opensuse-tumbleweed"\nID_LIKE="opensuse suse"', "sudo zypper install", "libdw-devel"),
    ("ID=arch", "sudo pacman -S --needed", "libelf"),
    ("ID=gentoo", "install what Debian calls", "libdw-dev"),
])
def test_elsewhere_try_names_the_packages_that_are_missing(work, release, command, package):
    (work / "os-release").write_text(release + "\n")
    elsewhere = harness.mounted(f"--bind {work}/os-release /etc/os-release")
    result = harness.run(*elsewhere, harness.ROOT / "scripts/try", status=1,
                         env={**os.environ, "PKG_CONFIG_LIBDIR": str(work)})
    names = result.stderr.split(command)[1].split()
    assert names.count(package) == 1 and "gcc" not in names


@pytest.mark.unsanitized
def test_each_package_of_the_build_has_its_names_elsewhere():
    def first_words(name):
        text = (harness.ROOT / "scripts/packages" / name).read_text()
        return set(re.findall(r"^[^#\s]+", text, re.MULTILINE))

    needed = first_words("build") | first_words("libraries")
    assert first_words("elsewhere") == needed - {"libc6-dbg"}
