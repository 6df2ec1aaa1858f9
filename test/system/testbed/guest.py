"""Debian's own x86-64 kernel and systemd under software emulation, with no network."""

import harness

from . import debian
from .machine import SystemdMachine, run_qemu


class DebianGuest(SystemdMachine):
    """
    Its disk is made from `root` at the first run and kept for the next, also after `power_cut`.

    With `modules`, modprobe can load the kernel's modules.
    """

    def __init__(self, work, modules=False):
        super().__init__(work)
        self.disk = self.folder / "root.img"
        package = debian.unpacked("amd64")
        (self.kernel,) = package.glob("boot/vmlinuz-*")
        (self.root / "etc/hostname").write_text("guest\n")
        if modules:
            harness.run("cp", "--archive", package / "lib/modules", self.root / "usr/lib")
            harness.run("chroot", self.root, "depmod", self.kernel.name.removeprefix("vmlinuz-"))

    def boot(self, exchange, console):
        if not self.disk.exists():
            harness.run("mke2fs", "-q", "-t", "ext4", "-d", self.root, self.disk, "4G")
        # The kernel's check of its timer wants ticks on time, and panics on a busy host.
        arguments = (
            "root=/dev/nvme0n1 rootwait rw console=ttyS0 panic=-1 quiet init=/lib/systemd/systemd "
            "no_timer_check systemd.unit=test.service EXCHANGE_DISK=/dev/nvme0n2"
        )
        words = [
            "qemu-system-x86_64", "-smp", 2, "-m", 1024,
            "-kernel", self.kernel, "-append", arguments, "-device", "nvme,serial=1",
            "-drive", f"file={self.disk},if=none,id=root,format=raw,cache=unsafe",
            "-device", "nvme-ns,drive=root,nsid=1",
        ]
        run_qemu(words, exchange, console)
