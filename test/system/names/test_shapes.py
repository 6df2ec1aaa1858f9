"""However a file is packed, the symbolizer says of it what llvm-symbolizer says of a plain one."""

import os
import re
import struct
import subprocess

import pytest

import harness
from names import crosscheck
from names.stage import STEP_IN_HOT, Seen, build, build_id_path, split_debug
from service.users import USER, acting_as

SOURCES = ["inlining.c"]


def every_address(path):
    found = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", harness.run("readelf", "-SW", path).stdout)
    return range(int(found[1], 16), int(found[1], 16) + int(found[2], 16))


def build_inlining(path, command):
    """A library of three units."""
    compiler, *flags = command.split()
    objects = [build(path.parent / f"{name}.o", "-c", "-O2", "-fPIC", f"-Douter={name}", *flags,
                     sources=SOURCES, compiler=compiler) for name in ("one", "two", "three")]
    harness.run(compiler, *flags, "-shared", "-nostdlib", "-o", path, *objects)
    return path


def chains_by_llvm(path):
    """For each address that has a line, its frames."""
    addresses = every_address(path)
    chains = {address: theirs.frames
              for address, theirs in zip(addresses, crosscheck.ask_llvm(path, addresses))
              if theirs.frames[0].line}
    assert sum(len(frames) > 2 for frames in chains.values()) > 20
    return chains


def assert_has_chains(path, chains):
    named = 0
    for ours, theirs in zip(crosscheck.ask_ours(path, chains), chains.values(), strict=True):
        if ours.linkage_name:  # or else it is padding
            assert ours.frames[:-1] == theirs[:-1] and ours.frames[-1][1:] == theirs[-1][1:]
            named += 1
    assert named > 0.8 * len(chains)
    assert problem_of(path, chains) == ""


def remove_section_headers(path):
    image = bytearray(path.read_bytes())
    is_32_bit = image[4] == 1
    struct.pack_into("<I" if is_32_bit else "<Q", image, 0x20 if is_32_bit else 0x28, 0)
    struct.pack_into("<HH", image, 0x30 if is_32_bit else 0x3c, 0, 0)
    path.write_bytes(image)


def compress(path):
    harness.run("objcopy", "--compress-debug-sections=zstd", path)


@pytest.mark.parametrize("command", ["gcc -g", "gcc -g -m32", "clang -gdwarf-4 -m32"])
def test_zstd_and_32_bits(work, command):
    program = build_inlining(work / "spin", command)
    chains = chains_by_llvm(program)
    assert_has_chains(program, chains)
    compress(program)
    assert_has_chains(program, chains)
    split_debug(program, work / "spin.debug", link=True)
    assert_has_chains(program, chains)


@pytest.mark.parametrize("command, split, packer", [
    ("gcc -gdwarf-3", "-gsplit-dwarf", None),
    ("gcc -gdwarf-4", "-gsplit-dwarf", "dwp"),
    ("gcc -gdwarf-4 -m32", "-gsplit-dwarf", "llvm-dwp"),
    ("gcc -gdwarf-5", "-gsplit-dwarf", None),
    ("gcc -gdwarf-5 -gdwarf64 -fdebug-types-section", "-gsplit-dwarf", None),
    ("clang -gdwarf-4", "-gsplit-dwarf", "dwp"),
    ("clang -gdwarf-4 -ffunction-sections", "-gsplit-dwarf -fsplit-dwarf-inlining", "llvm-dwp"),
    ("clang -gdwarf-5", "-gsplit-dwarf", "llvm-dwp"),
    ("clang -gdwarf-5 -m32 -ffunction-sections", "-gsplit-dwarf=single", "llvm-dwp"),
])
def test_split_dwarf(work, command, split, packer):
    chains = chains_by_llvm(build_inlining(work / "plain/spin", command))
    program = build_inlining(work / "spin", f"{command} {split}")
    assert_has_chains(program, chains)
    parts = sorted(work.glob("*.dwo")) or sorted(work.glob("*.o"))
    if packer:
        harness.run(packer, "-o", work / "spin.dwp", *parts)
        for part in parts:
            part.unlink()
        assert_has_chains(program, chains)
    for part in [work / "spin.dwp"] if packer else parts:
        compress(part)
    assert_has_chains(program, chains)


