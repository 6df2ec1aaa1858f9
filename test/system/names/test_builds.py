"""However a program was compiled and linked, its samples get the names that were written."""

import os
import re

import pytest

import harness
from names.stage import PROGRAMS, STEP_IN_HOT, build, build_library, line_of


def address_of(path, name):
    return int(re.search(rf"(\w+) t {name}\n", harness.run("nm", path).stdout)[1], 16)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_kind_of_file_from_every_linker(stage, work, linker):
    use = f"-fuse-ld={linker}"
    library = build_library(work / "libhot.so", use)
    kinds = {kind: build(work / kind[1:], use, kind) for kind in ("-pie", "-no-pie", "-static")}
    holders = {program: program for program in kinds.values()}
    holders[build(work / "shared", use, library, sources=["cued.c"])] = library

    actors = [(stage.actor(program), holder) for program, holder in holders.items()]
    daemon = stage.daemon()
    actors += [(stage.actor(program), holder) for program, holder in holders.items()]
    for actor, _ in actors:
        actor.perform()
    snapshot = daemon.snapshot()

    for actor, holder in actors:
        frame = max(snapshot.stacks(pid=actor.pid), key=lambda stack: stack.samples).frames[0]
        assert (frame.name, frame.module) == ("hot", str(holder))
        assert int(frame.symbol.get("address"), 16) == address_of(holder, "hot")


def assert_has_lines(seen):
    symbol = seen.frames("hot")[0].symbol
    assert symbol.get("file") == str(PROGRAMS / "hot.c")
    assert int(symbol.get("line")) == line_of("hot.c", "defines hot")
    assert STEP_IN_HOT in seen.sources("hot")


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4 -gz=zlib-gnu",
    "gcc -gdwarf-5 -gz -gdwarf64",
    "gcc -g -flto",
    "gcc -gdwarf-4 -gsplit-dwarf",
    "gcc -gdwarf-5 -gsplit-dwarf",
    "clang -gdwarf-4",
    "clang -gdwarf-5",
    "clang -gdwarf-5 -gsplit-dwarf",
])
def test_files_lines_and_inlined_functions(stage, work, command):
    compiler, *flags = command.split()
    for seen in stage.watch(build(work / "spin", *flags, compiler=compiler)):
        assert_has_lines(seen)


def test_objects_of_gcc_and_clang_in_one_program(stage, work):
    part = build(work / "hot.o", "-g", "-c", sources=["hot.c"], compiler="clang")
    for seen in stage.watch(build(work / "spin", "-g", part, sources=["cued.c"])):
        assert_has_lines(seen)


def test_dwarf_that_dwz_moved_to_a_shared_file(stage, work):
    programs = [build(work / name, "-g") for name in ("spin", "twin")]
    harness.run("dwz", "-m", work / "shared.debug", *programs)
    for seen in stage.watch(work / "spin"):
        assert_has_lines(seen)

    others = [build(work / name, "-g", "-DHOT=other") for name in ("a", "b")]
    harness.run("dwz", "-m", work / "shared.debug", *others)
    for seen in stage.watch(work / "spin"):
        assert {level[0] for chain in seen.sources("hot") for level in chain} == {"hot"}


def test_lines_of_discarded_code_stay_out(stage, work):
    """The linker leaves them counting up from address 0, through the code that it kept."""
    unused = "static volatile int v;\nvoid unused(void) {\n" + "v++;\n" * 2000 + "}\n"
    (work / "both.c").write_text(f'#include "{PROGRAMS}/hot.c"\n{unused}')
    flags = ("-g", "-ffunction-sections", "-Wl,--gc-sections")
    for seen in stage.watch(build(work / "spin", *flags, sources=["cued.c", work / "both.c"])):
        assert {level[1] for chain in seen.sources("hot") for level in chain} == {"hot.c"}


def test_cxx_templates(stage, work):
    scan, add = "db::Table<long>::scan(int)", "db::Table<long>::add(long)"
    for seen in stage.watch(build(work / "spin", "-g", sources=["cued.c", "templates.cc"])):
        assert seen.top == scan
        assert seen.frames(scan)[0].symbol.get("linkageName") == "_ZN2db5TableIlE4scanEi"
        assert (add, scan) in {tuple(level[0] for level in c) for c in seen.sources(scan)}


@pytest.mark.parametrize("flags, name", [
    ((), r"shapes::geometry::Square<T>::hot|<shapes::geometry::Square<u32>>::hot"),
    (("-Csymbol-mangling-version=v0",), r"<shapes::geometry::Square<u32>>::hot"),
])
def test_rust_in_both_manglings(stage, work, flags, name):
    harness.run("rustc", "-O", "-g", *flags, "-o", work / "shapes", PROGRAMS / "shapes.rs")
    for seen in stage.watch(work / "shapes"):
        assert re.fullmatch(name, seen.top)
        assert "shapes::geometry::step" in {level[0] for c in seen.sources(seen.top) for level in c}


@pytest.fixture(scope="module")
def go_build(tmp_path_factory):
    environment = {**os.environ, "GOCACHE": str(tmp_path_factory.mktemp("go"))}

    def run(output, *words):
        harness.run("go", "build", "-o", output, *words, cwd=PROGRAMS, env=environment)
        return output

    return run


@pytest.mark.parametrize("words", [
    ("spin.go",),
    ("-ldflags=-s -w", "spin.go"),
    ("spin.go", "cgo.go"),
    ("-ldflags=-s -w", "spin.go", "cgo.go"),
    pytest.param(("-buildmode=pie", "-ldflags=-s -w -extldflags=-fuse-ld=lld", "spin.go", "cgo.go"),
                 marks=pytest.mark.slow),
], ids=" ".join)
def test_go(stage, work, go_build, words):
    hot = "main.(*counter).hot"
    chain = (("main.step", "spin.go", line_of("spin.go", "in step")),
             (hot, "spin.go", line_of("spin.go", "in hot")))
    for seen in stage.watch(go_build(work / "spin", *words)):
        assert chain in seen.sources(hot)
        if words == ("spin.go", "cgo.go"):
            assert seen.samples["hot_in_c"] > 0


@pytest.mark.parametrize("flags", [
    "-fuse-ld=bfd",
    "-fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt",
    "-fuse-ld=lld",
    "-fuse-ld=mold",
    "-static",
])
def test_plt_vdso_and_aliases(stage, work, flags):
    sources = ["cued.c", "library-calls.c"]
    program = build(work / "calls", "-fno-builtin", "-fplt", *flags.split(), sources=sources)
    for seen in stage.watch(program, flags=("-F", "15000")):
        assert "strlen@plt" in seen.names_in(program)
        assert seen.names_in("[vdso]") - {"[unknown]"}
        assert {"malloc", "free"} <= set(seen.samples)
        assert not [name for name in seen.samples if re.search("__libc_(malloc|free)|@GLIBC", name)]


def test_odd_bytes_in_the_names_of_files_and_threads(stage, work):
    """The thread is named after the file, and cut inside the last é."""
    program = build(work / os.fsdecode(b'<&"\x01\xffa' + "ééééé".encode()))
    for seen in stage.watch(program):
        assert seen.frames("hot")[0].module == f'{work}/<&"\\x01\\xffaééééé'
        threads = {s.thread.get("name") for s in seen.stacks if s.frames[0].name == "hot"}
        assert threads == {'<&"\\x01\\xffaéééé\\xc3'}
