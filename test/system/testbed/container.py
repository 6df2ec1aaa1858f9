"""A real systemd on this machine's kernel, with no network."""

import contextlib
import pathlib
import subprocess
import uuid

import harness

from .machine import BOOT_PATIENCE_S, SystemdMachine


class Container(SystemdMachine):
    """Tasks outside it are sampled as pid 0, and the host's perf_event_paranoid applies."""

    def boot(self, exchange, console):
        name = f"perfsnap-{uuid.uuid4().hex}"
        with own_cgroups(name) as cgroups, open(console, "wb") as output:
            nspawn = subprocess.Popen(
                [
                    "systemd-nspawn", f"--directory={self.root}", f"--bind={exchange}:/test",
                    f"--machine={name}", "--hostname=container",
                    "--register=no", "--keep-unit", "--private-network", "--link-journal=no",
                    "--console=read-only", "--system-call-filter=perf_event_open bpf",
                    "--capability=CAP_PERFMON,CAP_BPF,CAP_SYSLOG",
                    "--capability=CAP_CHECKPOINT_RESTORE,CAP_IPC_LOCK",
                    "--boot", "systemd.unit=test.service",
                    "systemd.mask=systemd-sysctl.service", "systemd.mask=systemd-binfmt.service",
                ],
                stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                preexec_fn=lambda: join(cgroups),
            )
            try:
                nspawn.wait(BOOT_PATIENCE_S)
            finally:
                nspawn.terminate()
                nspawn.wait(harness.PATIENCE_S)


@contextlib.contextmanager
def own_cgroups(name):
    """A new cgroup below ours, in each of the hierarchies that systemd tracks processes in."""
    cgroups = []
    for line in pathlib.Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers in ("", "name=systemd"):
            kind = ["--options", controllers] if controllers else ["--types", "cgroup2"]
            mounts = harness.run("findmnt", "-nlo", "TARGET", *kind, status=None).stdout.split()
            cgroups += [pathlib.Path(mount + path, name) for mount in mounts[:1]]
    for cgroup in cgroups:
        cgroup.mkdir()
    try:
        yield cgroups
    finally:
        harness.run("find", *cgroups, "-type", "d", "-delete", status=None)


def join(cgroups):
    for cgroup in cgroups:
        (cgroup / "cgroup.procs").write_text("0")
