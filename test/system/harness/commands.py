"""Runs the built programs and others, and waits for them."""

import contextlib
import os
import pathlib
import shutil
import signal
import subprocess
import time

ROOT = pathlib.Path(__file__).resolve().parents[3]
BUILD = pathlib.Path(os.environ.get("PERFSNAP_BUILD", ROOT / "build")).resolve()
PROGRAMS = ROOT / "test" / "system" / "programs"
SCHEMA = ROOT / "schema" / "profile.xsd"

# Only a hang should reach it.
PATIENCE_S = 90

# Neither the machine's daemon nor the user's cache.
ISOLATED = {"PERFSNAP_SOCKET": "/nonexistent", "XDG_CACHE_HOME": "/nonexistent"}


def environment_for(words):
    """Keeps perfsnap from the user's cache behind any wrapper. Compilers may use theirs."""
    runs_perfsnap = any(os.path.basename(str(word)) == "perfsnap" for word in words)
    return {**os.environ, "XDG_CACHE_HOME": ISOLATED["XDG_CACHE_HOME"]} if runs_perfsnap else None


def run(*words, status=0, **options):
    """Runs a command to its end. `status=None` takes any exit status."""
    options = {"text": True, "errors": "surrogateescape", "timeout": PATIENCE_S,
               "env": environment_for(words), **options}
    result = subprocess.run([str(word) for word in words], capture_output=True, **options)
    assert status in (None, result.returncode), (words, result.returncode, result.stderr)
    return result


def perfsnap(*words, **options):
    """Runs the command line, by default out of reach of any daemon that the machine runs."""
    environment = {**os.environ, **ISOLATED, **options.pop("env", {})}
    return run(BUILD / "perfsnap", *words, env=environment, **options)


def compile_program(output, *sources, flags=("-O1", "-g"), compiler="gcc"):
    """Builds from files in `programs/`, or from absolute paths."""
    run(compiler, "-o", output, *(PROGRAMS / source for source in sources), *flags)
    return output


def copy_programs(folder):
    """For other users, to whom the build folder may be closed. Returns the command line's path."""
    for name in ("perfsnap", "perfsnapd", "perfsnap-exporter", "perfsnap-history",
                 "perfsnap-symbolizer"):
        shutil.copy(BUILD / name, folder)
        (folder / name).chmod(0o755)
    return folder / "perfsnap"


def mounted(*mounts):
    """Words that run a command after each `mount ARGUMENTS`, in a namespace of its own."""
    script = "".join(f"mount {arguments} && " for arguments in mounts) + 'exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


def paranoid_level():
    return int(pathlib.Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def children_of(pid, name="."):
    """Not from /proc/PID/task/*/children, which misses some while threads come and go."""
    return [int(word) for word in run("pgrep", "-P", pid, name, status=None).stdout.split()]


def cpu_seconds(pid):
    """The CPU time of a process's first thread."""
    fields = pathlib.Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def frozen(child):
    """Stops a child. Its threads run on for a moment after the signal, so this waits for them."""
    child.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        yield
    finally:
        child.send_signal(signal.SIGCONT)


def remove_folder(folder):
    """Of a frozen daemon, whose history worker may still be adding files."""
    def is_gone():
        shutil.rmtree(folder, ignore_errors=True)
        return not folder.exists()

    wait_until(is_gone, f"{folder} to go")


def flood_with_changes(spawn):
    """Overfills every CPU's ring of changes in a daemon that is frozen."""
    # A thread that comes and goes is two records of 48 bytes or more, and such a ring holds 512 KB.
    # The pauses let the daemons of other tests keep up.
    threads = ("import threading, time\n"
               "for _ in range(6000): threading.Thread().start(); time.sleep(0.0002)")
    floods = [spawn("taskset", "-c", cpu, "/usr/bin/python3", "-c", threads)
              for cpu in os.sched_getaffinity(0)]
    assert {flood.wait() for flood in floods} == {0}


def wait_until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


class Children(contextlib.ExitStack):
    def spawn(self, *words, **options):
        options = {"start_new_session": True, "env": environment_for(words), **options}
        child = subprocess.Popen([str(word) for word in words], **options)
        self.callback(self._end, child)
        return child

    @staticmethod
    def _end(child):
        if child.returncode is None:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
