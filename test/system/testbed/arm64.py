"""A cross build on Debian's arm64 kernel, with busybox and an emulated PMU, and no network."""

import pathlib
import shutil

import harness

from . import debian
from .machine import HERE, Machine, run_qemu

TRIPLET = "aarch64-linux-gnu"
BUILD = harness.ROOT / "build-arm64"


def sysroot():
    lines = (harness.ROOT / "scripts/packages/libraries").read_text().splitlines()
    libraries = [line for line in lines if not line.startswith("#")]
    return debian.unpacked("arm64", ["busybox-static", *libraries])


def cross_build():
    """Builds everything, tests too, and returns the build folder."""
    cross_file = f"[constants]\nsysroot = '{sysroot()}'\n" + (HERE / "arm64.ini").read_text()
    with debian.locked(BUILD):
        path = BUILD / "cross.ini"
        if not (BUILD / "build.ninja").exists() or path.read_text() != cross_file:
            shutil.rmtree(BUILD / "meson-private", ignore_errors=True)
            path.write_text(cross_file)
            options = ["--cross-file", path, "--libdir=lib"]
            debian.prepare("meson", "setup", *options, BUILD, harness.ROOT)
        built = debian.prepare("ninja", "-C", BUILD, "--quiet", status=None)
        assert built.returncode == 0, built.stdout
    return BUILD


class Arm64Guest(Machine):
    """
    The build is installed under /usr/local. Nothing lasts from one run to the next but `root`.

    libpfm4 knows the `cortex-a57` and not `max`. Instructions are counted only with `icount`, which
    also makes the guest's clock follow them.
    """

    library_folder = pathlib.Path("lib")

    def __init__(self, work, cpus=2, kernel_arguments="", cpu="cortex-a57", icount=True):
        super().__init__(work)
        self.sysroot = sysroot()
        self.build = cross_build()
        self.library_folders = [self.sysroot / "lib" / TRIPLET, self.sysroot / "usr/lib" / TRIPLET]
        (kernel,) = self.sysroot.glob("boot/vmlinuz-*")
        self.words = [
            "qemu-system-aarch64", "-M", "virt", "-cpu", cpu, "-smp", cpus, "-m", 1024,
            *(["-icount", "shift=1"] if icount else []), "-device", "nvme,serial=1",
            "-kernel", kernel, "-append", f"console=ttyAMA0 panic=-1 quiet {kernel_arguments}",
        ]
        self.install(self.build)
        (self.root / "bin").mkdir()
        shutil.copy(self.sysroot / "bin/busybox", self.root / "bin")
        shutil.copy(self.sysroot / "lib/ld-linux-aarch64.so.1", self.root / "lib")
        shutil.copy(HERE / "init.sh", self.root / "init")

    def compile_program(self, output, *sources, flags=("-O1", "-g")):
        """As harness.compile_program(), for the guest."""
        flags = [f"--sysroot={self.sysroot}", *flags]
        return harness.compile_program(output, *sources, flags=flags, compiler=f"{TRIPLET}-gcc")

    def boot(self, exchange, console):
        # It goes in with the initrd: busybox's tar would read the whole of the exchange disk.
        shutil.rmtree(self.root / "test", ignore_errors=True)
        shutil.copytree(exchange, self.root / "test")
        initrd = self.folder / "initrd"
        names = "".join(f"{path.relative_to(self.root)}\n" for path in sorted(self.root.rglob("*")))
        harness.run("cpio", "--create", "--format=newc", "-O", initrd, input=names, cwd=self.root)
        run_qemu([*self.words, "-initrd", initrd], exchange, console)
