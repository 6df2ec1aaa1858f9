"""However a file is packed, the symbolizer says of it what llvm-symbolizer says of a plain one."""

import re
import struct

import pytest

import harness
from names import crosscheck
from names.stage import build, build_library, split_debug

# Without gcc-multilib, a 32-bit build finds the kernel's headers only here.
HEADERS = "-idirafter/usr/include/x86_64-linux-gnu"
SOURCES = ("cued.c", "hot.c", "inlining.c")


def every_address(path):
    found = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", harness.run("readelf", "-SW", path).stdout)
    return range(int(found[1], 16), int(found[1], 16) + int(found[2], 16))


def build_inlining(path, command):
    compiler, *flags = command.split()
    path.parent.mkdir(exist_ok=True)
    objects = [build(path.parent / source.replace(".c", ".o"), "-c", "-O2", HEADERS,
                     *flags, sources=[source], compiler=compiler) for source in SOURCES]
    harness.run(compiler, *flags, "-o", path, *objects)
    return path


def chains_by_llvm(path):
    """For each address that has a line, its frames. Those of the start-up code have none."""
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
    program = build(work / "spin", "-fplt", HEADERS, *flags.split())
    stubs = stubs_by_objdump(program)
    assert any(name.startswith("clock") for name in stubs.values())
    assert [ours.name for ours in crosscheck.ask_ours(program, stubs)] == list(stubs.values())
    remove_section_headers(program)
    assert [ours.name for ours in crosscheck.ask_ours(program, stubs)] == list(stubs.values())


@pytest.mark.parametrize("flags", ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv", "-m32",
                                   "-fuse-ld=lld", "-fuse-ld=mold"])
def test_functions_without_section_headers(work, flags):
    library = build_library(work / "libhot.so", HEADERS, flags)
    functions = re.findall(r"(\w+) (\w+) ([Tt]) (burn|exported|hot)\n",
                           harness.run("nm", "-S", library).stdout)
    assert len(functions) == 3
    remove_section_headers(library)
    for start, size, kind, name in functions:
        ours, = crosscheck.ask_ours(library, [int(start, 16) + int(size, 16) - 1])
        assert (ours.start, ours.linkage_name) == (int(start, 16), name if kind == "T" else "")
