"""What runs while the profilers are measured."""

import contextlib
import os
import pathlib
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from typing import Any, Callable, ContextManager, Iterator

from meter import Words

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
POSTGRESQL = pathlib.Path("/usr/lib/postgresql/15/bin")

# The leaders of the loads' sessions, by which their processes are told from others of one name.
SESSIONS: set[int] = set()

INTERPRETER: Words = ["/usr/bin/python3", HERE / "programs/interpreter.py"]


def again_and_again(*words: object) -> Words:
    """It prints a byte for each run."""
    command = shlex.join(map(str, words))
    return ["sh", "-c", f"while {command} >/dev/null; do echo; done"]


COMPILERS = again_and_again(
    "/usr/bin/gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/src", "-c", "-o", "/dev/null",
    ROOT / "src/common/base/buffer.c",
)


@contextlib.contextmanager
def running(words: Words, **options: Any) -> Iterator[None]:
    child = subprocess.Popen([str(word) for word in words], start_new_session=True, **options)
    SESSIONS.add(child.pid)
    try:
        yield
        if child.poll() is not None:
            raise SystemExit(f"the load ended early: {shlex.join(map(str, words))}")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


class BusyMachine(contextlib.ExitStack):
    """An interpreter on half of the CPUs, and short-lived compilers on the others."""

    def __init__(self, work: pathlib.Path) -> None:
        super().__init__()
        self.rounds = []
        for cpu in range(max(2, os.cpu_count() or 2)):
            self.rounds.append(self.enter_context(tempfile.TemporaryFile(dir=work)))
            words = COMPILERS if cpu % 2 else INTERPRETER
            environment = {**os.environ, "TMPDIR": str(work)}
            self.enter_context(running(words, stdout=self.rounds[-1], env=environment))

    def count(self) -> list[int]:
        """Each worker's rounds so far."""
        return [os.fstat(file.fileno()).st_size for file in self.rounds]


@contextlib.contextmanager
def database(query: str | None = None, settings: str = "") -> Iterator[None]:
    """PostgreSQL under pgbench, in a folder of its own and with no network. It refuses root."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        options: dict[str, Any] = {
            "user": "nobody",
            "cwd": folder,
            "env": {"PGHOST": folder, "PGDATA": f"{folder}/data", "PGDATABASE": "postgres",
                    "JITDUMPDIR": folder},
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }

        def run(program: str, *words: str) -> None:
            subprocess.run([str(POSTGRESQL / program), *words], check=True, **options)

        run("initdb", "--no-sync")
        run("pg_ctl", "start", "-o", f"-k {folder} -c listen_addresses= -c fsync=off {settings}")
        SESSIONS.add(int(pathlib.Path(folder, "data/postmaster.pid").read_text().split()[0]))
        try:
            run("pgbench", "--initialize")
            clients = ["--client=2"]
            if query:
                pathlib.Path(folder, "query.sql").write_text(query)
                clients = ["--file=query.sql"]
            with running([POSTGRESQL / "pgbench", *clients, "--time=3600"], **options):
                yield
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


# The programs of a mixed server, by the names that their processes have.
SERVER_PROGRAMS = {
    "gcc": ["gcc", "cc1", "as"],
    "python3": ["python3"],
    "node": ["node"],
    "ripgrep (Rust)": ["rg"],
    "PostgreSQL": ["postgres", "pgbench"],
}


@contextlib.contextmanager
def mixed_server(work: pathlib.Path) -> Iterator[None]:
    node = ["node", HERE / "programs/server.js"]
    search = again_and_again("/usr/bin/rg", "--count", r"\w+_t\b.*;", "/usr/include")
    with contextlib.ExitStack() as stack:
        stack.enter_context(database())
        for words in (COMPILERS, INTERPRETER, node, search):
            environment = {**os.environ, "TMPDIR": str(work)}
            stack.enter_context(running(words, stdout=subprocess.DEVNULL, env=environment))
        yield


@contextlib.contextmanager
def go_with_cgo(work: pathlib.Path) -> Iterator[None]:
    environment = {**os.environ, "GOCACHE": str(work / "go-cache"), "CGO_ENABLED": "1"}
    words = ["go", "build", "-o", str(work / "cgo"), str(HERE / "programs/cgo.go")]
    subprocess.run(words, check=True, env=environment)
    with running([work / "cgo"]):
        yield


@contextlib.contextmanager
def static_musl(work: pathlib.Path) -> Iterator[None]:
    words = ["musl-gcc", "-O2", "-static", "-o", str(work / "musl"), str(HERE / "programs/musl.c")]
    subprocess.run(words, check=True)
    with running([work / "musl"]):
        yield


@contextlib.contextmanager
def browser(work: pathlib.Path) -> Iterator[None]:
    """It shows a local page, and can resolve no host. Its sandbox refuses root."""
    words = [
        "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-port=0",
        f"--user-data-dir={tempfile.mkdtemp(dir=work)}", *["--no-sandbox"] * (os.geteuid() == 0),
        (HERE / "programs/page.html").as_uri(),
    ]
    with running(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        time.sleep(5)
        yield


def database_with_jit(work: pathlib.Path) -> ContextManager[None]:
    query = ("SELECT sum(a.aid * 3 + a.abalance % 7), avg(a.aid::float8 / (n + 1)) "
             "FROM pgbench_accounts a, generate_series(1, 100) n WHERE (a.aid + n) % 3 > 0;")
    return database(query, "-c jit_above_cost=0 -c jit_profiling_support=on")


# Programs whose stacks take more than unwind tables: their processes' name, and how to run them.
HARD_PROGRAMS: dict[str, tuple[str, Callable[[pathlib.Path], ContextManager[None]]]] = {
    "Go with cgo": ("cgo", go_with_cgo),
    "static musl": ("musl", static_musl),
    "Chromium": ("chromium", browser),
    "PostgreSQL with its JIT": ("postgres", database_with_jit),
}
