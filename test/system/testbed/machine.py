"""What the container and the guests have in common."""

import dataclasses
import pathlib
import re
import shutil
import subprocess
import tempfile
import textwrap

import harness

from . import debian

HERE = pathlib.Path(__file__).parent

# For one boot and its script, emulated on a busy machine. Only a hang should reach it.
BOOT_PATIENCE_S = 1800


@dataclasses.dataclass
class Result:
    status: int
    stdout: str
    stderr: str  # with the shell's trace
    log: str  # the journal, or the kernel's log where there is none
    out: pathlib.Path  # what the script left in out/


class Machine:
    """A root tree in a folder of its own under `work`. It lasts from one `run` to the next."""

    library_folders = ()  # where the libraries that programs need are taken from

    def __init__(self, work):
        self.folder = pathlib.Path(tempfile.mkdtemp(prefix="machine-", dir=work))
        self.root = self.folder / "root"

    def boot(self, exchange, console):
        """Runs inside.sh with `exchange` as /test, and returns once the machine is off."""
        raise NotImplementedError

    def run(self, script, files=(), status=0):
        """
        Boots, runs a script as root under `set -ex`, and powers off. `status=None` takes any.

        `files` are copied to the script's working folder, which is on its PATH. The script can call
        the functions of inside.sh.
        """
        exchange = pathlib.Path(tempfile.mkdtemp(prefix="run-", dir=self.folder))
        exchange.chmod(0o755)
        (exchange / "script").write_text(textwrap.dedent(script))
        shutil.copy(HERE / "inside.sh", exchange)
        for file in map(pathlib.Path, files):
            harness.run("cp", "-RL", "--preserve=mode", file, exchange)
        self.copy_libraries(exchange, exchange / "lib")

        console = exchange.with_suffix(".console")
        console.touch()
        try:
            self.boot(exchange, console)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"the machine hangs:\n{read(console)}") from None

        report = exchange / "report"
        assert (report / "status").exists(), f"the script never ended:\n{read(console)}"
        texts = (read(report / name) for name in ("stdout", "stderr", "log"))
        result = Result(int(read(report / "status")), *texts, exchange / "out")
        assert status in (None, result.status), "\n".join(
            [f"status {result.status}", result.log[-6000:], result.stdout, result.stderr[-4000:]]
        )
        return result

    def install(self, build):
        """Installs a finished build, with the libraries that it needs and the tree lacks."""
        with debian.locked(build):
            harness.run("meson", "install", "-C", build, "--no-rebuild", "--destdir", self.root)
        self.copy_libraries(self.root / "usr/local", self.root / self.library_folder)

    def copy_libraries(self, programs, destination):
        destination.mkdir(parents=True, exist_ok=True)
        pending = [path for path in programs.rglob("*") if is_elf(path)]
        while pending:
            dynamic = harness.run("readelf", "--dynamic", pending.pop(), status=None).stdout
            for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
                had = (folder / name for folder in (self.root / self.library_folder, destination))
                found = [path for folder in self.library_folders for path in folder.glob(name)]
                if found and not any(path.is_symlink() or path.exists() for path in had):
                    pending.append(shutil.copy(found[0], destination))


class SystemdMachine(Machine):
    """
    A bare Debian 12 tree whose systemd runs the script, by default with the build installed.

    Its daemon snapshots on request only, so that the schedule takes no samples from a script.
    """

    def __init__(self, work, installed=True):
        super().__init__(work)
        triplet = harness.run("gcc", "-dumpmachine").stdout.strip()
        self.library_folder = pathlib.Path("usr/lib", triplet)
        self.library_folders = ["/" / self.library_folder]
        harness.run("cp", "--archive", debian.bare_tree(), self.root)
        shutil.copy(HERE / "test.service", self.root / "etc/systemd/system")
        if installed:
            self.install(harness.BUILD)
            harness.run("ldconfig", "-r", self.root)
            harness.run("systemd-sysusers", "--root", self.root)
            (self.root / "etc/perfsnap").mkdir()
            (self.root / "etc/perfsnap/perfsnap.conf").write_text(
                "[Daemon]\nInterval=0\nCpuBudget=0\n")


def run_qemu(words, exchange, console):
    """The folder goes in and comes back as a tar archive, on the second namespace of the disk."""
    disk = exchange.with_suffix(".tar")
    harness.run("tar", "-cf", disk, "-C", exchange, ".")
    harness.run("truncate", "--size=+1G", disk)
    # With a thread for each CPU, qemu before 8.1 now and then crashes a kernel that patches itself.
    harness.run(
        *words, "-accel", "tcg,thread=single", "-nic", "none", "-display", "none",
        "-monitor", "none", "-no-reboot", "-serial", f"file:{console}",
        "-drive", f"file={disk},if=none,id=exchange,format=raw,cache=unsafe",
        "-device", "nvme-ns,drive=exchange,nsid=2",
        timeout=BOOT_PATIENCE_S, stdin=subprocess.DEVNULL,
    )
    harness.run("tar", "-xf", disk, "-C", exchange)
    disk.unlink()


def is_elf(path):
    if path.is_symlink() or not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def read(path):
    return path.read_text(errors="replace")