def test_a_package_of_another_build_gives_no_inlined_functions(work):
    build_inlining(work / "other/spin", "clang -g -gsplit-dwarf -O0")
    program = build_inlining(work / "spin", "clang -g -gsplit-dwarf")
    harness.run("llvm-dwp", "-o", work / "spin.dwp", *work.glob("other/*.dwo"))
    for part in work.glob("other/*.dwo"):
        part.rename(work / part.name)
    answers = crosscheck.ask_ours(program, every_address(program))
    assert {len(ours.frames) for ours in answers} == {1}


def stubs_by_objdump(path):
    listing = harness.run("objdump", "-d", "-j.plt", "-j.plt.sec", path).stdout
    return {int(address, 16): name + "@plt"
            for address, name in re.findall(r"^(\w+) <(\w+)[@$]plt>:", listing, re.MULTILINE)}


@pytest.mark.parametrize("flags", [
    "-m32", "-m32 -fno-pie -no-pie", "-m32 -Wl,-z,now", "-m32 -fcf-protection -Wl,-z,ibtplt",
    "-m32 -fuse-ld=lld", "-m32 -fuse-ld=mold", "-m64", "-m64 -no-pie", "-m64 -fuse-ld=lld",
])
def test_plt_with_and_without_section_headers(work, flags):
    (work / "other.c").write_text("void fail(void) {} void elsewhere(void) {}")
    library = build(work / "libother.so", "-shared", "-nostdlib", "-fPIC", flags.split()[0],
                    sources=[work / "other.c"])
    program = build(work / "spin", "-fplt", "-nostdlib", "-eouter", library,
                    *flags.split(), sources=SOURCES)
    stubs = stubs_by_objdump(program)
    assert sorted(stubs.values()) == ["elsewhere@plt", "fail@plt"]
    assert [ours.name for ours in crosscheck.ask_ours(program, stubs)] == list(stubs.values())
    remove_section_headers(program)
    assert [ours.name for ours in crosscheck.ask_ours(program, stubs)] == list(stubs.values())


def test_the_last_arm64_stub_ends_before_the_next_function(work):
    (work / "lib.c").write_text("""
        void elsewhere(void);
        __attribute__((used)) static void local(void) { elsewhere(); }""")
    library = work / "lib.so"
    (work / "order.ld").write_text("SECTIONS { .plt : { *(.plt) } .text : { *(.text*) } }")
    harness.run("clang", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-T", work / "order.ld",
                "-O1", "-fPIC", "-shared", "-nostdlib", "-o", library, work / "lib.c")
    local = int(re.search(r"(\w+) t local", harness.run("nm", library).stdout)[1], 16)
    remove_section_headers(library)
    stub, function = crosscheck.ask_ours(library, [local - 4, local])
    assert stub.name == "elsewhere@plt"
    assert function.name != stub.name


@pytest.mark.parametrize("flags", ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv", "-m32",
                                   "-fuse-ld=lld", "-fuse-ld=mold"])
def test_functions_without_section_headers(work, flags):
    library = build(work / "lib.so", "-shared", "-nostdlib", "-fPIC", flags, sources=SOURCES)
    functions = re.findall(r"(\w+) (\w+) ([Tt]) (outer|local)\n",
                           harness.run("nm", "-S", library).stdout)
    assert len(functions) == 2
    remove_section_headers(library)
    for start, size, kind, name in functions:
        ours, = crosscheck.ask_ours(library, [int(start, 16) + int(size, 16) - 1])
        assert (ours.start, ours.linkage_name) == (int(start, 16), name if kind == "T" else "")


def problem_of(path, addresses):
    lines = "\n".join(map(hex, addresses))
    return subprocess.run([crosscheck.NAME_ADDRESSES, path], input=lines, text=True,
                          capture_output=True, check=True).stderr.strip()


