"""Real servers under their ordinary traffic, and the ordinary noise of a machine."""

import dataclasses
import os
import pathlib
import shutil
import socket
import subprocess
import time

from staging import Action, Command, Stage

PROGRAMS = pathlib.Path(__file__).resolve().parent / "programs"
LICENCES = pathlib.Path("/usr/share/common-licenses")
START_TIMEOUT_S = 60


@dataclasses.dataclass
class Server:
    port: int
    host: str = "127.0.0.1"

    @classmethod
    def at_free_port(cls, host: str = "127.0.0.1") -> "Server":
        with socket.create_server((host, 0)) as listener:
            return cls(listener.getsockname()[1], host)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def ask(self, request: str, expected: bytes) -> None:
        with socket.create_connection((self.host, self.port), timeout=30) as connection:
            connection.sendall(request.encode())
            answer = connection.makefile("rb").read()
        if expected not in answer[:20]:
            raise OSError(f"{self} answered {answer[:200]!r}")

    def get(self, path: str) -> Action:
        return lambda: self.ask(f"GET {path} HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n", b" 200 ")

    def redis(self, command: str) -> Action:
        """The command must answer with a list."""
        return lambda: self.ask(f"{command}\r\nQUIT\r\n", b"*")


def wait_for(request: Action) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while True:
        try:
            request()
            return
        except (OSError, RuntimeError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def install(stage: Stage, program: str) -> pathlib.Path:
    """A copy, which servers that have dropped their privileges can read."""
    return stage.write(f"app/{program}", (PROGRAMS / program).read_text())


def serve(stage: Stage, request: Action, per_second: float, clients: int = 4) -> None:
    wait_for(request)
    stage.traffic(request, per_second, clients)


def django(stage: Stage, wrapper: Command = ()) -> Server:
    """shop.service: gunicorn with two workers."""
    server = Server.at_free_port()
    stage.start("shop.service", [*wrapper, "/usr/bin/gunicorn", "--workers", 2, "--preload",
                                 "--bind", server, "--chdir", install(stage, "webshop.py").parent,
                                 "webshop"])
    serve(stage, server.get("/catalog"), 20)
    return server


def node(stage: Stage) -> Server:
    """chat.service"""
    server = Server.at_free_port()
    stage.start("chat.service", ["node", install(stage, "chat.js"), server.port])
    serve(stage, server.get("/messages"), 25)
    return server


def redis(stage: Stage) -> Server:
    """cache.service, with 200,000 keys and a list that its clients sort."""
    server = Server.at_free_port()
    stage.start("cache.service", ["redis-server", "--bind", server.host, "--port", server.port,
                                  "--save", "", "--enable-debug-command", "local"])
    wait_for(server.redis("KEYS *"))
    server.ask("DEBUG POPULATE 200000\r\nQUIT\r\n", b"+OK")
    scores = " ".join(str(stage.random.randrange(10**6)) for _ in range(8000))
    server.ask(f"RPUSH scores {scores}\r\nQUIT\r\n", b":8000")
    serve(stage, server.redis("SORT scores DESC LIMIT 0 1000"), 40)
    return server


def nginx(stage: Stage, unit: str, directives: str) -> Server:
    """Four workers that serve the stage's folder, with no traffic yet."""
    server = Server.at_free_port()
    config = stage.write(f"{unit}.conf", f"""
        daemon off; worker_processes 4; pid {stage.folder}/{unit}.pid; events {{}}
        http {{ access_log off;
                server {{ listen {server}; root {stage.folder}; {directives} }} }}""")
    stage.start(unit, ["nginx", "-e", "stderr", "-c", config])
    return server


def downloads(stage: Stage) -> Server:
    """files.service: nginx compresses prices.txt, which it reads from the disk each time."""
    stage.write("prices.txt", (LICENCES / "GPL-3").read_text() * 3)
    server = nginx(stage, "files.service", "directio 4k; output_buffers 1 64k; "
                   "gzip on; gzip_types *; gzip_http_version 1.0;")
    serve(stage, server.get("/prices.txt"), 30, clients=8)
    return server


def php(stage: Stage) -> Server:
    """checkout.service: PHP-FPM behind nginx. It asks 127.0.0.77, which takes `delay` ms."""
    rates, pool = Server.at_free_port("127.0.0.77"), Server.at_free_port()
    stage.write("delay", "2")
    stage.start(None, ["node", install(stage, "rates.js"), rates.host, rates.port])
    config = stage.write("fpm.conf", f"[global]\nerror_log={stage.folder}/log\n[www]\nuser=nobody\n"
                         f"group=nogroup\nlisten={pool}\npm=static\npm.max_children=6\n")
    fpm = max(pathlib.Path("/usr/sbin").glob("php-fpm*"), default="php-fpm")
    stage.start("checkout.service", [fpm, "--nodaemonize", "--fpm-config", config])
    server = nginx(stage, "proxy.service", f"""location / {{
        fastcgi_pass {pool}; fastcgi_param REQUEST_METHOD GET; fastcgi_param RATES {rates};
        fastcgi_param SCRIPT_FILENAME {install(stage, "checkout.php")}; }}""")
    serve(stage, server.get("/"), 25, clients=6)
    return server


def java(stage: Stage) -> Server:
    """stock.service: eight threads that share a monitor."""
    server = Server.at_free_port()
    stage.start("stock.service", ["java", install(stage, "Stock.java"), server.host, server.port])
    serve(stage, server.get("/reserve"), 25, clients=6)
    return server


def mailer(stage: Stage) -> None:
    """mail.service: one thread of Python, started anew if it dies, that logs through a pipe."""
    os.mkfifo(stage.folder / "journal")
    stage.start("logger.service", ["sh", "-c", "echo $$ >logger.pid; exec cat <>journal"])
    stage.start("mail.service", ["sh", "-c", 'while :; do /usr/bin/python3 "$0"; done >journal',
                                 install(stage, "mailer.py")])


class Accounts:
    """accounts.service: a server in Go, in two releases."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._server = Server.at_free_port()
        self._process: subprocess.Popen[bytes] | None = None
        for release in 1, 2:
            stage.run(None, ["go", "build", "-o", f"release-{release}",
                             f"-ldflags=-X main.release={release}", PROGRAMS / "accounts.go"])
        self.deploy(1)
        serve(stage, self._server.get("/import"), 25)

    def deploy(self, release: int) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
        program = self._stage.folder / "accounts"
        (self._stage.folder / f"release-{release}").replace(program)
        self._process = self._stage.start("accounts.service", [program, self._server])


class Postgres:
    """db.service, under pgbench. `wrapper` goes before the server's command."""

    def __init__(self, stage: Stage, wrapper: Command = ()) -> None:
        self._stage = stage
        self._tools = max(pathlib.Path("/usr/lib/postgresql").glob("*/bin"), default=PROGRAMS)
        server = Server.at_free_port()
        self._database = f"postgresql://postgres@{server}/postgres?sslmode=disable"
        data = stage.folder / "data"
        data.mkdir()
        shutil.chown(data, "postgres")
        owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        stage.run(None, [*owner, self._tools / "initdb", "--no-sync", "--auth=trust", data])
        # Commits don't wait for the disk, which the machine's other work may hold up.
        stage.start("db.service", [*wrapper, *owner, self._tools / "postgres", "-D", data, "-k", "",
                                   "-h", server.host, "-p", server.port, "--fsync=off"])
        wait_for(lambda: self.sql("SELECT 1"))
        stage.run(None, self._pgbench("--initialize"))
        stage.at(-5, lambda: stage.start(None, self._pgbench("-n", "-c8", "-R70", "-T600")))
        stage.every(17, lambda: stage.run(None, self._pgbench(
            "-n", "-S", "-c2", "-T12", f"-R{stage.random.randint(20, 150)}")))

    def sql(self, statements: str) -> None:
        self._stage.run(None, [self._tools / "psql", "-c", statements, self._database])

    def _pgbench(self, *flags: str) -> Command:
        return [self._tools / "pgbench", *flags, self._database]


def cron(stage: Stage) -> None:
    """cron.service: small jobs, each with a period of its own."""
    jobs = {5: "df -P . | awk 'NR > 1 { print $5 }' >>usage; cat /proc/loadavg >>usage",
            15: f"tar -cf - -C {LICENCES} . | gzip >backup.tar.gz",
            20: "sqlite3 metrics.db 'PRAGMA synchronous=OFF; CREATE TABLE IF NOT EXISTS m(v); "
                "INSERT INTO m SELECT random() FROM generate_series(1, 5000); "
                "SELECT max(v) FROM m'"}
    for period_s, job in jobs.items():
        stage.every(period_s, shell(stage, "cron.service", job))


def administrator(stage: Stage) -> None:
    """session-1.scope: someone looks around, with a command every few seconds."""
    shutil.copytree(LICENCES, stage.folder / "etc")
    stage.run(None, ["sh", "-c", "git init -q etc && git -C etc add . && "
                     "git -C etc -c user.name=A -c user.email=a@example.org commit -qm start"])
    lines = ["ls -l /usr/bin | sort -k5 -n | tail", "git -C etc status", "git -C etc log -p | wc",
             "grep -ri warranty etc | wc -l", "du -sh etc", "free -m; uptime", "xz -1 <etc/GPL-3",
             "cat etc/G* | tr ' ' '\\n' | sort | uniq -c | sort -n | tail", "dpkg -l | grep -c lib"]
    stage.traffic(lambda: shell(stage, "session-1.scope", stage.random.choice(lines))(), 0.25, 1)


def shell(stage: Stage, unit: str, line: str) -> Action:
    return lambda: stage.run(unit, ["bash", "-c", line])


def on_one_cpu() -> Command:
    return ["taskset", "--cpu-list", max(os.sched_getaffinity(0))]