def overwrite(path, section, start):
    """Fills a section with ones, from a fraction of its size on."""
    found = re.search(rf" {re.escape(section)} +\w+ +\w+ (\w+) (\w+)",
                      harness.run("readelf", "-SW", path).stdout)
    offset, size = int(found[1], 16), int(found[2], 16)
    skipped = int(size * start)
    with path.open("r+b") as file:
        file.seek(offset + skipped)
        file.write(b"\xff" * (size - skipped))


@pytest.mark.parametrize("command", ["gcc -g", "clang -gdwarf-4 -Wl,--no-eh-frame-hdr"])
def test_a_damaged_section_is_reported(work, command):
    program = build(work / "spin", "-O2", *command.split()[1:], compiler=command.split()[0])
    image, addresses = program.read_bytes(), every_address(program)
    assert problem_of(program, addresses) == ""
    for section, cause in {".debug_line": "damaged_dwarf", ".debug_abbrev": "damaged_dwarf",
                           ".debug_info": "damaged_dwarf", ".symtab": "damaged_symbols",
                           ".eh_frame": "damaged_eh_frame"}.items():
        for start in 0, 0.6:
            program.write_bytes(image)
            overwrite(program, section, start)
            assert problem_of(program, addresses) == cause, (section, start)


def test_a_truncated_file_is_reported(work):
    program = build(work / "spin", "-g")
    addresses = every_address(program)
    debug_file = split_debug(program, work / "spin.debug", link=True)
    assert problem_of(program, addresses) == ""
    for size in debug_file.stat().st_size - 1, 1000, 0:
        os.truncate(debug_file, size)
        assert problem_of(program, addresses) == "damaged_debug_file"
    debug_file.unlink()
    assert problem_of(program, addresses) == ""

    os.truncate(program, program.stat().st_size - 1)
    assert problem_of(program, addresses) == "truncated"
    remove_section_headers(program)
    assert problem_of(program, addresses) == "no_section_headers"
    os.truncate(program, addresses.stop)
    assert problem_of(program, addresses) == "truncated"


def test_the_daemon_reads_what_it_can_and_says_what_it_cannot(stage, work):
    packed, unpacked = (build(work / name / "spin", "-gdwarf-4", "-gsplit-dwarf")
                        for name in ("packed", "unpacked"))
    harness.run("dwp", "-o", f"{packed}.dwp", *work.glob("packed/*.dwo"))
    for part in work.glob("*/*.dwo"):
        part.unlink()
    bare, linked = build(work / "bare", "-rdynamic"), build(work / "linked", "-g")
    split_debug(linked, work / "debug" / build_id_path(linked))
    remove_section_headers(bare)
    remove_section_headers(linked)
    odd = build(work / "odd", "-g")
    compress(odd)
    image = bytearray(odd.read_bytes())
    image[image.index(b"\x28\xb5\x2f\xfd") - 24] = 99  # the type in the first compression header
    odd.write_bytes(image)

    daemon = stage.daemon("--debug-dir", work / "debug", "-g", "dwarf")
    actors = {path: stage.actor(path) for path in (packed, unpacked, bare, linked, odd)}
    for actor in actors.values():
        actor.cue()
    snapshot = daemon.snapshot()
    seen = {path: Seen(snapshot, pid=actor.pid) for path, actor in actors.items()}
    assert STEP_IN_HOT in seen[packed].sources("hot") & seen[linked].sources("hot")
    assert seen[unpacked].top == seen[odd].top == "hot"
    stack = max(seen[bare].stacks, key=lambda stack: stack.samples)
    assert [frame.name for frame in stack.frames[1:3]] == ["burn", "main"]

    assert {file["module"]: file["cause"] for file in daemon.status()["unread_files"]} == {
        str(unpacked): "no_split_dwarf", str(bare): "no_section_headers",
        str(odd): "unknown_compression"}
    assert f"{odd} lacks lines" in daemon.cli("status").stdout
    with acting_as(USER):
        assert "unread=" not in " ".join(daemon.request("status"))
